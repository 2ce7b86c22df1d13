// A step of a plan as a keeper's run. It gives the step its tree, its shell and its agent.
import { SECOND } from "../../base/time.ts";
import { type Bus, persistently } from "../../bus/client.ts";
import { isRefusal } from "../../bus/runs/limits.ts";
import { Repository } from "../../git/repository.ts";
import type { OpenRun, RunKind } from "../../runner/keeper/keeper.ts";
import { notStarted } from "../../runner/keeper/run-agent.ts";
import type { Ending } from "../../runner/process/execute.ts";
import { PlanFolder } from "../folder.ts";
import type { StepResult } from "../state/inputs.ts";
import type { StepContext } from "../state/steps.ts";
import { type PlanSite, type Shell, StepTree } from "../steps/step-tree.ts";
import { type AgentAnswer, type Step, StepEnded } from "../steps/step.ts";
import { takeStep } from "../steps/take-step.ts";
import { describeOutcome } from "../wording.ts";
import { Unsound } from "./other-code.ts";
import { removePlaceholders } from "./placeholders.ts";
import { secretsOfPlan } from "./plan-secrets.ts";
import { shellFor } from "./shell.ts";
import { type AgentOutcome, runStepAgent } from "./step-agent.ts";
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
  let outcome: AgentOutcome | undefined;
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
      outcome = await runStepAgent(job, step, run, ofAgent, prompt)
        .catch(async (error) => ({ ending: await notStarted(id, error, secrets), message: "" }));
      await removePlaceholders(step);
      return { fault: faultOf(outcome.ending), message: outcome.message };
    },
  };
  if (context.kind === "save") await removePlaceholders(step);
  const result = await take(step);
  const { ending: agentsEnding, session, refused } = outcome ?? {};
  return { result: secrets.maskFields({ ...result, session, refused }), agentsEnding };
}

function faultOf({ outcome, detail, words }: Ending): AgentAnswer["fault"] {
  if (outcome === "ok") return undefined;
  const text = [detail, words].filter(Boolean).join("; ");
  if (isRefusal(outcome)) return { outcome: outcome === "signed_out" ? "limited" : outcome, text };
  return { outcome: outcome === "stopped" ? "interrupted" : "crashed", text };
}

function endingWithoutAgent({ outcome, text }: StepResult, hasAgent: boolean): Ending {
  const isFault = outcome === "crashed" || outcome === "broken";
  const detail = (isFault && text?.slice(0, 1000).toWellFormed().trim()) || describeOutcome(outcome);
  // An agent that was never started costs nothing, whatever its estimate is.
  if (outcome === "interrupted") return { outcome: "stopped", detail, cost_usd: 0 };
  return { outcome: hasAgent ? "not_started" : isFault ? "failed" : "ok", detail, cost_usd: 0 };
}
