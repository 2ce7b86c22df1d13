// Which waiting tasks to offer to a fallback. A task that the fallback may not take stays in its queue, and every
// write would look at it again. So a queue remembers how far into the journal it was scanned, and afterwards only
// the tasks that later events concern are looked at.
import type { Tx } from "../../store/store.ts";
import { type EventName, lastEventSeq } from "../journal.ts";
import type { TaskRow } from "./rows.ts";

/** With more events than this to catch up on, the whole queue is scanned. */
const MOST_EVENTS = 1000;
/** These change a task's queue or author, or settle it, which may free its reviews and the work that it reviews. */
const FREES_OTHERS: EventName[] = ["requeue", "handover", "publish", "cancel"];

/** Oldest first. The caller must offer every one of them to `fallback` in this transaction. */
export async function handoverCandidates(tx: Tx, queue: string, fallback: string): Promise<TaskRow[]> {
  const end = await lastEventSeq(tx);
  const scan = await tx.get<{ event_seq: number }>(
    "SELECT event_seq FROM fallback_scans WHERE agent = ? AND fallback = ?",
    queue,
    fallback,
  );
  if (scan?.event_seq === end) return [];
  const isRecent = scan && end - scan.event_seq <= MOST_EVENTS;
  const tasks = (isRecent && await concernedSince(tx, scan.event_seq)) || await allWaiting(tx, queue);
  await tx.run(
    `INSERT INTO fallback_scans (agent, fallback, event_seq) VALUES (?, ?, ?)
     ON CONFLICT (agent) DO UPDATE SET fallback = excluded.fallback, event_seq = excluded.event_seq`,
    queue,
    fallback,
    end,
  );
  return tasks.filter(({ agent, state }) => agent === queue && (state === "queued" || state === "blocked"))
    .sort((a, b) => a.seq - b.seq);
}

async function allWaiting(tx: Tx, queue: string): Promise<TaskRow[]> {
  return [
    ...await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'queued' AND agent = ?", queue),
    ...await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'blocked' AND agent = ?", queue),
  ];
}

/** Undefined if the journal has been pruned since, and so may lack some of the events. */
async function concernedSince(tx: Tx, seq: number): Promise<TaskRow[] | undefined> {
  const events = await tx.all<{ event: EventName; task_seq: number | null }>(
    "SELECT event, task_seq FROM events WHERE seq > ?",
    seq,
  );
  if (events.some(({ event }) => event === "prune")) return undefined;
  const concerned = new Set<number>();
  for (const { event, task_seq } of events) {
    if (task_seq === null) continue;
    concerned.add(task_seq);
    if (!FREES_OTHERS.includes(event)) continue;
    const others = await tx.all<{ seq: number }>(
      `SELECT task_seq AS seq FROM dependencies WHERE needs_seq = ? AND is_review = 1
       UNION ALL SELECT needs_seq FROM dependencies WHERE task_seq = ? AND is_review = 1`,
      task_seq,
      task_seq,
    );
    for (const other of others) concerned.add(other.seq);
  }
  const tasks = [];
  for (const seq of concerned) tasks.push(...await tx.all<TaskRow>("SELECT * FROM tasks WHERE seq = ?", seq));
  return tasks;
}
