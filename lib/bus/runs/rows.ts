// The `runs` table. A run is one launch of an agent, monitored by a keeper process. An open run acts as a lock: it
// keeps the agent from being launched again in the same slot.
import { BusError } from "../../base/errors.ts";
import { DAY, iso, SECOND } from "../../base/time.ts";
import { update } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { toUsd } from "../budgets/accounts.ts";
import type { Caller } from "../caller.ts";
import type { LaunchSignal, RunOutcome, RunTally, StopCause, VendorLimit } from "../causes.ts";
import { journal } from "../journal.ts";

/** How long a run's keeper counts as alive after its last renewal. */
export const LOCK_LEASE = 15 * SECOND;

/** How far apart two clocks may be. A stored time that is too far ahead by more than this is ignored. */
export const CLOCK_SLACK = 60 * SECOND;

const TASKS_NOTED = 10;

/** What is known about a run besides its columns, stored as JSON. Format 1 has sentences in its place. */
export interface RunData {
  signal?: LaunchSignal;
  stop?: StopCause;
  tally?: RunTally;
  progress?: RunProgress;
  /** The latest tasks that an ordinary run claimed, or the one that it failed to claim. */
  tasks?: string[];
  /** Set if it claimed others before those. */
  earlier_tasks?: true;
  /** The limit that a worker met in this run. */
  limit?: { kind: VendorLimit["kind"]; words?: string };
  /** The agent's `launched_seq` before this run, which is put back if the run never got to its messages. */
  launched_before?: number;
  /** The agent's cursors before this run read anything, which are put back unless it ends well. */
  read_before?: Cursors;
}

/** The number of the last message, and of the last announcement, that an agent has read. */
export interface Cursors {
  messages?: number;
  channel?: number;
}

/** What the keeper last said about an open run. The times are set only for a client that streams. */
export interface RunProgress {
  activity?: string;
  active_at?: string;
  stalls_at?: string;
  /** How many settled tasks the last cost report covered, if the client reports only at a session's end. */
  priced_tasks?: number;
}

export interface RunRow {
  seq: number;
  id: string;
  agent: string;
  host: string;
  /** Set if it was begun for this one task. An ordinary run claims for itself. */
  task_id: string | null;
  /** Tells apart the runs that one agent has at once, from 0. */
  slot: number;
  data: string | null;
  reason: string;
  /** 1 if a task was waiting at the start, so that settling nothing is a fault. */
  for_tasks: number;
  started_at: number;
  lock_until: number;
  timeout_at: number;
  keeper_pid: number;
  /** When the keeper's process started, which tells it from a later one with the same pid. */
  keeper_birth: string;
  agent_pid: number | null;
  agent_birth: string | null;
  log: string;
  stop_reason: string | null;
  settled: number;
  estimate_micro: number | null;
  /** While the run is open, the sum published inside it; afterwards, what it counted for. */
  cost_micro: number | null;
  /** What its client has reported so far. */
  metered_micro: number | null;
  /** 1 if that includes a guess, such as the price of an unknown model. */
  estimated: number;
  tokens: number | null;
  ended_at: number | null;
  outcome: RunOutcome | null;
  detail: string | null;
}

export type RunCost = Pick<RunRow, "ended_at" | "cost_micro" | "metered_micro" | "estimated">;

export function findRun(tx: Tx, id: string): Promise<RunRow | undefined> {
  return tx.get<RunRow>("SELECT * FROM runs WHERE id = ?", id);
}

export function openRunsOf(tx: Tx, agent: string): Promise<RunRow[]> {
  return tx.all<RunRow>("SELECT * FROM runs WHERE agent = ? AND ended_at IS NULL ORDER BY slot", agent);
}

export async function openRunOf(tx: Tx, agent: string): Promise<RunRow | undefined> {
  return (await openRunsOf(tx, agent))[0];
}

export function latestRunOf(tx: Tx, agent: string): Promise<RunRow | undefined> {
  return tx.get<RunRow>(
    "SELECT * FROM runs WHERE agent = ? AND started_at <= ? ORDER BY started_at DESC LIMIT 1",
    agent,
    tx.now,
  );
}

export async function updateRun(tx: Tx, { seq }: RunRow, changes: Partial<RunRow>): Promise<RunRow> {
  return (await tx.get<RunRow>(...update("runs", changes, { seq })))!;
}

export async function addRunData(tx: Tx, run: RunRow, data: RunData): Promise<void> {
  await updateRun(tx, run, { data: JSON.stringify({ ...dataOf(run), ...data }) });
}

export async function noteClaim(tx: Tx, id: string, task_id: string): Promise<void> {
  const run = (await findRun(tx, id))!;
  if (run.task_id !== null) return;
  const tasks = [...new Set(dataOf(run).tasks).add(task_id)];
  await addRunData(tx, run, {
    tasks: tasks.slice(-TASKS_NOTED),
    ...tasks.length > TASKS_NOTED && { earlier_tasks: true },
  });
}

/** An open run's cost: the larger of what its client reported and its agent published, which describe the same work. */
export function costSoFar({ cost_micro, metered_micro }: RunCost): number | null {
  return cost_micro === null ? metered_micro : Math.max(cost_micro, metered_micro ?? 0);
}

/** What an ended run counted for, or what an open one has cost so far. */
export function costOfRun(run: RunCost): number | null {
  return run.ended_at === null ? costSoFar(run) : run.cost_micro;
}

export function dataOf(run: RunRow): RunData {
  return JSON.parse(run.data ?? "{}");
}

export function allOpenRuns(tx: Tx): Promise<RunRow[]> {
  return tx.all<RunRow>("SELECT * FROM runs WHERE ended_at IS NULL ORDER BY agent, slot");
}

/** The run that the caller is inside, open or ended. A run of some other bus does not count. */
export async function callersRun(tx: Tx, caller: Caller): Promise<RunRow | undefined> {
  return caller.run === undefined ? undefined : await findRun(tx, caller.run);
}

/** Refuses a caller that is inside a run. `refusal` is a clause such as "a budget cannot be reset". */
export async function requireOperator(tx: Tx, caller: Caller, refusal: string): Promise<void> {
  if (!await callersRun(tx, caller)) return;
  throw new BusError("forbidden", `${refusal} from inside a run. Ask the operator to do it.`);
}

/**
 * Whether the run's keeper has stopped renewing it. A time over a day ahead counts too, since a renewal would
 * fix it.
 */
export function hasLapsed(run: RunRow, now: number): boolean {
  return run.lock_until <= now || run.lock_until > now + DAY;
}

/** Asks for a run to be stopped. Its keeper sees the request and ends it. */
export async function requestStop(tx: Tx, run: RunRow, stop: StopCause): Promise<void> {
  if (run.ended_at !== null || run.stop_reason !== null) return;
  await updateRun(tx, run, { stop_reason: stop.cause, data: JSON.stringify({ ...dataOf(run), stop }) });
  await journal(tx, "stop", { agent: run.agent }, { ...stop, run: run.id });
}

export function presentRun(run: RunRow) {
  return {
    id: run.id,
    agent: run.agent,
    host: run.host,
    task_id: run.task_id,
    reason: run.reason,
    outcome: run.outcome ?? "running" as const,
    detail: run.detail,
    started_at: iso(run.started_at),
    ended_at: iso(run.ended_at),
    seconds: run.ended_at === null ? null : (run.ended_at - run.started_at) / 1000,
    settled: run.settled,
    /** The cost so far, or null if unknown. */
    cost_usd: toUsd(costOfRun(run)),
    cost_is_estimate: run.estimated === 1,
    tokens: run.tokens,
    stop_reason: run.stop_reason,
    keeper_pid: run.keeper_pid,
    agent_pid: run.agent_pid,
    log: run.log,
    data: dataOf(run),
  };
}

export type RunReport = ReturnType<typeof presentRun>;
