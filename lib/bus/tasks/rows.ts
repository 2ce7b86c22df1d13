// The `tasks`, `results` and `queues` tables.
import { BusError } from "../../base/errors.ts";
import { isSharedQueue } from "../../base/names.ts";
import { update } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import type { Caller } from "../caller.ts";

export const TASK_STATUSES = ["blocked", "queued", "claimed", "done", "failed", "dead", "cancelled"] as const;
export type TaskStatus = (typeof TASK_STATUSES)[number];

export interface TaskRow {
  seq: number;
  id: string;
  /** The queue that it is in now. Who works on it is `holder`, which need not be the same. */
  agent: string;
  pushed_to: string;
  sender: string | null;
  sender_machine: string | null;
  state: TaskStatus;
  priority: number;
  max_attempts: number;
  attempts: number;
  /** The number of its last allowed attempt. If that ends without a result, the task is dead. */
  last_attempt: number;
  /** How many of its dependencies are not done. */
  blockers: number;
  /** Who made the latest claim. It stays after the lease ends, and is cleared when the task is taken away. */
  holder: string | null;
  lease_deadline: number | null;
  /** The run that the latest claim was made in. */
  run_id: string | null;
  result_seq: number | null;
  /** Set while a queued task is delayed: until then it causes no launch, and runs pass it over. */
  not_before: number | null;
  /** The task that has taken the place of this one since it last settled. */
  replaced_by: string | null;
  /** What a person has said since it failed. It is given out as a further input. */
  answer: string | null;
  /** How the latest run that failed at it ended. */
  run_error: string | null;
  /** The costs that were reported for it outside any run. */
  published_micro: number | null;
  created_at: number;
  updated_at: number;
}

export interface ResultRow {
  seq: number;
  task_seq: number;
  attempt: number;
  author: string;
  status: "done" | "failed";
  forced: number;
  at: number;
  bytes: number;
  content: string;
}

/** A queue, with the number of its tasks in each state. */
export interface QueueRow extends Record<TaskStatus, number> {
  agent: string;
  /** When its present tasks began to wait. `grace_seconds` counts from then. */
  waiting_since: number;
}

/** The dispatcher adds the bus's name to this error's message. */
export class UnknownTask extends BusError {}

export function isSettled({ state }: Pick<TaskRow, "state">): boolean {
  return state === "done" || state === "failed" || state === "cancelled";
}

export function findTask(tx: Tx, id: string): Promise<TaskRow | undefined> {
  return tx.get<TaskRow>("SELECT * FROM tasks WHERE id = ?", id);
}

export async function requireTask(tx: Tx, caller: Caller, id: string): Promise<TaskRow> {
  const task = await findTask(tx, id);
  if (task) return task;
  throw new UnknownTask(
    "not_found",
    `no task ${id}. Ids are case-sensitive; to list them: ${caller.program} tasks`,
  );
}

/** The tasks that have these numbers, unless they were pruned. */
export async function tasksNumbered(tx: Tx, numbers: Iterable<number>): Promise<TaskRow[]> {
  const tasks = [];
  for (const seq of numbers) tasks.push(...await tx.all<TaskRow>("SELECT * FROM tasks WHERE seq = ?", seq));
  return tasks;
}

/** Oldest first. */
export async function claimedTasks(tx: Tx): Promise<TaskRow[]> {
  return (await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'claimed'")).sort((a, b) => a.seq - b.seq);
}

export async function payloadOf(tx: Tx, task: TaskRow): Promise<string> {
  return (await tx.get<{ payload: string }>("SELECT payload FROM payloads WHERE task_seq = ?", task.seq))!
    .payload;
}

export async function resultOf(tx: Tx, task: TaskRow): Promise<ResultRow | undefined> {
  if (task.result_seq === null) return undefined;
  return await tx.get<ResultRow>("SELECT * FROM results WHERE seq = ?", task.result_seq);
}

export async function queueOf(tx: Tx, agent: string): Promise<QueueRow> {
  return (await tx.get<QueueRow>("SELECT * FROM queues WHERE agent = ?", agent))!;
}

export function allQueues(tx: Tx): Promise<QueueRow[]> {
  return tx.all<QueueRow>("SELECT * FROM queues ORDER BY agent");
}

/** The delayed tasks of one queue, or of all if `queue` is null. */
export async function delayedTasks(tx: Tx, queue: string | null): Promise<TaskRow[]> {
  const delayed = await tx.all<TaskRow>("SELECT * FROM tasks WHERE not_before > 0");
  return delayed.filter((task) => (queue ?? task.agent) === task.agent);
}

/** How many tasks a run could take from the queue now. */
export async function readyCount(tx: Tx, { agent, queued }: QueueRow): Promise<number> {
  return queued === 0 ? 0 : queued - (await delayedTasks(tx, agent)).length;
}

/** How many tasks the queue's agent holds, from this queue and from others. */
export async function leaseCount(tx: Tx, { agent, claimed }: QueueRow): Promise<number> {
  if (isSharedQueue(agent) && claimed > 0) {
    const own = "SELECT COUNT(*) AS count FROM tasks WHERE state = 'claimed' AND holder = ?";
    return (await tx.get<{ count: number }>(own, agent))!.count;
  }
  const borrowed =
    "SELECT COUNT(*) AS count FROM tasks WHERE state = 'claimed' AND holder <> agent AND holder = ?";
  return claimed + (await tx.get<{ count: number }>(borrowed, agent))!.count;
}

/** The first tasks that the agent would claim. Inside a run, delayed tasks are left out. */
export function headOfQueue(tx: Tx, agent: string, limit: number, inRun = false): Promise<TaskRow[]> {
  return tx.all<TaskRow>(
    `SELECT * FROM tasks WHERE state = 'queued' AND agent = ? ${inRun ? "AND +not_before IS NULL" : ""}
     ORDER BY priority DESC, seq LIMIT ?`,
    agent,
    limit,
  );
}

/** Every change to a task goes through here, which keeps the queues' counts true. */
export async function changeTask(tx: Tx, task: TaskRow, changes: Partial<TaskRow>): Promise<TaskRow> {
  const endsDelay = task.not_before !== null && changes.state !== undefined;
  const columns = { ...endsDelay && { not_before: null }, ...changes, updated_at: tx.now };
  const changed = await tx.get<TaskRow>(...update("tasks", columns, { seq: task.seq, state: task.state }));
  if (!changed) throw new Error(`task ${task.id} was no longer ${task.state} inside its transaction`);
  if (changed.agent !== task.agent) {
    await uncountTask(tx, task);
    await countTask(tx, changed);
  } else if (changed.state !== task.state) await countTask(tx, changed, task.state);
  return changed;
}

/** Adds a task to its queue's count for its state, and takes it from the count for the state `from`. */
export async function countTask(tx: Tx, { agent, state: to }: TaskRow, from?: TaskStatus): Promise<void> {
  const uncount = from ? `, ${from} = ${from} - 1` : "";
  // An agent that has just finished a task is about to take the next, so its grace starts again.
  const restartsGrace = to === "done" || to === "failed" ? "1 = 1" : "queued = 0";
  await tx.run(
    `UPDATE queues SET ${to} = ${to} + 1${uncount},
    waiting_since = CASE WHEN ${restartsGrace} THEN ? ELSE waiting_since END WHERE agent = ?`,
    tx.now,
    agent,
  );
}

export async function uncountTask(tx: Tx, { agent, state }: TaskRow): Promise<void> {
  await tx.run(`UPDATE queues SET ${state} = ${state} - 1 WHERE agent = ?`, agent);
}
