// No agent reviews its own work.
import { BusError } from "../../base/errors.ts";
import { isSharedQueue } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import type { TaskRow } from "./rows.ts";

/** The id of a task that `review` reviews and whose result `agent` wrote. */
export async function reviewedWorkOf(tx: Tx, review: TaskRow, agent: string): Promise<string | undefined> {
  const work = await tx.get<{ id: string }>(
    `SELECT t.id FROM dependencies d JOIN tasks t ON t.seq = d.needs_seq JOIN results r ON r.seq = t.result_seq
     WHERE d.task_seq = ? AND d.is_review = 1 AND r.author = ? LIMIT 1`,
    review.seq,
    agent,
  );
  return work?.id;
}

/** Why `task` may not be in `agent`'s queue, if it may not. */
export async function reviewConflict(tx: Tx, task: TaskRow, agent: string): Promise<string | undefined> {
  const authored = await reviewedWorkOf(tx, task, agent);
  if (authored) return `${task.id} reviews ${authored}, which ${agent} wrote`;
  // Who takes the two from a shared queue is settled when they are claimed.
  if (isSharedQueue(agent)) return undefined;
  // CROSS JOIN makes SQLite start from this task's few edges rather than from the agent's many tasks.
  const work = await tx.get<{ id: string }>(
    `SELECT t.id FROM dependencies d CROSS JOIN tasks t
     WHERE d.task_seq = ? AND d.is_review = 1 AND t.seq = d.needs_seq AND t.agent = ? LIMIT 1`,
    task.seq,
    agent,
  );
  if (work) return `${task.id} reviews ${work.id}, which is in ${agent}'s queue`;
  const review = await tx.get<{ id: string }>(
    `SELECT t.id FROM dependencies d CROSS JOIN tasks t
     WHERE d.needs_seq = ? AND d.is_review = 1 AND t.seq = d.task_seq AND t.agent = ?
       AND t.state NOT IN ('done', 'failed', 'cancelled') LIMIT 1`,
    task.seq,
    agent,
  );
  return review && `${review.id}, the review of ${task.id}, is in ${agent}'s queue`;
}

export async function refuseSelfReview(tx: Tx, task: TaskRow, agent: string): Promise<void> {
  const conflict = await reviewConflict(tx, task, agent);
  if (conflict) throw new BusError("conflict", `no self-review: ${conflict}. Choose another agent.`);
}
