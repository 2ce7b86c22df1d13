import { harnessOf } from "../../base/names.ts";
import { HOUR, NEVER } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import type { AgentRow } from "../agents/addresses.ts";
import { presenceOf } from "../agents/presence.ts";
import { spentAccount, spentCap, toUsd } from "../budgets/accounts.ts";
import { reservedCap } from "../budgets/spending.ts";
import { type Caller, type LaunchRules, rosterEntry } from "../caller.ts";
import { leaseCount, queueOf, readyCount } from "../tasks/rows.ts";
import type { LaunchFacts } from "./launch-decision.ts";
import { limitOn, presentLimit } from "./limits.ts";
import { isBusPaused } from "./pause.ts";
import { openRunsOf, type RunRow } from "./rows.ts";

/** The agent's own launch block, else its harness's. A broken entry inherits nothing: it may have had its own. */
export function launchRulesOf(caller: Caller, agent: string): { rules?: LaunchRules; problem?: string } {
  const own = rosterEntry(caller, agent);
  const entry = own?.launch || own?.problem ? own : rosterEntry(caller, harnessOf(agent));
  return { rules: entry?.launch, problem: entry?.problem };
}

export interface Asker {
  host?: string;
  manual: boolean;
}

/** For an ordinary launch, in which the agent reads its messages and claims for itself. */
export async function launchFactsOf(
  tx: Tx,
  agent: AgentRow,
  rules: LaunchRules,
  asker: Asker,
): Promise<LaunchFacts> {
  const queue = await queueOf(tx, agent.name);
  const open = await openRunsOf(tx, agent.name);
  // A person's wake does not wait for a delay, as it does not for a back-off.
  const queuedTasks = await readyCount(tx, queue) || (asker.manual ? queue.queued : 0);
  const message = await oldestWakingMessage(tx, agent, rules);
  const facts: LaunchFacts = {
    ...unhindered(tx, agent, rules, asker),
    openRun: (open.find((run) => run.task_id === null) ?? runInLastSlot(open, rules))?.id,
    // Each of its open runs holds the lease on the task that it was begun for.
    holdsLease: await leaseCount(tx, queue) > open.length,
    queuedTasks,
    wakingMessage: message && (message.broadcast_id === null ? "notification" : "broadcast"),
    signalSince: Math.min(queuedTasks > 0 ? queue.waiting_since : NEVER, message?.at ?? NEVER),
    backoffUntil: agent.backoff_until,
  };
  // The rest matters only when something waits, which for most agents, most of the time, it does not.
  if (queuedTasks === 0 && !message) return facts;
  return {
    ...facts,
    ...await holdsOn(tx, agent),
    alive: open.length === 0 && (await presenceOf(tx, agent)).status === "alive",
    breakerUntil: await breakerUntil(tx, agent.name, rules.maxWakesPerHour),
  };
}

/**
 * For a run that is begun for one task. The task's attempts bound such runs, and no open session could take
 * the task instead, so the back-off, the loop breaker, the grace and other leases do not hold them.
 */
export async function taskLaunchFactsOf(
  tx: Tx,
  agent: AgentRow,
  rules: LaunchRules,
  asker: Asker,
): Promise<LaunchFacts> {
  const openRun = runInLastSlot(await openRunsOf(tx, agent.name), rules)?.id;
  return { ...unhindered(tx, agent, rules, asker), ...await holdsOn(tx, agent), openRun, queuedTasks: 1 };
}

function unhindered(tx: Tx, agent: AgentRow, rules: LaunchRules, { host, manual }: Asker): LaunchFacts {
  return {
    ...{ agent: agent.name, now: tx.now, rules, host, manual, fruitlessRuns: agent.fruitless_runs },
    ...{
      holdsLease: false,
      queuedTasks: 0,
      signalSince: NEVER,
      alive: false,
      paused: false,
      backoffUntil: 0,
    },
  };
}

/** What holds every kind of run. */
async function holdsOn(
  tx: Tx,
  agent: AgentRow,
): Promise<Pick<LaunchFacts, "paused" | "spent" | "limit" | "reservedCapUsd">> {
  const [spent, limit] = [await spentAccount(tx, agent.name), await limitOn(tx, agent.name)];
  const reserved = await reservedCap(tx, agent.name);
  return {
    paused: await isBusPaused(tx) ? "bus" : agent.paused === 1 && "agent",
    spent: spent && { cap: spentCap(spent), until: spent.spent_until! },
    limit: limit && { limit: presentLimit(limit), until: limit.held_until! },
    reservedCapUsd: reserved && toUsd(reserved.cap_micro),
  };
}

function runInLastSlot(open: RunRow[], { maxParallel = 1 }: LaunchRules): RunRow | undefined {
  return open[maxParallel - 1];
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

/** A run that its vendor refused does not count: its hold already spaces such runs out. */
async function breakerUntil(tx: Tx, agent: string, limit: number): Promise<number | undefined> {
  if (limit === 0) return NEVER;
  const oldestThatCounts = await tx.get<{ started_at: number }>(
    `SELECT started_at FROM runs WHERE agent = ? AND started_at > ? AND task_id IS NULL
       AND (settled > 0 OR COALESCE(outcome, '') NOT IN ('limited', 'signed_out'))
     ORDER BY started_at DESC LIMIT 1 OFFSET ?`,
    agent,
    tx.now - HOUR,
    limit - 1,
  );
  return oldestThatCounts && oldestThatCounts.started_at + HOUR;
}
