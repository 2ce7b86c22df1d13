// Tasks that wait for other tasks. A task is blocked until all that it needs are done, and then gets their results.
import { BusError } from "../../base/errors.ts";
import { OPERATOR } from "../../base/names.ts";
import { insertInto } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { journal } from "../journal.ts";
import { reviewedWorkOf } from "./reviews.ts";
import { changeTask, type TaskRow } from "./rows.ts";

const IS_STUCK = "(t.state IN ('failed', 'dead', 'cancelled') OR (t.state = 'blocked' AND t.blockers = 0))";

export async function addDependencies(tx: Tx, task: TaskRow, needs: { task: TaskRow; isReview: boolean }[]) {
  for (const [ordinal, need] of needs.entries()) {
    const row = { task_seq: task.seq, needs_seq: need.task.seq, ordinal, is_review: Number(need.isReview) };
    await tx.run(...insertInto("dependencies", row));
  }
}

/**
 * The state of a task that waits in `agent`'s queue. A forced or late publish can make that agent the author
 * of what the task reviews; the task then stays blocked until it is moved.
 */
export async function waitingState(tx: Tx, task: TaskRow, agent = task.agent): Promise<"blocked" | "queued"> {
  return task.blockers > 0 || await reviewedWorkOf(tx, task, agent) ? "blocked" : "queued";
}

export async function releaseDependants(tx: Tx, done: TaskRow): Promise<void> {
  for (const dependant of await dependantsOf(tx, done)) {
    const blockers = dependant.blockers - 1;
    const ready = dependant.state === "blocked" &&
      await waitingState(tx, { ...dependant, blockers }) === "queued";
    await changeTask(tx, dependant, ready ? { blockers, state: "queued" } : { blockers });
    if (ready) await journal(tx, "unblock", dependant, { done: done.id });
  }
}

/** Makes the tasks that need `old` wait for `replacement`, except those that are already claimed or done. */
export async function moveDependants(tx: Tx, old: TaskRow, replacement: TaskRow): Promise<void> {
  for (const dependant of await dependantsOf(tx, old)) {
    if (dependant.state === "claimed" || dependant.state === "done") continue;
    // A replacement may build on the result that it supersedes.
    if (dependant.seq === replacement.seq && old.state === "done") continue;
    await tx.run(
      "UPDATE dependencies SET needs_seq = ? WHERE task_seq = ? AND needs_seq = ?",
      replacement.seq,
      dependant.seq,
      old.seq,
    );
    await journal(tx, "replace", dependant, { needs: replacement.id, instead_of: old.id });
    if (old.state !== "done") continue;
    const blockers = dependant.blockers + 1;
    await changeTask(tx, dependant, { blockers, ...dependant.state === "queued" && { state: "blocked" } });
  }
  const loop = await tx.get(
    `WITH RECURSIVE upstream (seq) AS (
       SELECT needs_seq FROM dependencies WHERE task_seq = ?
       UNION SELECT d.needs_seq FROM upstream u JOIN dependencies d ON d.task_seq = u.seq
     ) SELECT 1 FROM upstream WHERE seq = ? LIMIT 1`,
    replacement.seq,
    replacement.seq,
  );
  if (!loop) return;
  throw new BusError(
    "conflict",
    `${replacement.id} cannot replace ${old.id} and also wait for it or for one of its dependants: ` +
      "that is a cycle. Leave those tasks out of its dependencies.",
  );
}

export function dependenciesOf(tx: Tx, task: TaskRow): Promise<(TaskRow & { is_review: number })[]> {
  return tx.all(
    `SELECT t.*, d.is_review FROM dependencies d JOIN tasks t ON t.seq = d.needs_seq
     WHERE d.task_seq = ? ORDER BY d.ordinal`,
    task.seq,
  );
}

export async function hasStuckDependency(tx: Tx, task: TaskRow): Promise<boolean> {
  // Not a join, which PostgreSQL would start from every stuck or blocked task on the bus.
  return !!await tx.get(
    `SELECT 1 FROM dependencies d
     WHERE d.task_seq = ? AND (SELECT ${IS_STUCK} FROM tasks t WHERE t.seq = d.needs_seq) LIMIT 1`,
    task.seq,
  );
}

/** The task upstream, however far, that will not finish unless someone steps in. */
export function stuckUpstream(tx: Tx, task: TaskRow): Promise<TaskRow | undefined> {
  return tx.get<TaskRow>(
    `WITH RECURSIVE upstream (seq) AS (
       SELECT needs_seq FROM dependencies WHERE task_seq = ?
       UNION SELECT d.needs_seq FROM upstream u CROSS JOIN tasks t CROSS JOIN dependencies d
         WHERE t.seq = u.seq AND t.state = 'blocked' AND d.task_seq = t.seq
     ) SELECT t.* FROM upstream u CROSS JOIN tasks t WHERE t.seq = u.seq AND ${IS_STUCK} LIMIT 1`,
    task.seq,
  );
}

export function dependantsOf(tx: Tx, task: TaskRow): Promise<TaskRow[]> {
  return tx.all<TaskRow>(
    "SELECT t.* FROM dependencies d JOIN tasks t ON t.seq = d.task_seq WHERE d.needs_seq = ? ORDER BY t.seq",
    task.seq,
  );
}

const MAX_INLINE_INPUT_BYTES = 1024 * 1024;
const RESULTS =
  `FROM dependencies d JOIN tasks t ON t.seq = d.needs_seq JOIN results r ON r.seq = t.result_seq
  WHERE d.task_seq = ? ORDER BY d.ordinal`;
const SIZES = `SELECT t.id AS task_id, r.author, r.bytes ${RESULTS}`;

export interface DependencyResult {
  task_id: string;
  author: string;
  /** Left out when the inputs are too large together; read it as that task's result. */
  content?: string;
}

/** The results of the tasks that this one needs, and then what a person has answered. */
export async function inputsOf(tx: Tx, task: TaskRow): Promise<DependencyResult[]> {
  const answers = task.answer === null ? [] : [{ task_id: task.id, author: OPERATOR, content: task.answer }];
  return [...await dependencyResults(tx, task), ...answers];
}

export async function dependencyResults(tx: Tx, task: TaskRow): Promise<DependencyResult[]> {
  const sized = await tx.all<DependencyResult & { bytes: number }>(SIZES, task.seq);
  if (sized.length === 0 || sized.reduce((sum, input) => sum + input.bytes, 0) > MAX_INLINE_INPUT_BYTES) {
    return sized.map(({ task_id, author }) => ({ task_id, author }));
  }
  return tx.all<DependencyResult>(`SELECT t.id AS task_id, r.author, r.content ${RESULTS}`, task.seq);
}
