import { iso } from "../base/time.ts";
import type { Tx } from "../store/store.ts";
import type { TaskRow } from "./tasks/rows.ts";

export type EventName =
  | "register"
  | "push"
  | "unblock"
  | "replace"
  | "claim"
  | "extend"
  | "expire"
  | "dead"
  | "publish"
  | "cancel"
  | "requeue"
  | "handover"
  | "notify"
  | "broadcast"
  | "announce"
  | "wake"
  | "budget"
  | "pause"
  | "resume"
  | "stop"
  | "bind"
  | "pair"
  | "revoke"
  | "prune";

export interface EventRow {
  seq: number;
  at: number;
  event: EventName;
  task_id: string | null;
  /** What the index holds: numbers are added at its end, while ids would scatter. Null once the task is pruned. */
  task_seq: number | null;
  /** Whose queue, mailbox or run changed. It decides which waits are woken. */
  agent: string | null;
  detail: string;
}

export async function journal(
  tx: Tx,
  event: EventName,
  about: { agent: string | null } | Pick<TaskRow, "agent" | "id" | "seq">,
  detail = "",
): Promise<void> {
  const task = "id" in about ? about : undefined;
  await tx.run(
    "INSERT INTO events (at, event, task_id, task_seq, agent, detail) VALUES (?, ?, ?, ?, ?, ?)",
    tx.now,
    event,
    task?.id ?? null,
    task?.seq ?? null,
    about.agent,
    detail,
  );
  tx.ring();
}

export async function lastEventSeq(tx: Tx): Promise<number> {
  return (await tx.get<{ seq: number | null }>("SELECT MAX(seq) AS seq FROM events"))?.seq ?? 0;
}

export function presentEvent({ seq, at, event, task_id, agent, detail }: EventRow) {
  return { seq, at: iso(at), event, task_id, agent, detail };
}
