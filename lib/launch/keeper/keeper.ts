// One keeper process per run. It owes nothing to the supervisor that started it, and outlives it.
import type { ChildProcess } from "node:child_process";
import { messageOf } from "../../base/errors.ts";
import { aborted, SECOND, sleep } from "../../base/time.ts";
import type { InputOf } from "../../bus/operations.ts";
import { LOCK_LEASE, type RunReport } from "../../bus/runs/rows.ts";
import { type Bus, isOutage, journalEnd, persistently, untilAvailable } from "../../connect/bus.ts";
import { writePrivateFile } from "../../project/folders.ts";
import type { ReplyOf, WordedDecision } from "../../reply/replies.ts";
import { AwakeTimer } from "../process/awake-timer.ts";
import { ownBirth } from "../process/process-table.ts";
import {
  describeExit,
  endTree,
  exitOf,
  outputDrained,
  requireProgram,
  startTree,
  type Tree,
} from "../process/process-tree.ts";
import { type Job, runMarker } from "./job.ts";
import { describeSignals, fill } from "./prompt.ts";
import { noteScratchFile, RunLog, tidyUp } from "./run-files.ts";
import { sweeper } from "./small-heap.ts";
import { UsageMeter } from "./usage-meter.ts";

/** How long a run that is being ended gets to save its work, and how long what an ended one left behind does. */
const STOP_GRACE = 5 * SECOND;
const LEFTOVER_GRACE = SECOND / 2;

/** What a keeper tells its starter, a line of JSON each. */
export type KeeperNews = { decision: WordedDecision } | { ended: RunReport } | { error: string };

type Ending = Omit<InputOf<"endRun">, "id">;

const TOLD_TO_END: Ending = { outcome: "stopped", detail: "its keeper was told to end" };

/** `stop` aborts when this process is asked to end. */
export async function keep(bus: Bus, job: Job, stop: AbortSignal, tell: (news: KeeperNews) => void) {
  const { id, agent, host, manual, log } = job;
  // The lock names this process before the agent exists, so that whatever dies next can be found.
  const lock = { id, agent, host, manual, log, keeper_pid: process.pid, keeper_birth: ownBirth() };
  // A reply that was lost may have taken the lock. Asking again under the same id finds that out.
  const begun = await untilAvailable(() => bus.call("beginRun", lock, stop), stop);
  tell({ decision: begun.decision });
  if (begun.decision.verdict !== "LAUNCH") return;
  const ending = stop.aborted ? TOLD_TO_END : await attend(job, bus, begun, stop);
  tell({ ended: await persistently(() => bus.call("endRun", { id, ...ending })) });
}

/** Returns only when every process of the run is gone. */
async function attend(job: Job, bus: Bus, begun: ReplyOf<"beginRun">, stop: AbortSignal): Promise<Ending> {
  let log: RunLog | undefined;
  let ending: Ending;
  try {
    log = new RunLog(job.log);
    const { signals } = begun;
    const values = {
      ...job.prompt.values,
      task_ids: signals.tasks.join(", "),
      signals: describeSignals(signals),
    };
    const prompt = fill(job.prompt.template, values);
    noteScratchFile(job.log, job.scratchFile);
    if (job.prompt.file) writePrivateFile(job.prompt.file, prompt);
    const { child, tree } = await startTree(commandOf(job, begun.fruitless_runs), runMarker(job.id));
    const meter = capture(child, log);
    ending = await watchOver(job, bus, child, tree, job.prompt.file ? "" : prompt, stop);
    if (!job.worker) ending = { ...ending, ...meter.finish() };
  } catch (error) {
    await endTree({ marker: runMarker(job.id) }, 0);
    ending = { outcome: "not_started", detail: messageOf(error).slice(0, 1000).replace(/\.$/, "") };
  }
  log?.close(ending.detail);
  tidyUp(job.log, job.id);
  return ending;
}

function commandOf({ command, worker }: Job, fruitlessRuns: number) {
  if (!worker) return command;
  requireProgram(command);
  // After a back-off, one task is enough to learn whether the command is still down.
  return {
    ...command,
    argv: [...worker, "--max-failures", fruitlessRuns > 0 ? "1" : "3", "--", ...command.argv],
  };
}

function capture(child: ChildProcess, log: RunLog): UsageMeter {
  const meter = new UsageMeter();
  const sweep = sweeper();
  const record = (chunk: Buffer) => {
    log.write(chunk);
    sweep(chunk.length);
  };
  child.stdout!.on("data", record).on("data", (chunk) => meter.add(chunk));
  child.stderr!.on("data", record);
  return meter;
}

async function watchOver(
  job: Job,
  bus: Bus,
  child: ChildProcess,
  tree: Tree,
  input: string,
  stop: AbortSignal,
) {
  const over = new AbortController();
  const timer = new AwakeTimer(job.timeoutMs, over.signal);
  const renew = () =>
    bus.call("renewRun", {
      id: job.id,
      remaining_ms: timer.remainingMs,
      agent_pid: tree.pid,
      agent_birth: tree.birth,
    }, over.signal);
  const exited = exitOf(child).then((exit): Ending => ({
    outcome: exit.code === 0 ? "ok" : "failed",
    detail: describeExit(exit),
    gave_up: job.worker !== undefined && exit.code !== 0,
  }));
  const unwanted = Promise.withResolvers<string>();
  // An agent gets its prompt only once its pid is on record, or the bus has failed to take it.
  const held = renew().catch(() => {}).then(() => {
    child.stdin!.end(input);
    return holdLock(job, bus, renew, over.signal, unwanted.resolve);
  });
  try {
    const ending = await Promise.race([
      exited,
      timer.elapsed.then((): Ending => ({
        outcome: "timeout",
        detail: `timed out after ${job.timeoutMs / SECOND} s`,
      })),
      unwanted.promise.then((detail): Ending => ({ outcome: "stopped", detail })),
      aborted(stop).then(() => TOLD_TO_END),
    ]);
    const leftByItself = ending.outcome === "ok" || ending.outcome === "failed";
    await endTree(tree, leftByItself ? LEFTOVER_GRACE : STOP_GRACE);
    await outputDrained(child);
    return ending;
  } finally {
    // Only now, or another host could free the lock while a process of this run is still alive.
    over.abort();
    await held;
  }
}

/** Renews the lock until `over`, and calls `end` with the reason if the bus wants the run ended. */
async function holdLock(
  job: Job,
  bus: Bus,
  renew: () => Promise<RunReport>,
  over: AbortSignal,
  end: (reason: string) => void,
): Promise<void> {
  let since_seq: number | undefined;
  while (!over.aborted) {
    try {
      since_seq ??= await journalEnd(bus, over);
      const run = await renew();
      if (run.ended_at !== null) return end("the bus had already closed it");
      if (run.stop_reason !== null) end(run.stop_reason);
      const query = { since_seq, agent: job.agent, limit: 1, timeout_seconds: LOCK_LEASE / 3 / SECOND };
      since_seq = (await bus.call("waitEvents", query, over)).seq;
    } catch (error) {
      // The run goes on through an outage: its lock is not freed merely by lapsing.
      if (!isOutage(error)) return end(`the bus refused its keeper: ${messageOf(error)}`.slice(0, 1000));
      await sleep(SECOND, over);
    }
  }
}
