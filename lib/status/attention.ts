// The problems that need a person ("concerns"), each with the command that solves it.
import { isSharedQueue } from "../base/names.ts";
import { DAY, iso } from "../base/time.ts";
import type { Tx } from "../store/store.ts";
import type { AgentRow } from "../bus/agents/addresses.ts";
import { spentAccount, spentAccounts, spentCap } from "../bus/budgets/accounts.ts";
import { reviewRoster } from "../bus/budgets/rosters.ts";
import { type Caller, launchRulesOf } from "../bus/caller.ts";
import type { Action, LaunchReason, Loosening, Reason, SpentCap, VendorLimit } from "../bus/causes.ts";
import { type ListedNeed, planNeeds } from "../plans/state/attention.ts";
import { planQueue } from "../plans/state/tables.ts";
import { decideLaunch } from "../bus/runs/launch-decision.ts";
import { launchFactsOf } from "../bus/runs/launch-facts.ts";
import { agentsUnder, allLimits, FURTHEST_RESET, limitOn, presentLimit } from "../bus/runs/limits.ts";
import { allOpenRuns, dataOf } from "../bus/runs/rows.ts";
import { declinedTasks, strandedBy } from "../bus/tasks/offers.ts";
import { headOfQueue, leaseCount, queueOf, type TaskRow, type TaskStatus } from "../bus/tasks/rows.ts";
import { type StuckRun, stuckRuns } from "../bus/runs/stuck-runs.ts";
import { openingOfResult } from "./task-list.ts";
import { explainTask, type Why } from "../bus/tasks/why.ts";

const MOST_OF_A_KIND = 5;
const MOST_READ = 200;
/** An outage is long after this many tries in a row, which take at least four minutes. */
const LONG_OUTAGE_TRIES = 5;

export interface ConcernCauses {
  dead: { task_id: string; agent: string; attempts: number; error: string | null };
  /** `opening` is how the result begins. */
  failed: { task_id: string; opening: string };
  holds_others: { task_id: string; state: TaskStatus; waiting: string[] };
  self_review: { task_id: string; agent: string };
  declined: { task_id: string; by: string[] };
  /** There are more tasks in this state than are listed. */
  more: { state: string };
  breaker: { agent: string; reason: LaunchReason };
  /** `error` is that of the last run for the first of the tasks. */
  unserved: { tasks: number; why: Why; error: string | null };
  signed_out: { agent: string; limit: VendorLimit; sign_in: string | null };
  unreachable: { agent: string; limit: VendorLimit };
  silent: { agent: string; run: string; stalls_at: string };
  budget_spent: { agent: string; cap: SpentCap };
  plan: ListedNeed;
  stuck_run: { stuck: StuckRun };
  edit_waits: { edits: Loosening[] };
  /** The project's folder was renamed. Only the machine that holds the buses can tell, so its session adds this. */
  former_bus: { bus: string; folder: string };
  /** The session adds this too, since the bus never sees the roster's file. */
  broken_roster: { problem: string };
}

export type Concern = Reason<ConcernCauses> & {
  kind:
    | "dead"
    | "failed"
    | "blocked"
    | "declined"
    | "unserved"
    | "breaker"
    | "budget"
    | "signed_out"
    | "unreachable"
    | "silent"
    | "stuck"
    | "roster"
    | "renamed"
    | "needs_you";
  /** The task that it is about, if it is about one. */
  task_id: string | null;
  agent: string | null;
  since: string | null;
  action: Action;
};

export const ABOUT_NOTHING = { task_id: null, agent: null, since: null };

export async function needsAttention(tx: Tx, caller: Caller, agents: AgentRow[]): Promise<Concern[]> {
  const found = [
    ...await planConcerns(tx, caller),
    ...await waitingEdits(tx, caller),
    ...await stuckRunConcerns(tx, caller),
    ...await deadTasks(tx),
    ...await failedTasks(tx),
    ...await stuckTasks(tx),
    ...await declinedByAll(tx, caller, agents),
  ];
  for (const agent of agents) found.push(...await unservedQueue(tx, caller, agent));
  return [...found, ...await spentBudgets(tx), ...await lastingLimits(tx), ...await silentRuns(tx)];
}

function about(task: TaskRow) {
  return { task_id: task.id, agent: task.agent, since: iso(task.updated_at) };
}

function firstFew(concerns: Concern[], state?: TaskStatus): Concern[] {
  const kind = concerns[MOST_OF_A_KIND]?.kind;
  if (kind === undefined) return concerns;
  const facts = { state: state ?? kind };
  const action: Action = { kind: "list_tasks", ...facts };
  const rest: Concern = { kind, ...ABOUT_NOTHING, cause: "more", facts, action };
  return [...concerns.slice(0, MOST_OF_A_KIND), rest];
}

async function planConcerns(tx: Tx, caller: Caller): Promise<Concern[]> {
  return (await planNeeds(tx, caller)).map((facts) => ({
    kind: "needs_you",
    task_id: facts.task_id,
    agent: null,
    since: facts.since,
    cause: "plan",
    facts,
    action: facts.need.action,
  }));
}

async function waitingEdits(tx: Tx, caller: Caller): Promise<Concern[]> {
  const edits = caller.roster.length === 0 ? [] : (await reviewRoster(tx, caller)).waiting;
  if (edits.length === 0) return [];
  const about = { task_id: null, agent: edits[0]!.agent, since: iso(caller.rosterEditedAt ?? null) };
  return [{
    kind: "roster",
    ...about,
    cause: "edit_waits",
    facts: { edits },
    action: { kind: "accept_roster" },
  }];
}

async function stuckRunConcerns(tx: Tx, caller: Caller): Promise<Concern[]> {
  return (await stuckRuns(tx, caller)).map((stuck) => ({
    kind: "stuck",
    task_id: stuck.cause === "deadlock" ? stuck.facts.task_id : null,
    agent: stuck.facts.agent,
    since: stuck.cause === "keeper_silent" ? stuck.facts.since : null,
    cause: "stuck_run",
    facts: { stuck },
    action: stuck.action,
  }));
}

/** The tasks outside plans that came to this state last, however long ago they were pushed. */
function latestFailures(tx: Tx, state: "failed" | "dead", since: number): Promise<TaskRow[]> {
  return tx.all<TaskRow>(
    `SELECT * FROM tasks WHERE state = '${state}' AND updated_at > ? AND replaced_by IS NULL AND agent NOT LIKE ?
     ORDER BY updated_at DESC, seq DESC LIMIT ${MOST_OF_A_KIND + 1}`,
    since,
    planQueue("%"),
  );
}

async function deadTasks(tx: Tx): Promise<Concern[]> {
  return firstFew(
    (await latestFailures(tx, "dead", 0)).map((task) => ({
      kind: "dead",
      ...about(task),
      cause: "dead",
      facts: { task_id: task.id, agent: task.agent, attempts: task.attempts, error: task.run_error },
      action: { kind: "requeue", task_id: task.id },
    })),
  );
}

/** A failed task is listed for a day, or until it is replaced or cancelled. The tasks that it blocks are listed for good. */
async function failedTasks(tx: Tx): Promise<Concern[]> {
  const concerns: Concern[] = [];
  for (const task of await latestFailures(tx, "failed", tx.now - DAY)) {
    const facts = { task_id: task.id, opening: await openingOfResult(tx, task) };
    const action: Action = { kind: "requeue", task_id: task.id };
    concerns.push({ kind: "failed", ...about(task), cause: "failed", facts, action });
  }
  return firstFew(concerns);
}

/** One concern for each task that holds others up, however many they are. A plan lists its own needs. */
async function stuckTasks(tx: Tx): Promise<Concern[]> {
  const edges = await tx.all<TaskRow & { need: string; need_state: TaskStatus }>(
    `SELECT t.*, n.id AS need, n.state AS need_state FROM tasks t CROSS JOIN dependencies d CROSS JOIN tasks n
     WHERE t.state = 'blocked' AND d.task_seq = t.seq AND n.seq = d.needs_seq
       AND n.state || '' IN ('failed', 'dead', 'cancelled')
       AND NOT (n.state = 'dead' AND n.agent = t.agent AND n.agent LIKE ?) LIMIT ${MOST_READ}`,
    planQueue("%"),
  );
  edges.sort((a, b) => a.seq - b.seq);
  const concerns = [...new Set(edges.map((edge) => edge.need))].map((task_id): Concern => {
    const waiting = edges.filter((edge) => edge.need === task_id);
    return {
      kind: "blocked",
      ...about(waiting[0]!),
      since: null,
      cause: "holds_others",
      facts: { task_id, state: waiting[0]!.need_state, waiting: waiting.map((task) => task.id) },
      action: { kind: "requeue", task_id },
    };
  });
  const selfReviews = await tx.all<TaskRow>(
    `SELECT * FROM tasks WHERE state = 'blocked' AND blockers = 0 LIMIT ${MOST_OF_A_KIND + 1}`,
  );
  for (const task of selfReviews) {
    const facts = { task_id: task.id, agent: task.agent };
    const action: Action = { kind: "reassign", task_id: task.id };
    concerns.push({ kind: "blocked", ...about(task), cause: "self_review", facts, action });
  }
  return firstFew(concerns);
}

async function declinedByAll(tx: Tx, caller: Caller, agents: AgentRow[]): Promise<Concern[]> {
  const concerns: Concern[] = [];
  for (const { name } of agents.filter(({ name }) => isSharedQueue(name))) {
    for (const task of await declinedTasks(tx, name, MOST_READ)) {
      const declined = await strandedBy(tx, caller, task);
      if (declined?.others.length !== 0) continue;
      const facts = { task_id: task.id, by: declined.by };
      const action: Action = { kind: "reassign", task_id: task.id };
      concerns.push({ kind: "declined", ...about(task), cause: "declined", facts, action });
      if (concerns.length > MOST_OF_A_KIND) return firstFew(concerns, "queued");
    }
  }
  return concerns;
}

async function unservedQueue(tx: Tx, caller: Caller, row: AgentRow): Promise<Concern[]> {
  const agent = row.name;
  const queue = await queueOf(tx, agent);
  if ((queue.queued === 0 && row.unread === 0) || await leaseCount(tx, queue) > 0) return [];
  const { rules } = launchRulesOf(caller, agent);
  const decision = rules && decideLaunch(await launchFactsOf(tx, row, rules, { manual: false }));
  if (decision?.cause === "loop_breaker") {
    const facts = { agent, reason: { cause: decision.cause, facts: decision.facts } };
    return [{ kind: "breaker", ...ABOUT_NOTHING, agent, cause: "breaker", facts, action: decision.action! }];
  }
  const head = await firstWanted(tx, caller, agent);
  // A grace and a vendor's limit end by themselves. A spent budget, a bad key and a stuck run have concerns of
  // their own.
  if (!head || decision?.cause === "grace" || await spentAccount(tx, agent)) return [];
  const limit = await limitOn(tx, agent);
  if (limit && limit.held_until! <= tx.now + FURTHEST_RESET) return [];
  const why = await explainTask(tx, caller, head);
  if (!why.stalled || why.cause === "behind_stuck_run") return [];
  const error = row.fruitless_runs > 0 && why.cause !== "launch_fault" ? head.run_error : null;
  const [since, facts] = [iso(queue.waiting_since), { tasks: queue.queued, why, error }];
  return [{ kind: "unserved", ...about(head), since, cause: "unserved", facts, action: why.action }];
}

/** The head of the queue, after the tasks that everyone has declined, which have concerns of their own. */
async function firstWanted(tx: Tx, caller: Caller, queue: string): Promise<TaskRow | undefined> {
  if (!isSharedQueue(queue)) return (await headOfQueue(tx, queue, 1, true))[0];
  for (const task of await headOfQueue(tx, queue, MOST_READ, true)) {
    if ((await strandedBy(tx, caller, task))?.others.length !== 0) return task;
  }
  return undefined;
}

async function spentBudgets(tx: Tx): Promise<Concern[]> {
  return (await spentAccounts(tx)).map((account) => ({
    kind: "budget",
    ...ABOUT_NOTHING,
    agent: account.name,
    cause: "budget_spent",
    facts: { agent: account.name, cap: spentCap(account) },
    action: { kind: "reset_budget", agent: account.name },
  }));
}

/** Listed until a run of the agent works, also while it is being tried again. */
async function lastingLimits(tx: Tx): Promise<Concern[]> {
  const concerns: Concern[] = [];
  for (const limit of await allLimits(tx)) {
    const { kind } = limit;
    if (kind === "limited" || (kind === "unreachable" && limit.streak < LONG_OUTAGE_TRIES)) continue;
    // The entry may be a harness, which is no address.
    const agent = (await agentsUnder(tx, limit))[0]?.name ?? limit.entry;
    const facts = { agent, limit: presentLimit(limit), sign_in: limit.sign_in };
    const where = { task_id: null, agent, since: iso(limit.since) };
    concerns.push({ kind, ...where, cause: kind, facts, action: { kind: "resume", agent } });
  }
  return concerns;
}

/** The runs that have been silent for a third of the time after which their keeper would end them. */
async function silentRuns(tx: Tx): Promise<Concern[]> {
  return (await allOpenRuns(tx)).flatMap((row): Concern[] => {
    const [{ id: run, agent, task_id }, { active_at, stalls_at } = {}] = [row, dataOf(row).progress];
    if (!active_at || !stalls_at) return [];
    if (tx.now - Date.parse(active_at) < (Date.parse(stalls_at) - Date.parse(active_at)) / 3) return [];
    const [facts, action] = [{ agent, run, stalls_at }, { kind: "read_log", run } as const];
    return [{ kind: "silent", task_id, agent, since: active_at, cause: "silent", facts, action }];
  });
}
