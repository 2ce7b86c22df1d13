// Which queued tasks are offered to whom. A personal queue offers all of them to its agent. A shared queue offers each
// to every agent that has not declined it, would not review its own work by it, and accepts its sender.
import { isSharedQueue } from "../../base/names.ts";
import { NEVER } from "../../base/time.ts";
import type { Param, Tx } from "../../store/store.ts";
import { identityOf } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";
import { accepts, readPolicy, type Sender } from "../machines/senders.ts";
import type { TaskRow } from "./rows.ts";

/** The rest of a query from FROM on, in which the tasks are `t`, and its parameters. */
export interface TaskOffer {
  from: string;
  params: Param[];
}

export interface Taker {
  name: string;
  /** False if it claims under the queue's name, so that the queue's own declines count as well. */
  isNamed: boolean;
}

export async function takerOf(tx: Tx, caller: Caller, queue: string, by: string | undefined): Promise<Taker> {
  const name = isSharedQueue(queue) ? by ?? await identityOf(tx, caller) : undefined;
  return { name: name ?? queue, isNamed: by !== undefined };
}

/** Only a claim inside a run heeds delays. */
export function allQueued(queue: string, inRun: boolean): TaskOffer {
  const undelayed = inRun ? "AND +t.not_before IS NULL" : "";
  return { from: `FROM tasks t WHERE t.state = 'queued' AND t.agent = ? ${undelayed}`, params: [queue] };
}

export async function offerTo(
  tx: Tx,
  queue: string,
  { name, isNamed }: Taker,
  inRun: boolean,
): Promise<TaskOffer> {
  const queued = allQueued(queue, inRun);
  if (!isSharedQueue(queue)) return queued;
  const refused = await refusedSenders(tx, queue, name);
  return {
    from: `${queued.from}
      AND NOT EXISTS (SELECT 1 FROM declines WHERE task_seq = t.seq AND agent IN (?, ?))
      AND NOT EXISTS (SELECT 1 FROM dependencies d CROSS JOIN tasks w CROSS JOIN results r
        WHERE d.task_seq = t.seq AND d.is_review = 1 AND w.seq = d.needs_seq AND r.seq = w.result_seq AND r.author = ?)
      AND NOT EXISTS (SELECT 1 FROM dependencies d CROSS JOIN tasks c
        WHERE d.needs_seq = t.seq AND d.is_review = 1 AND c.seq = d.task_seq AND c.state || '' = 'blocked'
          AND c.agent || '' = ? AND c.agent <> t.agent)
      ${"AND COALESCE(t.sender, '') || ' ' || COALESCE(t.sender_machine, '') <> ? ".repeat(refused.length)}`,
    params: [queue, name, isNamed ? name : queue, name, name, ...refused],
  };
}

export function firstOffered(tx: Tx, { from, params }: TaskOffer, limit: number): Promise<TaskRow[]> {
  return tx.all<TaskRow>(`SELECT t.* ${from} ORDER BY t.priority DESC, t.seq LIMIT ?`, ...params, limit);
}

export async function countOffered(tx: Tx, { from, params }: TaskOffer): Promise<number> {
  return (await tx.get<{ count: number }>(`SELECT COUNT(*) AS count ${from}`, ...params))!.count;
}

export async function isOffered(tx: Tx, { from, params }: TaskOffer, task: TaskRow): Promise<boolean> {
  return !!await tx.get(`SELECT 1 ${from} AND t.seq = ?`, ...params, task.seq);
}

/** When the oldest was pushed. It reads one task of each priority, since the queue's index is by priority. */
export async function oldestOffered(tx: Tx, { from, params }: TaskOffer): Promise<number | null> {
  let oldest: number | null = null;
  for (let below = NEVER;;) {
    const first = await tx.get<{ priority: number; created_at: number }>(
      `SELECT t.priority, t.created_at ${from} AND t.priority < ? ORDER BY t.priority DESC, t.seq LIMIT 1`,
      ...params,
      below,
    );
    if (!first) return oldest;
    [below, oldest] = [first.priority, Math.min(oldest ?? NEVER, first.created_at)];
  }
}

async function refusedSenders(tx: Tx, queue: string, taker: string): Promise<string[]> {
  const policy = taker === queue ? {} : await readPolicy(tx);
  if (Object.keys(policy).length === 0) return [];
  const senders = await tx.all<Sender>(
    "SELECT DISTINCT sender, sender_machine FROM tasks WHERE state = 'queued' AND agent = ?",
    queue,
  );
  return senders.filter((sender) => !accepts(policy, taker, sender))
    .map(({ sender, sender_machine }) => `${sender ?? ""} ${sender_machine}`);
}
