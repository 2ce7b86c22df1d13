// One keeper process per run. It owes nothing to the supervisor that started it, and outlives it.
import type { ChildProcess } from "node:child_process";
import { rmSync } from "node:fs";
import { messageOf } from "../base/errors.ts";
import { aborted, SECOND, sleep } from "../base/time.ts";
import type { AgentDecision } from "../bus/launches.ts";
import type { InputOf, OutputOf } from "../bus/operations.ts";
import { LOCK_LEASE } from "../bus/run-rows.ts";
import type { RunReport } from "../bus/runs.ts";
import { type Bus, busFor, isOutage, persistently } from "../connect/bus.ts";
import { connect } from "../connect/open.ts";
import { writePrivateFile } from "../project/folders.ts";
import { type Job, runMarker } from "./job.ts";
import { ownBirth } from "./process-table.ts";
import {
  describeExit,
  endTree,
  exitOf,
  outputDrained,
  requireProgram,
  startTree,
  type Tree,
} from "./process-tree.ts";
import { describeSignals, fill } from "./prompt.ts";
import { removeOldLogs, RunLog } from "./run-files.ts";
import { AwakeTimer } from "./awake-timer.ts";
import { UsageMeter } from "./usage-meter.ts";

/** How long a run that is being ended gets to save its work, and how long what an ended one left behind does. */
const STOP_GRACE = 5 * SECOND;
const LEFTOVER_GRACE = SECOND / 2;
const COLLECT_EVERY_BYTES = 4 * 1024 * 1024;

/** What a keeper tells its starter, a line of JSON each. */
export type KeeperNews = { decision: AgentDecision } | { ended: RunReport } | { error: string };

type Ending = Omit<InputOf<"endRun">, "id">;

/** `stop` aborts when this process is asked to end. */
export async function keep(job: Job, stop: AbortSignal, tell: (news: KeeperNews) => void): Promise<void> {
  const { id, agent, host, manual, log } = job;
  const connection = await connect(job.location, process.env);
  const bus = busFor(connection, () => job.caller);
  try {
    // The lock names this process before the agent exists, so that whatever dies next can be found.
    const lock = { id, agent, host, manual, log, keeper_pid: process.pid, keeper_birth: ownBirth() };
    const begun = await bus.call("beginRun", lock);
    tell({ decision: begun.decision });
    if (begun.decision.verdict !== "LAUNCH") return;
    const ending = await attend(job, bus, begun, stop);
    tell({ ended: await persistently(() => bus.call("endRun", { id, ...ending })) });
  } finally {
    await connection.close();
  }
}

/** Returns only when every process of the run is gone. */
async function attend(job: Job, bus: Bus, begun: OutputOf<"beginRun">, stop: AbortSignal): Promise<Ending> {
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
  tidyUp(job);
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
  let uncollected = 0;
  const record = (chunk: Buffer) => {
    log.write(chunk);
    // Spent buffers are outside the heap, so a flood would pile up far more before the collector noticed.
    if ((uncollected += chunk.length) < COLLECT_EVERY_BYTES) return;
    uncollected = 0;
    (globalThis as { gc?: (options: object) => void }).gc?.({ type: "minor" });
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
    });
  const exited = exitOf(child).then((exit): Ending => ({
    outcome: exit.code === 0 ? "ok" : "failed",
    detail: describeExit(exit),
    gave_up: job.worker !== undefined && exit.code !== 0,
  }));
  // An agent gets its prompt only once its pid is on record, or the bus has failed to take it.
  const held = holdLock(
    job,
    bus,
    () => renew().finally(() => child.stdin!.writableEnded || child.stdin!.end(input)),
    over.signal,
  );
  const ending = await Promise.race([
    exited,
    timer.elapsed.then((): Ending => ({
      outcome: "timeout",
      detail: `timed out after ${job.timeoutMs / SECOND} s`,
    })),
    held.then((detail): Ending => ({ outcome: "stopped", detail })),
    aborted(stop).then((): Ending => ({ outcome: "stopped", detail: "its keeper was told to end" })),
  ]);
  over.abort();
  await endTree(tree, ending.outcome === "ok" || ending.outcome === "failed" ? LEFTOVER_GRACE : STOP_GRACE);
  await outputDrained(child);
  return ending;
}

/** Renews the lock until `over`, and resolves earlier with the reason if the bus wants the run ended. */
async function holdLock(
  job: Job,
  bus: Bus,
  renew: () => Promise<RunReport>,
  over: AbortSignal,
): Promise<string> {
  let since_seq: number | undefined;
  while (!over.aborted) {
    try {
      since_seq ??= (await bus.call("events", { limit: 1 })).seq;
      const run = await renew();
      if (run.stop_reason !== null) return run.stop_reason;
      if (run.ended_at !== null) return "the bus had already closed it";
      const query = { since_seq, agent: job.agent, limit: 1, timeout_seconds: LOCK_LEASE / 3 / SECOND };
      since_seq = (await bus.call("waitEvents", query, over)).seq;
    } catch (error) {
      // The run goes on through an outage: its lock is not freed merely by lapsing.
      if (!isOutage(error)) return `the bus refused its keeper: ${messageOf(error)}`.slice(0, 1000);
      await sleep(SECOND, over);
    }
  }
  return "it is over";
}

function tidyUp({ prompt, scratchFile, log }: Job): void {
  try {
    if (prompt.file) rmSync(prompt.file, { force: true });
    rmSync(scratchFile, { force: true });
    removeOldLogs(log);
  } catch {
    // A file that stays behind must not keep the run open.
  }
}
