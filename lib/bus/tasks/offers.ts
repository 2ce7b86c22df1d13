// Which queued tasks an agent may take. It may take any from its own queue. From a shared queue it may take a task
// unless it has declined it, would review its own work by it, or does not accept its sender.
import { harnessOf, isSharedQueue } from "../../base/names.ts";
import { NEVER } from "../../base/time.ts";
import type { Param, Tx } from "../../store/store.ts";
import { allAgents, identityOf } from "../agents/addresses.ts";
import { type Caller, launchRulesOf } from "../caller.ts";
import { accepts, readPolicy, type Sender } from "../machines/senders.ts";
import type { TaskRow } from "./rows.ts";

/** The rest of a query from FROM on, in which the tasks are `t`, and its parameters. */
export interface TaskOffer {
  from: string;
  params: Param[];
}

/** The agent that would take a task from a queue. */
export interface Taker {
  name: string;
  /** False if it claims under the queue's name, so that the queue's own declines count as well. */
  isNamed: boolean;
}

export async function takerOf(tx: Tx, caller: Caller, queue: string, by: string | undefined): Promise<Taker> {
  const name = isSharedQueue(queue) ? by ?? await identityOf(tx, caller) : undefined;
  return { name: name ?? queue, isNamed: by !== undefined };
}

export async function offerTo(
  tx: Tx,
  queue: string,
  { name, isNamed }: Taker,
  inRun: boolean,
): Promise<TaskOffer> {
  // A task that is delayed after a failure is hidden from runs, but a person may still claim it.
  const undelayed = inRun ? "AND +t.not_before IS NULL" : "";
  const queued = `FROM tasks t WHERE t.state = 'queued' AND t.agent = ? ${undelayed}`;
  if (!isSharedQueue(queue)) return { from: queued, params: [queue] };
  const refused = await refusedSenders(tx, queue, name);
  return {
    // `+column` and `column || ''` keep the planner off that column's index, which would visit many more rows.
    from: `${queued}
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

export function firstOffered(tx: Tx, { from, params }: TaskOffer): Promise<TaskRow | undefined> {
  return tx.get<TaskRow>(`SELECT t.* ${from} ORDER BY t.priority DESC, t.seq LIMIT 1`, ...params);
}

export async function countOffered(tx: Tx, { from, params }: TaskOffer): Promise<number> {
  return (await tx.get<{ count: number }>(`SELECT COUNT(*) AS count ${from}`, ...params))!.count;
}

export async function isOffered(tx: Tx, { from, params }: TaskOffer, task: TaskRow): Promise<boolean> {
  return !!await tx.get(`SELECT 1 ${from} AND t.seq = ?`, ...params, task.seq);
}

/** When the oldest offered task was pushed. It reads one task of each priority, since the index is by priority. */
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

/** Who has declined a task, and which other agents could still take it. */
export interface Declined {
  by: string[];
  others: string[];
}

export async function recordDecline(tx: Tx, task: TaskRow, agent: string, reason: string): Promise<void> {
  await tx.run(
    "INSERT INTO declines (task_seq, agent, at, reason) VALUES (?, ?, ?, ?) ON CONFLICT (task_seq, agent) DO NOTHING",
    task.seq,
    agent,
    tx.now,
    reason,
  );
}

/** Offers the task again to all who declined it. Returns whether anyone had. */
export async function forgetDeclines(tx: Tx, task: TaskRow): Promise<boolean> {
  return await tx.run("DELETE FROM declines WHERE task_seq = ?", task.seq) > 0;
}

export function declinedTasks(tx: Tx, queue: string, limit: number): Promise<TaskRow[]> {
  return tx.all<TaskRow>(
    `SELECT * FROM tasks t WHERE state = 'queued' AND agent = ?
     AND EXISTS (SELECT 1 FROM declines WHERE task_seq = t.seq) ORDER BY priority DESC, seq LIMIT ?`,
    queue,
    limit,
  );
}

/** Explains a task that was declined, if no listening or launchable agent is left to take it. */
export async function strandedBy(tx: Tx, caller: Caller, task: TaskRow): Promise<Declined | undefined> {
  const rows = await tx.all<{ agent: string }>(
    "SELECT agent FROM declines WHERE task_seq = ? ORDER BY at, agent",
    task.seq,
  );
  const by = rows.map(({ agent }) => agent);
  const isLaunched = !!launchRulesOf(caller, task.agent).rules;
  if (by.length === 0 || (isLaunched && !by.includes(task.agent))) return undefined;
  const registered = (await allAgents(tx)).map(({ name }) => name);
  const listed = caller.roster.map(({ name }) => name).filter((name) =>
    !registered.some((known) => harnessOf(known) === name)
  );
  const listeners = await tx.all<{ taker: string | null }>(
    "SELECT taker FROM listeners WHERE agent = ? AND expires_at > ?",
    task.agent,
    tx.now,
  );
  const others = [];
  for (const name of new Set([...registered, ...listed])) {
    const isListening = listeners.some(({ taker }) => taker === name);
    // Its sender wanted it done by someone else.
    if (isSharedQueue(name) || by.includes(name) || (name === task.sender && !isListening)) continue;
    if (!await isOffered(tx, await offerTo(tx, task.agent, { name, isNamed: true }, false), task)) continue;
    if (isListening || listeners.some(({ taker }) => taker === null)) return undefined;
    others.push(name);
  }
  return { by, others };
}
