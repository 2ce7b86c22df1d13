import { harnessOf } from "../../base/names.ts";
import { HOUR, NEVER } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import type { AgentRow } from "../agents/addresses.ts";
import { describeSpent, spentAccount } from "../budgets/accounts.ts";
import { type Caller, type LaunchRules, rosterEntry } from "../caller.ts";
import { isBusPaused } from "./pause.ts";
import type { LaunchFacts } from "./launch-decision.ts";
import { presenceOf } from "../agents/presence.ts";
import { openRunOf } from "./rows.ts";
import { queueOf } from "../tasks/rows.ts";

/** The agent's own launch block, else its harness's. A broken entry inherits nothing: it may have had its own. */
export function launchRulesOf(caller: Caller, agent: string): { rules?: LaunchRules; problem?: string } {
  const own = rosterEntry(caller, agent);
  const entry = own?.launch || own?.problem ? own : rosterEntry(caller, harnessOf(agent));
  return { rules: entry?.launch, problem: entry?.problem };
}

export async function launchFactsOf(
  tx: Tx,
  agent: AgentRow,
  rules: LaunchRules,
  asker: { host?: string; manual: boolean },
): Promise<LaunchFacts> {
  const queue = await queueOf(tx, agent.name);
  const message = await oldestWakingMessage(tx, agent, rules);
  const facts: LaunchFacts = {
    agent: agent.name,
    now: tx.now,
    rules,
    host: asker.host,
    manual: asker.manual,
    openRun: (await openRunOf(tx, agent.name))?.id,
    holdsLease: queue.claimed > 0,
    queuedTasks: queue.queued,
    wakingMessage: message && (message.broadcast_id === null ? "notification" : "broadcast"),
    signalSince: Math.min(queue.queued > 0 ? queue.waiting_since : NEVER, message?.at ?? NEVER),
    alive: false,
    paused: false,
    fruitlessRuns: agent.fruitless_runs,
    backoffUntil: agent.backoff_until,
  };
  // The rest matters only when something waits, which for most agents, most of the time, it does not.
  if (queue.queued === 0 && !message) return facts;
  const spent = await spentAccount(tx, agent.name);
  return {
    ...facts,
    alive: (await presenceOf(tx, agent)).status === "alive",
    paused: await isBusPaused(tx) ? "bus" : agent.paused === 1 && "agent",
    spent: spent && { description: describeSpent(spent), until: spent.spent_until! },
    breakerUntil: await breakerUntil(tx, agent.name, rules.maxWakesPerHour),
  };
}

async function oldestWakingMessage(tx: Tx, agent: AgentRow, { wakeOn }: LaunchRules) {
  const [direct, broadcast] = [wakeOn.includes("notification"), wakeOn.includes("broadcast")];
  if (agent.unread === 0 || (!direct && !broadcast)) return undefined;
  const ofKind = direct && broadcast ? "" : `AND broadcast_id IS ${direct ? "NULL" : "NOT NULL"}`;
  return await tx.get<{ at: number; broadcast_id: number | null }>(
    `SELECT at, broadcast_id FROM messages WHERE recipient = ? AND seq > ? AND wake = 1 ${ofKind}
     ORDER BY seq LIMIT 1`,
    agent.name,
    Math.max(agent.read_seq, agent.launched_seq),
  );
}

async function breakerUntil(tx: Tx, agent: string, limit: number): Promise<number | undefined> {
  if (limit === 0) return NEVER;
  const oldestThatCounts = await tx.get<{ started_at: number }>(
    "SELECT started_at FROM runs WHERE agent = ? AND started_at > ? ORDER BY started_at DESC LIMIT 1 OFFSET ?",
    agent,
    tx.now - HOUR,
    limit - 1,
  );
  return oldestThatCounts && oldestThatCounts.started_at + HOUR;
}
