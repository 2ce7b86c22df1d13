// A keeper of a plan's steps. It takes them one after another, so that a step does not pay for starting iab, and
// it finishes the one in hand if the process that started it dies.
import { rmSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { SECOND } from "../../base/time.ts";
import type { StepResult } from "../state/inputs.ts";
import type { StepContext } from "../state/steps.ts";
import { withStepPermissions } from "../../clients/list.ts";
import { type Bus, persistently, untilAvailable } from "../../bus/client.ts";
import { Repository } from "../../git/repository.ts";
import { PlanFolder } from "../folder.ts";
import { type PlanSite, type Shell, StepTree } from "../steps/step-tree.ts";
import { type AgentAnswer, type Step, StepEnded, verifyCommands } from "../steps/step.ts";
import { takeStep } from "../steps/take-step.ts";
import { type Environment, kindAt, writePrivateFile } from "../../project/folders.ts";
import { describeOutcome } from "../wording.ts";
import type { Ending } from "../../runner/keeper/execute.ts";
import { runMarker } from "../../runner/keeper/job.ts";
import { runAgent } from "../../runner/keeper/run-agent.ts";
import { RunLog } from "../../runner/keeper/run-files.ts";
import { RunLock } from "../../runner/keeper/run-lock.ts";
import { ownBirth } from "../../runner/process/process-table.ts";
import { endTree } from "../../runner/process/process-tree.ts";
import { buildVariables, treeVariables } from "./environment.ts";
import { Unsound } from "./other-code.ts";
import { secretsOfPlan } from "./plan-secrets.ts";
import { shellFor } from "./shell.ts";
import type { StepJob } from "./step-job.ts";
import { inStrictShell } from "./strict-shell.ts";

export type StepNews = { begun: boolean } | { idle: true } | { error: string };

export class StepKeeper {
  readonly #stop: AbortSignal;
  #site: (PlanSite & { revision: string }) | undefined;

  /** `stop` aborts when this process is asked to end. */
  constructor(stop: AbortSignal) {
    this.#stop = stop;
  }

  async keep(bus: Bus, job: StepJob, tell: (news: StepNews) => void): Promise<void> {
    const { id, host, log, name, revision, offer: { task_id, kind, tree }, timeoutMs } = job;
    const site = this.#siteFor(job);
    const agent = job.launch && job.offer.agent;
    const request = {
      id,
      host,
      log,
      name,
      revision,
      task_id,
      kind,
      tree,
      agent,
      timeout_seconds: timeoutMs / SECOND,
      keeper_pid: process.pid,
      keeper_birth: ownBirth(),
    };
    const context = await untilAvailable(() => bus.call("beginStep", request, this.#stop), this.#stop);
    tell({ begun: !!context });
    if (!context) return;
    const lock = new RunLock(bus, { id, agent, timeoutMs }, this.#stop);
    const { result, ending } = await attend(bus, job, site, context, lock).finally(() => lock.release());
    const { outcome } = await persistently(() => bus.call("endStep", { run: { id, ...ending }, result }));
    // Whoever serves the plan does this too, but may have been killed.
    if (outcome) await site.folder.removeTrees();
  }

  #siteFor({ folder: path, revision, git, id }: StepJob): PlanSite {
    if (this.#site?.revision !== revision) {
      const folder = new PlanFolder(path);
      const config = folder.config(revision)!;
      this.#site = { folder, config, revision, repository: new Repository(config.gitDir, git, process.env) };
    }
    // With the run's marker, a git that outlives this keeper is ended before the step is taken again.
    this.#site.repository.env.IAB_RUN = id;
    return this.#site;
  }
}

async function attend(bus: Bus, job: StepJob, site: PlanSite, context: StepContext, lock: RunLock) {
  const { id } = job;
  const variables = { IAB_PLAN: job.name, IAB_TASK_ID: context.task_id, IAB_SLOT: String(context.slot) };
  let secrets;
  try {
    secrets = await secretsOfPlan(site, job.secrets);
  } catch (error) {
    const result: StepResult = { outcome: "crashed", text: messageOf(error) };
    return { result, ending: endingWithoutAgent(result, !!job.launch) };
  }
  const log = new RunLog(job.log);
  const run = shellFor({
    site,
    secrets,
    lock,
    run: id,
    env: { ...process.env, ...variables },
    onOutput: (chunk) => log.write(chunk),
  });
  // No author can mend a command that is refused.
  const shell: Shell = (...call) =>
    run(...call).catch((error) => {
      throw error instanceof Unsound ? new StepEnded({ outcome: "broken", text: error.message }) : error;
    });
  let agentsEnding: Ending | undefined;
  const step: Step = {
    ...site,
    run: id,
    context,
    secrets,
    stopping: lock.stopping,
    tree: new StepTree(site, job.offer.tree, shell),
    reportMerge: (news) => persistently(() => bus.call("reportMerge", { id, ...news })),
    async askAgent(prompt) {
      const ownVariables = {
        ...variables,
        IAB_STEP: context.kind,
        IAB_ROUND: String(context.taskState.round),
      };
      const { ending, finalMessage } = await launchAgent(job, step, {
        lock,
        log,
        prompt,
        variables: ownVariables,
      });
      agentsEnding = ending;
      return { fault: faultOf(ending), message: finalMessage };
    },
  };
  const result = secrets.maskFields(await takeStep(step));
  const ending = agentsEnding ?? endingWithoutAgent(result, !!job.launch);
  log.close(ending.detail);
  return { result, ending };
}

async function launchAgent(
  { id, launch, timeoutMs }: StepJob,
  step: Step,
  { lock, log, prompt, variables }: {
    lock: RunLock;
    log: RunLog;
    prompt: Parameters<Step["askAgent"]>[0];
    variables: Environment;
  },
): ReturnType<typeof runAgent> {
  const { command: { argv, cwd, env }, promptFile, home, ...limits } = launch!;
  if (lock.stopping.aborted) throw new StepEnded({ outcome: "interrupted", saved: true });
  const { config, secrets, context, tree: { files } } = step;
  // A reviewer's own program must not load the author's code.
  const ofTree = (context.kind === "work" ? treeVariables : buildVariables)(env, config, files.dir);
  try {
    const { runAll, ...command } = withStepPermissions(
      {
        argv: argv.map((word, at) => findInCheckout(word, cwd, home, at < 2 || context.kind === "review")),
        cwd,
        env: { ...env, ...ofTree, ...variables },
      },
      {
        commands: verifyCommands(step),
        tree: cwd,
        folder: `${step.tree.files.dir}.permissions`,
        inShell: (text) => inStrictShell(text, cwd, env).argv,
      },
    );
    const text = secrets.mask(prompt(runAll));
    if (promptFile) writePrivateFile(promptFile, text);
    return await runAgent(lock, runMarker(id), {
      ...limits,
      command,
      input: promptFile ? "" : text,
      timeoutMs,
      secrets,
      log,
    });
  } catch (error) {
    await endTree({ marker: runMarker(id) }, 0);
    return {
      ending: {
        outcome: "not_started",
        detail: secrets.mask(messageOf(error)).slice(0, 1000).toWellFormed(),
      },
      finalMessage: "",
    };
  } finally {
    if (promptFile) rmSync(promptFile, { force: true });
  }
}

/**
 * The checkout's copy of a file that a launch line names. The tree lacks a script that is not committed, and with
 * `always` its copy is passed over too, since an author may have rewritten the program that reviews it.
 */
function findInCheckout(word: string, cwd: string, home: string, always: boolean): string {
  const isPath = /[./\\]/.test(word) && !isAbsolute(word) && !word.startsWith("-");
  const isWanted = isPath && (always || !kindAt(join(cwd, word)));
  return isWanted && kindAt(join(home, word)) === "file" ? join(home, word) : word;
}

function faultOf({ outcome, detail, words }: Ending): AgentAnswer["fault"] {
  if (outcome === "ok") return undefined;
  const text = [detail, words].filter(Boolean).join("; ");
  if (outcome === "limited" || outcome === "signed_out") return { outcome: "limited", text };
  return { outcome: outcome === "stopped" ? "interrupted" : "crashed", text };
}

function endingWithoutAgent({ outcome, text }: StepResult, hasAgent: boolean): Ending {
  const isFault = outcome === "crashed" || outcome === "broken";
  const detail = (isFault && text?.slice(0, 1000).toWellFormed().trim()) || describeOutcome(outcome);
  // An agent that was never started costs nothing, whatever its estimate is.
  if (outcome === "interrupted") return { outcome: "stopped", detail, cost_usd: 0 };
  return { outcome: hasAgent ? "not_started" : isFault ? "failed" : "ok", detail, cost_usd: 0 };
}
