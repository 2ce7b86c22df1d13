import { iso } from "../base/time.ts";
import type { Tx } from "../store/store.ts";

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
  /** Whose queue, mailbox or run changed. It decides which waits are woken. */
  agent: string | null;
  detail: string;
}

export async function journal(
  tx: Tx,
  event: EventName,
  about: { agent: string | null; id?: string },
  detail = "",
): Promise<void> {
  await tx.run(
    "INSERT INTO events (at, event, task_id, agent, detail) VALUES (?, ?, ?, ?, ?)",
    tx.now,
    event,
    about.id ?? null,
    about.agent,
    detail,
  );
  tx.ring();
}

export async function lastEventSeq(tx: Tx): Promise<number> {
  return (await tx.get<{ seq: number | null }>("SELECT MAX(seq) AS seq FROM events"))?.seq ?? 0;
}

export function presentEvent(row: EventRow) {
  return { ...row, at: iso(row.at) };
}
