// One keeper process per run. It does not depend on the supervisor that started it, and may outlive it.
import { messageOf } from "../../base/errors.ts";
import { beginningOf } from "../../base/words.ts";
import type { RunReport } from "../../bus/runs/rows.ts";
import { type Bus, persistently, untilAvailable } from "../../bus/client.ts";
import { writePrivateFile } from "../../project/folders.ts";
import { secretsInVariables } from "../../project/secret-values.ts";
import { Secrets } from "../../project/secrets.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import type { WordedDecision } from "../../bus/wording/replies.ts";
import { ownBirth } from "../process/process-table.ts";
import { type Command, endTree, requireProgram } from "../process/process-tree.ts";
import { TERMS_VARIABLE, type WorkerTerms } from "../worker/terms.ts";
import { endRun } from "./end-run.ts";
import { type Ending, execute } from "./execute.ts";
import { type Job, runMarker } from "./job.ts";
import { describeSignals, fill } from "./prompt.ts";
import { type AgentRun, runAgent } from "./run-agent.ts";
import { deliverResults, makeScratchFolder, noteScratchFile, RunLog, tidyUp } from "./run-files.ts";
import { RunLock } from "./run-lock.ts";

/** What a keeper tells its starter, a line of JSON each. */
export type KeeperNews = { decision: WordedDecision } | { ended: RunReport } | { error: string };

/** `stop` aborts when this process is asked to end. */
export async function keep(bus: Bus, job: Job, stop: AbortSignal, tell: (news: KeeperNews) => void) {
  const { id, agent, host, manual, log } = job;
  // The lock names this process before the agent exists, so that whatever dies next can be found.
  const request = { id, agent, host, manual, log, keeper_pid: process.pid, keeper_birth: ownBirth() };
  // A reply that was lost may have taken the lock. Asking again under the same id finds that out.
  const begun = await untilAvailable(() => bus.call("beginRun", request, stop), stop);
  tell({ decision: begun.decision });
  if (begun.decision.verdict !== "LAUNCH") return;
  const lock = new RunLock(bus, job, stop);
  const ending = await attend(job, lock, begun).finally(() => lock.release());
  await persistently(() => deliverResults(bus, job));
  tell({ ended: await persistently(() => endRun(bus, id, ending)) });
}

/** Prepares, executes and finishes the run. Returns only when every process of the run is gone. */
async function attend(job: Job, lock: RunLock, begun: ReplyOf<"beginRun">): Promise<Ending> {
  let log: RunLog | undefined;
  let ending: Ending;
  const secrets = new Secrets([...secretsInVariables(process.env), ...job.secrets]);
  try {
    log = new RunLog(job.log);
    const run = { ...prepare(job, begun), log, secrets };
    ending = job.worker
      ? await runWorker(lock, job, run)
      : (await runAgent(lock, runMarker(job.id), run)).ending;
  } catch (error) {
    await endTree({ marker: runMarker(job.id) }, 0);
    ending = {
      outcome: "not_started",
      detail: beginningOf(secrets.mask(messageOf(error)), 1000).replace(/\.$/, ""),
    };
  }
  log?.close(ending.detail);
  tidyUp(job.log, job.id);
  return ending;
}

/** A worker reads each call's output itself, and reports costs and limits with each task. */
async function runWorker(
  lock: RunLock,
  job: Job,
  { command, input, timeoutMs, log, secrets }: AgentRun,
): Promise<Ending> {
  const onOutput = (chunk: Buffer) => log.write(chunk);
  const ending = await execute(lock, runMarker(job.id), { command, input, timeoutMs, secrets, onOutput });
  return { ...ending, gave_up: ending.outcome === "failed" };
}

function prepare(
  job: Job,
  { signals, fruitless_runs }: ReplyOf<"beginRun">,
): Omit<AgentRun, "log" | "secrets"> {
  const values = {
    ...job.prompt.values,
    task_ids: signals.tasks.join(", "),
    signals: describeSignals(signals),
  };
  const prompt = fill(job.prompt.template, values);
  noteScratchFile(job.log, job.scratchFile);
  if (job.prompt.template.includes("{scratch_file}")) makeScratchFolder(job.scratchFile);
  if (job.prompt.file) writePrivateFile(job.prompt.file, prompt);
  return {
    command: commandOf(job, fruitless_runs),
    input: job.prompt.file ? "" : prompt,
    timeoutMs: job.timeoutMs,
    idleTimeoutMs: job.idleTimeoutMs,
    limitExitCodes: job.limitExitCodes,
  };
}

function commandOf({ command, worker, ...job }: Job, fruitlessRuns: number): Command {
  if (!worker) return command;
  requireProgram(command);
  const { costPerRunUsd: costPerCallUsd, idleTimeoutMs, limitExitCodes, secrets } = job;
  const terms: WorkerTerms = { costPerCallUsd, idleTimeoutMs, limitExitCodes, secrets };
  // After a back-off, one task is enough to learn whether the command is still down.
  return {
    ...command,
    env: { ...command.env, [TERMS_VARIABLE]: JSON.stringify(terms) },
    argv: [...worker, "--max-failures", fruitlessRuns > 0 ? "1" : "3", "--", ...command.argv],
  };
}
