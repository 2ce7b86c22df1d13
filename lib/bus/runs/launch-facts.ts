// Reads from the bus what `decideLaunch` needs to know about an agent.
import { BUS_NAME, isSharedQueue, sameHost, workspaceOf } from "../../base/names.ts";
import { HOUR, NEVER, toMs } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import type { AgentRow } from "../agents/addresses.ts";
import { isListening } from "../agents/presence.ts";
import { spentAccount, spentCap, toUsd } from "../budgets/accounts.ts";
import { entryOf, type LaunchLimits } from "../budgets/guards.ts";
import { launchWaits, reviewRoster, type StoredRoster } from "../budgets/rosters.ts";
import { reservedCap } from "../budgets/spending.ts";
import { type Caller, type LaunchRules, placeOf, type RosterRules } from "../caller.ts";
import { countOffered, offerTo, oldestOffered } from "../tasks/offers.ts";
import { leaseCount, queueOf, readyCount } from "../tasks/rows.ts";
import { backoffEnd } from "./backoff.ts";
import type { LaunchFacts } from "./launch-decision.ts";
import { limitOn, presentLimit } from "./limits.ts";
import { isBusPaused } from "./pause.ts";
import { allOpenRuns, CLOCK_SLACK, openRunsOf, type RunRow } from "./rows.ts";

/** Who asks for a launch: from which host, and whether it is a person. */
export interface Asker {
  host?: string;
  manual: boolean;
}

/** The facts for an ordinary run, in which the agent reads its messages and claims for itself. */
export async function launchFactsOf(
  tx: Tx,
  agent: AgentRow,
  rules: RosterRules,
  asker: Asker,
): Promise<LaunchFacts> {
  const queue = await queueOf(tx, agent.name);
  const open = await openRunsOf(tx, agent.name);
  const offer = (inRun: boolean) => offerTo(tx, agent.name, { name: agent.name, isNamed: false }, inRun);
  // A person's wake does not wait for a delay, as it does not for a back-off.
  const queuedTasks = queue.queued > 0 && isSharedQueue(agent.name)
    ? await countOffered(tx, await offer(!asker.manual))
    : await readyCount(tx, queue) || (asker.manual ? queue.queued : 0);
  const oldest = queuedTasks > 0 && rules.afterSeconds ? await oldestOffered(tx, await offer(false)) : null;
  const message = await oldestWakingMessage(tx, agent, rules);
  const facts: LaunchFacts = {
    ...defaultFacts(tx, agent, rules, asker),
    openRun: (open.find((run) => run.task_id === null) ?? runInLastSlot(open, rules))?.id,
    // Each of its open runs holds the lease on the task that it was begun for.
    holdsLease: await leaseCount(tx, queue) > open.length,
    queuedTasks,
    tasksDueAt: oldest === null ? undefined : oldest + toMs(rules.afterSeconds!),
    wakingMessage: message && (message.broadcast_id === null ? "notification" : "broadcast"),
    signalSince: Math.min(queuedTasks > 0 ? queue.waiting_since : NEVER, message?.at ?? NEVER),
    backoffUntil: backoffEnd(agent, tx.now),
    otherRoster: await otherRosterOf(tx, agent, rules),
  };
  // The rest matters only when something waits, which for most agents, most of the time, it does not.
  if (queuedTasks === 0 && !message) return facts;
  return {
    ...facts,
    ...await holdsOn(tx, agent, rules, asker),
    alive: open.length === 0 && (agent.alive_until > tx.now || await isListening(tx, agent.name)),
    breaker: await breakerOn(tx, agent, rules),
  };
}

/**
 * The facts for a run that is begun for one task. The back-off, the loop breaker, the grace period and other leases
 * are left out: the task's attempts already limit such runs, and no open session could take the task.
 */
export async function taskLaunchFactsOf(
  tx: Tx,
  agent: AgentRow,
  rules: RosterRules,
  asker: Asker,
): Promise<LaunchFacts> {
  const openRun = runInLastSlot(await openRunsOf(tx, agent.name), rules)?.id;
  return {
    ...defaultFacts(tx, agent, rules, asker),
    ...await holdsOn(tx, agent, rules, asker),
    openRun,
    queuedTasks: 1,
    otherRoster: await otherRosterOf(tx, agent, rules),
  };
}

/** The facts for an agent with nothing waiting, and nothing in its way. */
function defaultFacts(tx: Tx, agent: AgentRow, rules: LaunchRules, { host, manual }: Asker): LaunchFacts {
  return {
    agent: agent.name,
    now: tx.now,
    rules,
    host,
    manual,
    fruitlessRuns: agent.fruitless_runs,
    holdsLease: false,
    queuedTasks: 0,
    signalSince: NEVER,
    alive: false,
    paused: false,
    backoffUntil: 0,
  };
}

/** What can prevent any kind of run: a pause, an edit that waits, a full machine, a cap or a vendor's limit. */
async function holdsOn(
  tx: Tx,
  agent: AgentRow,
  { caller }: RosterRules,
  { host }: Asker,
): Promise<Partial<LaunchFacts>> {
  const roster = caller && await reviewRoster(tx, caller);
  const [spent, limit] = [await spentAccount(tx, agent.name), await limitOn(tx, agent.name)];
  const reserved = await reservedCap(tx, agent.name);
  return {
    paused: await isBusPaused(tx) ? "bus" : agent.paused > 0 && "agent",
    editWaits: roster && launchWaits(roster, agent.name),
    fullAt: roster && host !== undefined && await roomOn(tx, caller, host) === 0
      ? roster.terms.maxRuns
      : undefined,
    spent: spent && { cap: spentCap(spent), until: spent.spent_until! },
    limit: limit && { limit: presentLimit(limit), until: limit.held_until! },
    reservedCapUsd: reserved && toUsd(reserved.cap_micro),
  };
}

async function otherRosterOf(tx: Tx, agent: AgentRow, { caller }: RosterRules): Promise<string | undefined> {
  if (!caller || agent.owner === null || agent.owner === caller.rosterOwner) return undefined;
  return belongsElsewhere(agent, await reviewRoster(tx, caller), caller.workspace) ? agent.owner : undefined;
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

/** How many more runs the host may begin. The steps that iab takes itself do not count. */
export async function roomOn(tx: Tx, caller: Caller, host: string): Promise<number> {
  const open = (await allOpenRuns(tx)).filter((run) => run.agent !== BUS_NAME && sameHost(run.host, host));
  return Math.max((await reviewRoster(tx, caller)).terms.maxRuns - open.length, 0);
}

/** The agent's limits that are in force, which an edit that waits for the operator has not changed. */
export async function limitsOf(tx: Tx, caller: Caller, agent: string): Promise<LaunchLimits | undefined> {
  return entryOf((await reviewRoster(tx, caller)).terms, agent)?.limits;
}

/**
 * Whether the instance is another project's, which this roster's entry for its harness must not launch. A roster
 * has a claim to an instance that it lists, that is of its workspace, or that a hub has moved to its machine.
 */
export function belongsElsewhere(
  agent: AgentRow,
  { owner, terms }: StoredRoster,
  workspace = terms.workspace,
): boolean {
  if (agent.owner === null || agent.owner === owner) return false;
  const [here, there] = [placeOf(owner).machine, placeOf(agent.owner).machine];
  const wasMoved = here !== there && agent.machine !== null && sameHost(agent.machine, here);
  return !wasMoved && workspaceOf(agent.name) !== workspace &&
    entryOf(terms, agent.name)?.name !== agent.name;
}

/**
 * The loop breaker, `max_wakes_per_hour`, if it stops this agent. Its runs also count against the agent that
 * registered it.
 */
async function breakerOn(
  tx: Tx,
  agent: AgentRow,
  { caller, ...rules }: RosterRules,
): Promise<LaunchFacts["breaker"]> {
  const limitOf = async (name: string) =>
    (caller && await limitsOf(tx, caller, name) || rules).maxWakesPerHour;
  for (const maker of agent.maker === null ? [undefined] : [agent.maker, undefined]) {
    const limit = await limitOf(maker ?? agent.name);
    const until = await breakerUntil(tx, maker ?? agent.name, limit);
    if (until !== undefined) return { limit, until, ...maker && { maker } };
  }
  return undefined;
}

/** When the agent will be under its hourly limit again. Runs that a vendor refused do not count. */
async function breakerUntil(tx: Tx, agent: string, limit: number): Promise<number | undefined> {
  if (limit === 0) return NEVER;
  const oldestThatCounts = await tx.get<{ started_at: number }>(
    `SELECT started_at FROM runs WHERE agent IN (SELECT name FROM agents WHERE name = ? OR maker = ?)
       AND started_at > ? AND started_at <= ? AND task_id IS NULL
       AND (settled > 0 OR COALESCE(outcome, '') NOT IN ('limited', 'signed_out', 'unreachable'))
     ORDER BY started_at DESC LIMIT 1 OFFSET ?`,
    agent,
    agent,
    tx.now - HOUR,
    tx.now + CLOCK_SLACK,
    limit - 1,
  );
  return oldestThatCounts && oldestThatCounts.started_at + HOUR;
}
