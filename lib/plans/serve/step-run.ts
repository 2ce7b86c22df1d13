// A step of a plan as a keeper's run. It gives the step its tree, its shell and its agent.
import { isAbsolute, join } from "node:path";
import { SECOND } from "../../base/time.ts";
import { type Bus, persistently } from "../../bus/client.ts";
import { isRefusal } from "../../bus/runs/limits.ts";
import { withStepPermissions } from "../../clients/list.ts";
import { Repository } from "../../git/repository.ts";
import { type Environment, kindAt } from "../../project/folders.ts";
import { runMarker } from "../../runner/keeper/job.ts";
import type { OpenRun, RunKind } from "../../runner/keeper/keeper.ts";
import { notStarted, runAgent } from "../../runner/keeper/run-agent.ts";
import type { Ending } from "../../runner/process/execute.ts";
import { PlanFolder } from "../folder.ts";
import type { StepResult } from "../state/inputs.ts";
import type { StepContext } from "../state/steps.ts";
import { type PlanSite, type Shell, StepTree } from "../steps/step-tree.ts";
import { type AgentAnswer, type Step, StepEnded, verifyCommands } from "../steps/step.ts";
import { takeStep } from "../steps/take-step.ts";
import { describeOutcome } from "../wording.ts";
import { buildVariables, treeVariables } from "./environment.ts";
import { Unsound } from "./other-code.ts";
import { secretsOfPlan } from "./plan-secrets.ts";
import { asIabRunsIt, shellFor } from "./shell.ts";
import type { StepJob } from "./step-job.ts";

export function stepRun(bus: Bus, job: StepJob, take = takeStep): RunKind<StepContext> {
  const { id, agent, name, revision, offer: { task_id, kind, tree } } = job;
  const folder = new PlanFolder(job.folder);
  const config = folder.config(revision)!;
  // IAB_RUN marks each git as part of the run, so that it is ended if this keeper dies.
  const site = {
    folder,
    config,
    repository: new Repository(config.gitDir, job.git, { ...process.env, IAB_RUN: id }),
  };
  let result: StepResult | undefined;
  return {
    async begin(keeper, stop) {
      const step = { name, revision, task_id, kind, tree, agent, timeout_seconds: job.timeoutMs / SECOND };
      return { input: await bus.call("beginStep", { ...keeper, ...step }, stop) ?? undefined };
    },
    async perform(context, run) {
      const secrets = await secretsOfPlan(site, job.secrets);
      const taken = await performStep(bus, job, site, context, { ...run, secrets }, take);
      result = taken.result;
      return taken.agentsEnding ?? endingWithoutAgent(result, !!agent);
    },
    async close(ending) {
      if (!result) {
        result = { outcome: "crashed", text: ending.detail };
        ending = endingWithoutAgent(result, !!agent);
      }
      const { outcome } = await bus.call("endStep", { run: { id, ...ending }, result });
      // The plan is over. Its server removes the trees too, but may have been killed.
      if (outcome) await folder.removeTrees();
      return undefined;
    },
  };
}

async function performStep(
  bus: Bus,
  job: StepJob,
  site: PlanSite,
  context: StepContext,
  run: OpenRun,
  take: typeof takeStep,
) {
  const { id } = job;
  const { lock, log, secrets } = run;
  const variables = { IAB_PLAN: job.name, IAB_TASK_ID: context.task_id, IAB_SLOT: String(context.slot) };
  const env = { ...process.env, ...variables };
  const runCommand = shellFor({
    site,
    bus: job.location,
    secrets,
    lock,
    run: id,
    env,
    onOutput: (chunk) => log.write(chunk),
  });
  // If iab refuses to run a command, the plan needs a person: another round of the author would not help.
  const shell: Shell = (...call) =>
    runCommand(...call).catch((error) => {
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
      if (lock.stopping.aborted) throw new StepEnded({ outcome: "interrupted", saved: true });
      const ofAgent = {
        ...variables,
        IAB_STEP: context.isDraft ? "plan" : context.kind,
        IAB_ROUND: String(context.taskState.round),
        ...context.final && { IAB_REVIEW: "final" },
      };
      let message = "";
      try {
        const { runAll, ...command } = agentCommand(job, step, ofAgent);
        const launch = {
          ...job.launch,
          command,
          input: secrets.mask(prompt({ runAll })),
          timeoutMs: job.timeoutMs,
          budgetUsd: context.left_usd,
        };
        const answer = await runAgent(lock, runMarker(id), { ...launch, secrets, log });
        agentsEnding = answer.ending;
        message = answer.finalMessage;
      } catch (error) {
        agentsEnding = await notStarted(id, error, secrets);
      }
      return { fault: faultOf(agentsEnding), message };
    },
  };
  const result = secrets.maskFields(await take(step));
  return { result, agentsEnding };
}

/** The roster's command for the agent, with the environment and permissions of this step. */
function agentCommand({ launch }: StepJob, step: Step, variables: Environment) {
  const { command: { argv, cwd, env: given }, home } = launch!;
  const { config, context: { kind }, tree: { files: { dir } } } = step;
  // Only an author's library paths lead into the tree: a reviewer's own program must not load the author's code.
  const env = {
    ...given,
    ...(kind === "work" ? treeVariables : buildVariables)(given, config, dir),
    ...variables,
  };
  const words = argv.map((word, at) => findInCheckout(word, cwd, home, at < 2 || kind === "review"));
  return withStepPermissions({ argv: words, cwd, env }, {
    commands: verifyCommands(step),
    tree: cwd,
    folder: `${dir}.permissions`,
    inShell: (text) => asIabRunsIt(text, cwd, env, config, dir),
  });
}

/**
 * Turns a relative path in an agent's command into the path in the user's checkout, if the step's tree lacks the file.
 * With `always` it does so anyway, since an author may have rewritten the tree's copy of the script that reviews it.
 */
function findInCheckout(word: string, cwd: string, home: string, always: boolean): string {
  const isPath = /[./\\]/.test(word) && !isAbsolute(word) && !word.startsWith("-");
  const isWanted = isPath && (always || !kindAt(join(cwd, word)));
  return isWanted && kindAt(join(home, word)) === "file" ? join(home, word) : word;
}

function faultOf({ outcome, detail, words }: Ending): AgentAnswer["fault"] {
  if (outcome === "ok") return undefined;
  const text = [detail, words].filter(Boolean).join("; ");
  if (isRefusal(outcome)) return { outcome: "limited", text };
  return { outcome: outcome === "stopped" ? "interrupted" : "crashed", text };
}

function endingWithoutAgent({ outcome, text }: StepResult, hasAgent: boolean): Ending {
  const isFault = outcome === "crashed" || outcome === "broken";
  const detail = (isFault && text?.slice(0, 1000).toWellFormed().trim()) || describeOutcome(outcome);
  // An agent that was never started costs nothing, whatever its estimate is.
  if (outcome === "interrupted") return { outcome: "stopped", detail, cost_usd: 0 };
  return { outcome: hasAgent ? "not_started" : isFault ? "failed" : "ok", detail, cost_usd: 0 };
}
