// The changes of a task's state: created, taken, returned, restarted and settled. A task is settled once it is done,
// failed or cancelled. The operations check what is allowed, and then call these.
import { BUS_NAME } from "../../base/names.ts";
import { iso, MINUTE, toMs } from "../../base/time.ts";
import { insertInto } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { identityOf } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";
import type { ReturnCause } from "../causes.ts";
import { journal } from "../journal.ts";
import { sendNotification, tellSender } from "../messages/mailbox.ts";
import { isOwnedQueue } from "../queue-owner.ts";
import { findRun, noteClaim, requestStop, type RunRow } from "../runs/rows.ts";
import { addDependencies, releaseDependants, waitingState } from "./dependencies.ts";
import { changeTask, countTask, delayedTasks, findTask, type TaskRow } from "./rows.ts";

export interface NewTask {
  id: string;
  queue: string;
  payload: string;
  sender: string | null;
  sender_machine: string | null;
  priority: number;
  max_attempts: number;
  needs: { task: TaskRow; isReview: boolean }[];
  replaces?: string;
}

export type Settlement =
  | { status: "done" | "failed"; author: string; content: string; forced: boolean }
  | { status: "cancelled"; replacedBy?: string };

export interface Lease {
  holder: string;
  /** A lease that is taken inside a run ends with the run, whatever `seconds` is. */
  run: Pick<RunRow, "id" | "timeout_at"> | undefined;
  seconds: number;
}

export async function createTask(tx: Tx, given: NewTask): Promise<TaskRow> {
  const { queue, payload, needs, replaces, id, sender, sender_machine, priority, max_attempts } = given;
  const blockers = needs.filter((need) => need.task.state !== "done").length;
  await tx.run(...insertInto("tasks", {
    id,
    agent: queue,
    pushed_to: queue,
    sender,
    sender_machine,
    state: blockers > 0 ? "blocked" : "queued",
    priority,
    max_attempts,
    attempts: 0,
    last_attempt: max_attempts,
    blockers,
    created_at: tx.now,
    updated_at: tx.now,
  }));
  const task = (await findTask(tx, id))!;
  await tx.run("INSERT INTO payloads (task_seq, payload) VALUES (?, ?)", task.seq, payload);
  await countTask(tx, task);
  await addDependencies(tx, task, needs);
  await journal(tx, "push", task, { sender: task.sender ?? undefined, replaces });
  return task;
}

/** Begins the task's next attempt. */
export async function takeTask(tx: Tx, waiting: TaskRow, lease: Lease): Promise<TaskRow> {
  if (mayBeAtWork(waiting) && waiting.holder !== lease.holder) {
    await tellHolder(tx, waiting, `claimed by ${lease.holder}`);
  }
  const task = await changeTask(tx, waiting, { ...leaseColumns(tx, lease), attempts: waiting.attempts + 1 });
  await journal(tx, "claim", { id: task.id, seq: task.seq, agent: lease.holder }, {
    attempt: task.attempts,
    run: lease.run?.id,
  });
  if (lease.run) await noteClaim(tx, lease.run.id, task.id);
  return task;
}

/** The columns of a claimed task. Inside a run, the deadline only shows when the run would time out. */
export function leaseColumns(tx: Tx, { holder, run, seconds }: Lease) {
  const lease_deadline = run?.timeout_at ?? tx.now + toMs(seconds);
  return { state: "claimed" as const, holder, run_id: run?.id ?? null, lease_deadline };
}

/**
 * Ends a lease without a result. The task is queued again, or is dead if that was its last attempt. An attempt
 * that is not counted still keeps its number, since the numbers tell a stale result from a current one.
 */
export async function returnTask(
  tx: Tx,
  held: TaskRow,
  cause: ReturnCause | { cause: "declined"; by: string; reason: string },
  { countAttempt = true, notBefore }: { countAttempt?: boolean; notBefore?: number } = {},
): Promise<TaskRow> {
  const last_attempt = held.last_attempt + (countAttempt ? 0 : 1);
  const dies = held.attempts >= last_attempt;
  const not_before = !dies && notBefore !== undefined && notBefore > tx.now ? notBefore : null;
  const state = dies ? "dead" : "queued";
  const changes = { state, lease_deadline: null, last_attempt, not_before } as const;
  if (cause.cause === "declined") {
    // Unlike a lease that ran out, this claim is void: no late result of it is accepted.
    const declined = await changeTask(tx, held, { ...changes, holder: null });
    await journal(tx, "decline", declined, { by: cause.by, reason: cause.reason });
    return declined;
  }
  const task = await changeTask(tx, held, changes);
  await journal(tx, "expire", task, {
    ...cause,
    attempt: task.attempts,
    uncounted: !countAttempt || undefined,
    not_before: iso(not_before) ?? undefined,
  });
  if (dies) {
    await journal(tx, "dead", task, { attempts: task.attempts });
    await tellSender(tx, task);
  }
  return task;
}

export async function endDelay(tx: Tx, delayed: TaskRow): Promise<void> {
  await journal(tx, "unblock", await changeTask(tx, delayed, { not_before: null }), {});
}

/** Lets the tasks that were taken from a run go on, now that it has ended. */
export async function endWaitsFor(tx: Tx, run: string): Promise<void> {
  for (const task of await delayedTasks(tx, null)) {
    if (task.run_id === run && task.holder === null) await endDelay(tx, task);
  }
}

/** Discards any claim or result, and gives the task fresh attempts in `queue`. */
export async function restartTask(
  tx: Tx,
  before: TaskRow,
  queue: string,
  notBefore?: number,
): Promise<TaskRow> {
  const state = await waitingState(tx, before, queue);
  // A task that is moved once more still waits for the run that it was taken from.
  const delay = notBefore ?? (before.holder === null ? before.not_before : null);
  const task = await changeTask(tx, before, {
    agent: queue,
    state,
    not_before: state === "queued" ? delay : null,
    last_attempt: before.attempts + before.max_attempts,
    holder: null,
    lease_deadline: null,
    result_seq: null,
    replaced_by: null,
  });
  await journal(tx, "requeue", task, {
    was: before.state,
    from: queue === before.agent ? undefined : before.agent,
  });
  return task;
}

export async function settleTask(tx: Tx, before: TaskRow, settlement: Settlement): Promise<TaskRow> {
  if (settlement.status === "cancelled") {
    const { replacedBy: replaced_by } = settlement;
    await journal(tx, "cancel", before, { was: before.state, replaced_by });
    const voided = { holder: null, lease_deadline: null, replaced_by: replaced_by ?? null };
    return changeTask(tx, before, { state: "cancelled", ...voided });
  }
  const { status, author, content, forced } = settlement;
  const result_seq = await tx.insert(...insertInto("results", {
    task_seq: before.seq,
    attempt: before.attempts,
    author,
    status,
    forced: Number(forced),
    at: tx.now,
    bytes: Buffer.byteLength(content),
    content,
  }));
  const task = await changeTask(tx, before, { state: status, result_seq, lease_deadline: null });
  await journal(tx, "publish", { id: task.id, seq: task.seq, agent: author }, {
    status,
    attempt: forced ? null : task.attempts,
  });
  await tellSender(tx, task);
  if (status === "done") await releaseDependants(tx, task);
  return task;
}

/** How long a requeued task waits at most for the end of the run that it was taken from. */
export const STOP_WAIT = MINUTE;

/**
 * Tells the holder that its task was taken away, and asks its run to stop. `task` is the row before that change.
 * Returns whether there is such a run.
 */
export async function dismissHolder(
  tx: Tx,
  caller: Caller,
  task: TaskRow,
  cause: "cancelled" | "requeued" | "settled",
  actor?: string,
): Promise<boolean> {
  // A run that does this to its own task is not stopped: it knows already, and may have more to do.
  if (!mayBeAtWork(task) || task.run_id === caller.run) return false;
  if (task.holder !== (actor ?? await identityOf(tx, caller))) {
    await tellHolder(tx, task, cause === "settled" ? `settled by ${actor}` : cause);
  }
  const run = task.run_id === null ? undefined : await findRun(tx, task.run_id);
  if (run) await requestStop(tx, run, { cause, task_id: task.id });
  return run !== undefined;
}

/** Whether someone may be working on the task: it is claimed, or its lease ran out outside a run. */
function mayBeAtWork({ state, holder, run_id, result_seq }: TaskRow): boolean {
  return state === "claimed" || (holder !== null && run_id === null && result_seq === null);
}

/** Sends the holder a message, with no text that an agent wrote. A plan's step reads none, and is stopped instead. */
async function tellHolder(tx: Tx, { id, agent, holder }: TaskRow, fate: string): Promise<void> {
  if (isOwnedQueue(agent)) return;
  const message = `task ${id} was ${fate}, so your claim is void. Stop working on it. See: iab show ${id}`;
  await sendNotification(tx, { recipient: holder!, author: BUS_NAME, message, wake: false });
}
