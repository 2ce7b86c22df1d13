// A fallback is the agent that gets another's waiting tasks when that one has reached its cap or a vendor's limit.
import { workspaceOf } from "../../base/names.ts";
import { upsert } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { addAgent, isRegistered, resolveAmong } from "../agents/addresses.ts";
import type { VendorLimit } from "../causes.ts";
import { type EventData, type EventName, journal, lastEventSeq } from "../journal.ts";
import { accepts, readPolicy } from "../machines/senders.ts";
import { activeLimits, agentsUnder, limitOn } from "../runs/limits.ts";
import { waitingState } from "../tasks/dependencies.ts";
import { reviewConflict } from "../tasks/reviews.ts";
import { changeTask, queueOf, type TaskRow, tasksNumbered } from "../tasks/rows.ts";
import { membersOf, spentAccount, spentAccounts, termsOf } from "./accounts.ts";

/** Whether the fallback of an agent that is spent or limited can take its waiting tasks. */
export type Fallback =
  | { state: "none" }
  | { state: "ready" | "unknown" | "spent" | "limited" | "cycle" | "refuses"; name: string };

/**
 * Moves the waiting tasks of every agent that is at its cap, or held by its vendor, to its fallback. Runs at the
 * end of each write.
 */
export async function applyFallbacks(tx: Tx): Promise<void> {
  const unable = new Map<string, VendorLimit["kind"] | undefined>();
  for (const account of await spentAccounts(tx)) {
    for (const agent of await membersOf(tx, account)) unable.set(agent, undefined);
  }
  for (const limit of await activeLimits(tx)) {
    for (const { name } of await agentsUnder(tx, limit)) unable.set(name, limit.kind);
  }
  for (const [from, limit] of unable) {
    const queue = await queueOf(tx, from);
    if (queue.queued + queue.blocked === 0) continue;
    const fallback = await findFallback(tx, from);
    if (fallback.state === "ready") await moveWaitingTasks(tx, { from, limit }, fallback.name);
  }
}

/** The agent's fallback, and whether it can work now. Its own fallback is not tried, so tasks never go in a circle. */
async function findFallback(tx: Tx, agent: string): Promise<Fallback> {
  const { fallback } = await termsOf(tx, agent);
  if (!fallback) return { state: "none" };
  const name = await resolveFallback(tx, agent, fallback);
  if (!name) return { state: "unknown", name: fallback };
  if (await spentAccount(tx, name)) return { state: await leadsBack(tx, agent) ? "cycle" : "spent", name };
  return { state: await limitOn(tx, name) ? "limited" : "ready", name };
}

/** As `findFallback`, for one task. */
export async function fallbackFor(tx: Tx, task: TaskRow): Promise<Fallback> {
  const fallback = await findFallback(tx, task.agent);
  const refuses = fallback.state === "ready" && !accepts(await readPolicy(tx), fallback.name, task);
  return refuses ? { ...fallback, state: "refuses" } : fallback;
}

async function moveWaitingTasks(tx: Tx, move: EventData["handover"], to: string): Promise<void> {
  const policy = await readPolicy(tx);
  for (const task of await handoverCandidates(tx, move.from, to)) {
    if (await reviewConflict(tx, task, to) || !accepts(policy, to, task)) continue;
    if (!await isRegistered(tx, to)) await addAgent(tx, to, null);
    const moved = await changeTask(tx, task, { agent: to, state: await waitingState(tx, task, to) });
    await journal(tx, "handover", moved, move);
  }
}

/**
 * Resolves a fallback's name in the workspace of `agent`. The caller's is ignored, since any write can cause
 * a move.
 */
async function resolveFallback(tx: Tx, agent: string, fallback: string): Promise<string | undefined> {
  const listed = new Set(
    (await tx.all<{ name: string }>("SELECT name FROM roster_terms")).map((row) => row.name),
  );
  return resolveAmong(
    tx,
    { workspace: workspaceOf(agent), isInRoster: (name) => listed.has(name) },
    fallback,
  );
}

async function leadsBack(tx: Tx, start: string): Promise<boolean> {
  const seen = new Set<string>();
  let agent: string | undefined = start;
  while (agent && !seen.has(agent)) {
    seen.add(agent);
    const { fallback }: { fallback?: string } = await termsOf(tx, agent);
    agent = fallback && await resolveFallback(tx, agent, fallback);
  }
  return agent === start;
}

/** With more events than this to catch up on, the whole queue is scanned. */
const MOST_EVENTS = 1000;
/** After these events on a task, its reviews and the work that it reviews may have become free to move. */
const FREES_OTHERS: EventName[] = ["requeue", "handover", "publish", "cancel"];

/**
 * The waiting tasks to offer to a fallback, oldest first. The caller must offer all of them in this transaction.
 * A task that the fallback may not take stays in its queue, and every write would look at it again. So
 * `fallback_scans` notes how far the journal was read, and only tasks with later events are returned.
 */
async function handoverCandidates(tx: Tx, queue: string, fallback: string): Promise<TaskRow[]> {
  const end = await lastEventSeq(tx);
  const scan = await tx.get<{ event_seq: number }>(
    "SELECT event_seq FROM fallback_scans WHERE agent = ? AND fallback = ?",
    queue,
    fallback,
  );
  if (scan?.event_seq === end) return [];
  const isRecent = scan && end - scan.event_seq <= MOST_EVENTS;
  const tasks = (isRecent && await concernedSince(tx, scan.event_seq)) || await allWaiting(tx, queue);
  await tx.run(...upsert("fallback_scans", "agent", { agent: queue, fallback, event_seq: end }));
  return tasks.filter(({ agent, state }) => agent === queue && (state === "queued" || state === "blocked"))
    .sort((a, b) => a.seq - b.seq);
}

async function allWaiting(tx: Tx, queue: string): Promise<TaskRow[]> {
  return [
    ...await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'queued' AND agent = ?", queue),
    ...await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'blocked' AND agent = ?", queue),
  ];
}

/** The tasks that events after `seq` concern. Undefined if the journal was pruned, and may lack some. */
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
  return tasksNumbered(tx, concerned);
}
