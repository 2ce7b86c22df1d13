// The tasks that changed lately. No index holds that time, but every change is in the journal, which is in order.
import type { ScanTurns } from "../bus/operation.ts";
import type { TaskRow } from "../bus/tasks/rows.ts";

const BATCH_EVENTS = 2000;

export type ChangedTask = Pick<TaskRow, "seq" | "agent" | "state" | "updated_at">;

/** The numbers of those that match, the latest pushed first. */
export async function changedTasks(
  { read }: ScanTurns,
  since: number,
  matches: (task: ChangedTask) => boolean,
): Promise<number[]> {
  const found = new Set<number>();
  for (let below = Number.MAX_SAFE_INTEGER; below > 0;) {
    const rows = await read((tx) =>
      tx.all<{ event_seq: number; at: number } & (ChangedTask | { seq: null })>(
        `SELECT e.seq AS event_seq, e.at, t.seq, t.agent, t.state, t.updated_at
         FROM events e LEFT JOIN tasks t ON t.seq = e.task_seq
         WHERE e.seq < ? ORDER BY e.seq DESC LIMIT ${BATCH_EVENTS}`,
        below,
      )
    );
    for (const row of rows) if (row.seq !== null && matches(row)) found.add(row.seq);
    below = rows.length === BATCH_EVENTS && rows.at(-1)!.at >= since ? rows.at(-1)!.event_seq : 0;
  }
  return [...found].sort((a, b) => b - a);
}
