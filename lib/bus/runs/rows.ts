import { MINUTE, SECOND } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import type { Caller } from "../caller.ts";
import { journal } from "../journal.ts";

/** How long the wake lock lasts without a renewal. */
export const LOCK_LEASE = 15 * SECOND;
const BACKOFF_STEPS = [30 * SECOND, 15 * MINUTE, 60 * MINUTE, 360 * MINUTE];

export type RunOutcome = "ok" | "idle" | "failed" | "timeout" | "stopped" | "lost" | "not_started";

export interface RunRow {
  seq: number;
  id: string;
  agent: string;
  host: string;
  reason: string;
  /** 1 if a task was waiting at the start, so that settling nothing is a fault. */
  for_tasks: number;
  started_at: number;
  lock_until: number;
  timeout_at: number;
  keeper_pid: number;
  /** Tells the process from a later one with the same pid. */
  keeper_birth: string;
  agent_pid: number | null;
  agent_birth: string | null;
  log: string;
  stop_reason: string | null;
  settled: number;
  estimate_micro: number | null;
  /** While the run is open, the sum published inside it; afterwards, what it counted for. */
  cost_micro: number | null;
  tokens: number | null;
  ended_at: number | null;
  outcome: RunOutcome | null;
  detail: string | null;
}

export function findRun(tx: Tx, id: string): Promise<RunRow | undefined> {
  return tx.get<RunRow>("SELECT * FROM runs WHERE id = ?", id);
}

export function openRunOf(tx: Tx, agent: string): Promise<RunRow | undefined> {
  return tx.get<RunRow>("SELECT * FROM runs WHERE agent = ? AND ended_at IS NULL", agent);
}

export function allOpenRuns(tx: Tx): Promise<RunRow[]> {
  return tx.all<RunRow>("SELECT * FROM runs WHERE ended_at IS NULL ORDER BY agent");
}

/** The run that the caller is inside, open or ended. A run of some other bus does not count. */
export async function callersRun(tx: Tx, caller: Caller): Promise<RunRow | undefined> {
  return caller.run === undefined ? undefined : await findRun(tx, caller.run);
}

/** The keeper sees the request and ends the run. */
export async function requestStop(tx: Tx, run: RunRow, reason: string): Promise<void> {
  if (run.ended_at !== null || run.stop_reason !== null) return;
  await tx.run("UPDATE runs SET stop_reason = ? WHERE seq = ?", reason, run.seq);
  await journal(tx, "stop", { agent: run.agent }, `run ${run.id}: ${reason}`);
}

/** The pause after the nth fruitless try in a row, counting from 1. */
export function backoffMs(tries: number): number {
  return BACKOFF_STEPS[Math.min(tries, BACKOFF_STEPS.length) - 1] ?? 0;
}
