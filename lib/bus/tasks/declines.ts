// Who has declined a task of a shared queue.
import { harnessOf, isSharedQueue } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { allAgents } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";
import { isOffered, offerTo } from "./offers.ts";
import type { TaskRow } from "./rows.ts";

/** Set for a task that no listener and no launch will take. `others` could, if they came. */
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

/** Returns whether there were any. */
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

export async function strandedBy(
  tx: Tx,
  caller: Caller,
  task: TaskRow,
  isLaunched: boolean,
): Promise<Declined | undefined> {
  const rows = await tx.all<{ agent: string }>(
    "SELECT agent FROM declines WHERE task_seq = ? ORDER BY at, agent",
    task.seq,
  );
  const by = rows.map(({ agent }) => agent);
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
