import { workspaceOf } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { addAgent, isRegistered, resolveName } from "../agents/addresses.ts";
import { journal } from "../journal.ts";
import { waitingState } from "../tasks/dependencies.ts";
import { reviewConflict } from "../tasks/reviews.ts";
import { changeTask, headOfQueue, queueOf, type TaskRow } from "../tasks/rows.ts";
import { membersOf, spentAccount, spentAccounts, termsOf } from "./accounts.ts";

/** Where a spent agent's waiting tasks go, or why they stay. */
export type Fallback = { to: string; obstacle?: undefined } | { to?: undefined; obstacle: string };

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
      const { to } = await findFallback(tx, agent);
      if (to) await moveWaitingTasks(tx, agent, to);
    }
  }
  return spent.length > 0;
}

/** A task goes one step, and only to an agent with budget left, so it never circles. */
export async function findFallback(tx: Tx, agent: string): Promise<Fallback> {
  const { fallback } = await termsOf(tx, agent);
  if (!fallback) return { obstacle: "it has no fallback" };
  const to = await resolveFallback(tx, agent, fallback);
  if (!to) return { obstacle: `its fallback ${fallback} names no single agent` };
  if (!await spentAccount(tx, to)) return { to };
  const isCycle = await leadsBack(tx, agent);
  return { obstacle: `its fallback ${to} is spent too${isCycle ? ", and the fallbacks form a cycle" : ""}` };
}

async function moveWaitingTasks(tx: Tx, from: string, to: string): Promise<void> {
  const waiting = [
    ...await headOfQueue(tx, from, Number.MAX_SAFE_INTEGER),
    ...await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'blocked' AND agent = ?", from),
  ];
  for (const task of waiting.sort((a, b) => a.seq - b.seq)) {
    if (await reviewConflict(tx, task, to)) continue;
    if (!await isRegistered(tx, to)) await addAgent(tx, { program: "iab", role: "member", roster: [] }, to);
    const moved = await changeTask(tx, task, { agent: to, state: await waitingState(tx, task, to) });
    await journal(tx, "handover", moved, `from ${from}, whose budget is spent`);
  }
}

/** Resolved as the spent agent would address it, among the roster entries that the bus has copied. */
async function resolveFallback(tx: Tx, agent: string, fallback: string): Promise<string | undefined> {
  const roster = await tx.all<{ name: string }>("SELECT name FROM roster_terms");
  return resolveName(tx, { workspace: workspaceOf(agent), roster }, fallback);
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
