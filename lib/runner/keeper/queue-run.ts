// A run that `supervise` or `wake` launches, in which an agent works on its own queue.
import type { Bus } from "../../bus/client.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { type Ending, execute } from "../process/execute.ts";
import { requireProgram } from "../process/process-tree.ts";
import { TERMS_VARIABLE, type WorkerTerms } from "../worker/worker-task.ts";
import { type Job, runMarker } from "./job.ts";
import type { OpenRun, RunKind } from "./keeper.ts";
import { describeSignals, fill } from "./prompt.ts";
import { runAgent } from "./run-agent.ts";
import { closeRun, makeScratchFolder, noteScratchFile } from "./run-files.ts";

type Begun = ReplyOf<"beginRun">;

export function queueRun(bus: Bus, job: Job): RunKind<Begun> {
  return {
    async begin(keeper, stop) {
      const begun = await bus.call("beginRun", { ...keeper, agent: job.agent, manual: job.manual }, stop);
      return { input: begun.decision.verdict === "LAUNCH" ? begun : undefined, decision: begun.decision };
    },
    perform(begun, run) {
      noteScratchFile(job.log, job.scratchFile);
      return job.worker ? runWorker(job, begun, run) : promptAgent(job, begun, run);
    },
    close: (ending) => closeRun(bus, job, ending),
  };
}

async function promptAgent(job: Job, { signals }: Begun, { lock, log, secrets }: OpenRun): Promise<Ending> {
  const { template, values } = job.prompt;
  const input = fill(template, {
    ...values,
    task_ids: signals.tasks.join(", "),
    signals: describeSignals(signals),
  });
  if (template.includes("{scratch_file}")) makeScratchFolder(job.scratchFile);
  return (await runAgent(lock, runMarker(job.id), { ...job, input, log, secrets })).ending;
}

/** Runs the command behind `iab worker`, which reads its output and reports costs and limits with each task. */
async function runWorker(
  job: Job,
  { fruitless_runs }: Begun,
  { lock, log, secrets }: OpenRun,
): Promise<Ending> {
  const { command, idleTimeoutMs, limitExitCodes, price } = job;
  requireProgram(command);
  const terms: WorkerTerms = {
    costPerCallUsd: job.costPerRunUsd,
    idleTimeoutMs,
    limitExitCodes,
    price,
    secrets: job.secrets,
  };
  // After a back-off, one task is enough to learn whether the command is still down.
  const argv = [...job.worker!, "--max-failures", fruitless_runs > 0 ? "1" : "3", "--", ...command.argv];
  const ending = await execute(lock, runMarker(job.id), {
    command: { ...command, argv, env: { ...command.env, [TERMS_VARIABLE]: JSON.stringify(terms) } },
    input: "",
    timeoutMs: job.timeoutMs,
    secrets,
    onOutput: (chunk) => log.write(chunk),
  });
  return { ...ending, gave_up: ending.outcome === "failed" };
}
