// The journal is the `events` table: one row for each change, written in the transaction that makes the change.
import { iso } from "../base/time.ts";
import type { Param, Tx } from "../store/store.ts";
import type {
  LaunchReason,
  LaunchSignal,
  Loosening,
  ReturnCause,
  RunOutcome,
  RunTally,
  SpentCap,
  StopCause,
  VendorLimit,
} from "./causes.ts";
import type { TaskRow, TaskStatus } from "./tasks/rows.ts";

type Nothing = Record<never, never>;

/** What each kind of event records. Plans add their own kinds. */
export interface EventData {
  register: { updated?: true };
  push: { sender?: string; replaces?: string };
  /** `done` is the last task that it waited for. Without one, its delay has ended. */
  unblock: { done?: string };
  replace: { needs: string; instead_of: string } | { replaced_by: string };
  claim: { attempt: number; run?: string };
  extend: { attempt: number; until: string };
  expire: ReturnCause & { attempt: number; uncounted?: true; not_before?: string };
  decline: { by: string; reason: string };
  rename: { was: string };
  dead: { attempts: number };
  /** `attempt` is null for a forced result. */
  publish: { status: "done" | "failed"; attempt: number | null };
  cancel: { was: TaskStatus; replaced_by?: string };
  requeue: { was: TaskStatus; from?: string };
  /** Without `limit`, the budget of `from` is spent. */
  handover: { from: string; limit?: VendorLimit["kind"] };
  notify: { message: number; author: string };
  broadcast: { broadcast_id: number; recipients: number };
  announce: { announcement: number };
  /** How many are unread now. */
  unread: { messages: number };
  wake:
    | { phase: "start"; run: string; host: string; signal: LaunchSignal }
    | { phase: "end"; run: string; outcome: RunOutcome; tally: RunTally }
    | { phase: "refused"; reason: LaunchReason };
  budget:
    | { change: "terms"; cap_usd: number | null; period: string; fallback: string | null }
    | { change: "edit_waits" | "accepted"; edits: Loosening[] }
    | { change: "reset"; spent_usd: number | null }
    | { change: "spent"; cap: SpentCap }
    | { change: "renewed" };
  limit: { change: "held"; limit: VendorLimit } | { change: "over" };
  pause: Nothing;
  resume: Nothing;
  stop: StopCause & { run: string };
  bind: { machine: string };
  pair: { machine: string; role: string };
  revoke: { machine: string };
  import: Record<"agents" | "tasks" | "messages", number>;
  prune: Record<"tasks" | "messages" | "runs" | "events", number>;
}

export type EventName = keyof EventData;

export type JournalEvent =
  & {
    seq: number;
    at: string;
    task_id: string | null;
    /** Whose queue, mailbox or run changed. It decides which waits are woken. */
    agent: string | null;
    /** The sentence that format 1 stored in place of data. Empty for later events. */
    detail: string;
  }
  & { [Name in EventName]: { event: Name; data: EventData[Name] | null } }[EventName];

export async function journal<Name extends EventName>(
  tx: Tx,
  event: Name,
  about: { agent: string | null } | Pick<TaskRow, "agent" | "id" | "seq">,
  data: EventData[Name],
): Promise<void> {
  const task = "id" in about ? about : undefined;
  // The index is on the task's number, since new numbers go at its end while new ids would scatter over it.
  await tx.run(
    "INSERT INTO events (at, event, task_id, task_seq, agent, detail, data) VALUES (?, ?, ?, ?, ?, '', ?)",
    tx.now,
    event,
    task?.id ?? null,
    task?.seq ?? null,
    about.agent,
    JSON.stringify(data),
  );
  tx.ring();
}

/** `clauses` is the rest of the query, from its WHERE or ORDER BY on. */
export async function readEvents(tx: Tx, clauses: string, ...params: Param[]): Promise<JournalEvent[]> {
  const rows = await tx.all<Omit<JournalEvent, "at" | "data"> & { at: number; data: string | null }>(
    `SELECT seq, at, event, task_id, agent, detail, data FROM events ${clauses}`,
    ...params,
  );
  const events = rows.map((row) => ({ ...row, at: iso(row.at), data: JSON.parse(row.data ?? "null") }));
  return events as JournalEvent[];
}

export async function lastEventSeq(tx: Tx): Promise<number> {
  return (await tx.get<{ seq: number | null }>("SELECT MAX(seq) AS seq FROM events"))?.seq ?? 0;
}
