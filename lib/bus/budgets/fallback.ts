import { workspaceOf } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { addAgent, isRegistered, resolveAmong } from "../agents/addresses.ts";
import { journal } from "../journal.ts";
import { waitingState } from "../tasks/dependencies.ts";
import { reviewConflict } from "../tasks/reviews.ts";
import { changeTask, queueOf, type TaskRow } from "../tasks/rows.ts";
import { membersOf, spentAccount, spentAccounts, termsOf } from "./accounts.ts";

/** Whether a spent agent's fallback can take its waiting tasks. */
export type Fallback =
  | { state: "none" }
  | { state: "ready" | "unknown" | "spent" | "cycle"; name: string };

/**
 * Moves the waiting tasks of every agent at its cap to its fallback. Runs at the end of each write. Returns
 * false if there is no such agent, so that nothing can have moved.
 */
export async function applyFallbacks(tx: Tx): Promise<boolean> {
  const spent = await spentAccounts(tx);
  for (const account of spent) {
    for (const agent of await membersOf(tx, account)) {
      const queue = await queueOf(tx, agent);
      if (queue.queued + queue.blocked === 0) continue;
      const fallback = await findFallback(tx, agent);
      if (fallback.state === "ready") await moveWaitingTasks(tx, agent, fallback.name);
    }
  }
  return spent.length > 0;
}

/** A task goes one step, and only to an agent with budget left, so it never circles. */
export async function findFallback(tx: Tx, agent: string): Promise<Fallback> {
  const { fallback } = await termsOf(tx, agent);
  if (!fallback) return { state: "none" };
  const name = await resolveFallback(tx, agent, fallback);
  if (!name) return { state: "unknown", name: fallback };
  if (!await spentAccount(tx, name)) return { state: "ready", name };
  return { state: await leadsBack(tx, agent) ? "cycle" : "spent", name };
}

async function moveWaitingTasks(tx: Tx, from: string, to: string): Promise<void> {
  const waiting = [
    ...await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'queued' AND agent = ?", from),
    ...await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'blocked' AND agent = ?", from),
  ];
  for (const task of waiting.sort((a, b) => a.seq - b.seq)) {
    if (await reviewConflict(tx, task, to)) continue;
    if (!await isRegistered(tx, to)) await addAgent(tx, to, null);
    const moved = await changeTask(tx, task, { agent: to, state: await waitingState(tx, task, to) });
    await journal(tx, "handover", moved, { from });
  }
}

/** Resolved as the spent agent would address it. The caller's roster has no say: any write can cause a move. */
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
