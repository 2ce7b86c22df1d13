import { OPERATOR } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import type { TaskRow } from "./rows.ts";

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
