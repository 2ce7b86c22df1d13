// Explains why a task is in its present state, and what would unblock it.
import { isSharedQueue } from "../../base/names.ts";
import { DAY, iso, MINUTE } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { findAgent } from "../agents/addresses.ts";
import { isListening } from "../agents/presence.ts";
import { spentAccount, spentCap } from "../budgets/accounts.ts";
import { type Fallback, fallbackFor } from "../budgets/fallback.ts";
import { reviewRoster } from "../budgets/rosters.ts";
import { type Caller, launchRulesOf } from "../caller.ts";
import type { Action, LaunchReason, Reason, SpentCap, VendorLimit } from "../causes.ts";
import { isOwnedQueue, type OwnerCauses } from "../queue-owner.ts";
import { decideLaunch } from "../runs/launch-decision.ts";
import { launchFactsOf, roomOn } from "../runs/launch-facts.ts";
import { limitOn, presentLimit } from "../runs/limits.ts";
import { findRun, openRunOf } from "../runs/rows.ts";
import { type StuckRun, stuckRuns } from "../runs/stuck-runs.ts";
import { hostsServing, liveSupervisors } from "../runs/supervisors.ts";
import { dependenciesOf, hasStuckDependency, stuckUpstream } from "./dependencies.ts";
import { type Declined, strandedBy } from "./offers.ts";
import { reviewedWorkOf } from "./reviews.ts";
import type { TaskRow, TaskStatus } from "./rows.ts";

const MOST_NEEDS_NAMED = 8;
/** A listener that has not taken a task within this time is taken to be waiting for something else. */
const LISTENER_PATIENCE = 5 * MINUTE;

/** The causes for a queued task. */
export interface QueuedCauses {
  /** `stopping` is the run that it was taken from. Without one, an attempt has failed. */
  delayed: { agent: string; until: string; stopping?: string };
  vendor_limit: { agent: string; limit: VendorLimit; fallback: Fallback };
  budget_spent: { agent: string; cap: SpentCap; fallback: Fallback };
  listening: { agent: string; grace?: LaunchReason };
  not_taken: { agent: string };
  declined: { agent: string } & Declined;
  launches_later: { agent: string; until: string };
  busy: { agent: string; reason: LaunchReason };
  behind_stuck_run: { agent: string; stuck: StuckRun };
  other_roster: { agent: string; machine: string; folder: string; supervised: boolean };
  launch_fault: { agent: string; problem: string; supervised: boolean; host?: string };
  broken_entry: { agent: string };
  no_launch_block: { agent: string; has_roster: boolean };
  launch_held: { agent: string; reason: LaunchReason; supervised: boolean; host?: string };
  no_supervisor: { agent: string; host?: string };
  launching: { agent: string; host?: string };
}

export interface OtherCauses extends OwnerCauses {
  done: Record<never, never>;
  failed: { replaced_by: string | null };
  cancelled: { replaced_by: string | null };
  dead: { attempts: number; last_run?: { log: string; host: string } };
  claimed: { holder: string; attempt: number; until: string; run?: string };
  in_stuck_run: { holder: string; stuck: StuckRun };
  self_review: { agent: string; work: string };
  waiting: { needs: { task_id: string; state: TaskStatus }[]; count: number };
  /** A `blocked` task upstream is stuck because it is a review in its author's queue. */
  stuck_upstream: { task_id: string; state: TaskStatus; is_direct: boolean };
}

type Cause = Reason<QueuedCauses & OtherCauses>;

export type Why = Cause & {
  action: Action;
  /** Nobody is listening and nothing will launch the agent now, or something has failed. */
  stalled: boolean;
};

const moving = (cause: Cause, action: Action): Why => ({ ...cause, action, stalled: false });
const stalled = (cause: Cause, action: Action): Why => ({ ...cause, action, stalled: true });

export async function explainTask(tx: Tx, caller: Caller, task: TaskRow): Promise<Why> {
  const why = await explainState(tx, caller, task);
  const id = runBehind(why);
  const stuck = id && (await stuckRuns(tx, caller)).find(({ facts }) => facts.run === id);
  if (stuck) {
    const cause: Cause = why.cause === "claimed"
      ? { cause: "in_stuck_run", facts: { holder: why.facts.holder, stuck } }
      : { cause: "behind_stuck_run", facts: { agent: task.agent, stuck } };
    return stalled(cause, stuck.action);
  }
  return why.cause === "launching" ? await waitForRoom(tx, caller, why.facts) ?? why : why;
}

/** The open run that holds the task, or that keeps its agent busy. */
function runBehind(why: Why): string | undefined {
  if (why.cause === "claimed") return why.facts.run;
  return why.cause === "busy" && why.facts.reason.cause === "run_open"
    ? why.facts.reason.facts.run
    : undefined;
}

/** The explanation, if every machine that would launch the agent has its `max_runs` open. */
async function waitForRoom(
  tx: Tx,
  caller: Caller,
  { agent, host }: QueuedCauses["launching"],
): Promise<Why | undefined> {
  const hosts = await hostsServing(tx, caller, (await findAgent(tx, agent))!, host);
  for (const name of hosts) if (await roomOn(tx, caller, name) > 0) return undefined;
  const facts = { host: hosts[0]!, max_runs: (await reviewRoster(tx, caller)).terms.maxRuns };
  const reason: LaunchReason = { cause: "machine_full", facts };
  return moving({ cause: "busy", facts: { agent, reason } }, { kind: "list_tasks", state: "claimed" });
}

/** The explanation without the search for stuck runs and full machines, which is too costly for every push. */
async function explainState(tx: Tx, caller: Caller, task: TaskRow): Promise<Why> {
  const { id: task_id, state, attempts, replaced_by } = task;
  const lastRun = async () => task.run_id === null ? undefined : await findRun(tx, task.run_id);
  const isUnderWay = state === "queued" || state === "claimed" || state === "dead";
  if (isUnderWay && isOwnedQueue(task.agent)) return caller.queueOwner!.explain(tx, task);
  switch (state) {
    case "done":
      return moving({ cause: "done", facts: {} }, { kind: "read_result", task_id });
    case "failed":
    case "cancelled":
      return stalled(
        { cause: state, facts: { replaced_by } },
        replaced_by ? { kind: "show", task_id: replaced_by } : { kind: "requeue", task_id },
      );
    case "dead": {
      const run = await lastRun();
      const facts = { attempts, last_run: run && { log: run.log, host: run.host } };
      return stalled({ cause: "dead", facts }, { kind: "requeue", task_id });
    }
    case "claimed": {
      const run = await lastRun();
      const until = iso(run?.timeout_at ?? task.lease_deadline!);
      const facts = { holder: task.holder!, attempt: attempts, until, run: run?.id };
      return moving({ cause: "claimed", facts }, { kind: "await_result", task_id });
    }
    case "blocked":
      return explainBlocked(tx, task);
    case "queued":
      return explainQueued(tx, caller, task);
  }
}

/** Why the task is stalled, if it is. */
export async function obstacleTo(tx: Tx, caller: Caller, task: TaskRow): Promise<Why | null> {
  // Looking all the way upstream at every push would make a long chain take quadratic time.
  if (task.state === "blocked" && task.blockers > 0 && !await hasStuckDependency(tx, task)) return null;
  const why = await explainState(tx, caller, task);
  return why.stalled ? why : null;
}

/** Whether the task will stay as it is until someone steps in. */
export async function isFinishedOrStuck(tx: Tx, task: TaskRow): Promise<boolean> {
  if (task.state === "blocked") return task.blockers === 0 || !!await stuckUpstream(tx, task);
  return task.state !== "queued" && task.state !== "claimed";
}

async function explainBlocked(tx: Tx, task: TaskRow): Promise<Why> {
  if (task.blockers === 0) {
    const facts = { agent: task.agent, work: (await reviewedWorkOf(tx, task, task.agent))! };
    return stalled({ cause: "self_review", facts }, { kind: "reassign", task_id: task.id });
  }
  const waiting = (await dependenciesOf(tx, task)).filter((need) => need.state !== "done");
  const stuck = await stuckUpstream(tx, task);
  if (!stuck) {
    const needs = waiting.slice(0, MOST_NEEDS_NAMED).map(({ id, state }) => ({ task_id: id, state }));
    const facts = { needs, count: waiting.length };
    return moving({ cause: "waiting", facts }, { kind: "show", task_id: waiting[0]?.id ?? task.id });
  }
  const { id: task_id, state, seq } = stuck;
  return stalled(
    {
      cause: "stuck_upstream",
      facts: { task_id, state, is_direct: waiting.some((need) => need.seq === seq) },
    },
    { kind: state === "blocked" ? "reassign" : "requeue", task_id },
  );
}

async function explainQueued(tx: Tx, caller: Caller, task: TaskRow): Promise<Why> {
  const { id, agent, not_before, updated_at } = task;
  const { rules, problem } = launchRulesOf(caller, agent);
  const declined = isSharedQueue(agent) && await strandedBy(tx, caller, task);
  if (declined) {
    return stalled({ cause: "declined", facts: { agent, ...declined } }, { kind: "reassign", task_id: id });
  }
  const awaitResult: Action = { kind: "await_result", task_id: id };
  const spent = await spentAccount(tx, agent);
  if (spent) {
    const facts = { agent, cap: spentCap(spent), fallback: await fallbackFor(tx, task) };
    return stalled({ cause: "budget_spent", facts }, { kind: "reset_budget", agent });
  }
  const listening = await isListening(tx, agent);
  const willBeTaken = listening && updated_at > tx.now - LISTENER_PATIENCE;
  if (not_before !== null && !listening) {
    const stopping = task.holder === null && task.run_id !== null ? { stopping: task.run_id } : {};
    const facts = { agent, until: iso(not_before), ...stopping };
    // No delay is this long, unless a clock that ran ahead set it.
    const state = not_before > tx.now + DAY ? stalled : moving;
    return state({ cause: "delayed", facts }, { kind: "resume", agent });
  }
  const limit = listening ? undefined : await limitOn(tx, agent);
  if (limit) {
    const facts = { agent, limit: presentLimit(limit), fallback: await fallbackFor(tx, task) };
    return stalled({ cause: "vendor_limit", facts }, { kind: "resume", agent });
  }
  if (!rules) {
    if (willBeTaken) return moving({ cause: "listening", facts: { agent } }, awaitResult);
    // It may have been launched from another roster than the caller's.
    const run = await openRunOf(tx, agent);
    if (run) {
      const reason: LaunchReason = { cause: "run_open", facts: { run: run.id } };
      return moving({ cause: "busy", facts: { agent, reason } }, { kind: "list_runs", agent });
    }
    if (listening) return stalled({ cause: "not_taken", facts: { agent } }, { kind: "claim", agent });
    if (problem) return stalled({ cause: "broken_entry", facts: { agent } }, { kind: "check_launch", agent });
    const facts = { agent, has_roster: caller.roster.length > 0 };
    return stalled({ cause: "no_launch_block", facts }, { kind: "claim", agent });
  }
  const row = (await findAgent(tx, agent))!;
  const known = await launchFactsOf(tx, row, rules, { manual: false });
  const { verdict, until: _until, action = { kind: "wake", agent }, ...reason } = decideLaunch(known);
  if (verdict === "BUSY") return moving({ cause: "busy", facts: { agent, reason } }, action);
  if (willBeTaken || (listening && reason.cause === "grace")) {
    const grace = reason.cause === "grace" ? reason : undefined;
    return moving({ cause: "listening", facts: { agent, grace } }, awaitResult);
  }
  if (reason.cause === "budget_reserved") return moving({ cause: "busy", facts: { agent, reason } }, action);
  if (reason.cause === "other_roster") {
    const supervised = (await liveSupervisors(tx)).some(({ owner }) => owner === row.owner);
    const cause: Cause = { cause: "other_roster", facts: { agent, ...reason.facts, supervised } };
    return supervised
      ? moving(cause, awaitResult)
      : stalled(cause, { kind: "supervise_in", folder: reason.facts.folder });
  }
  const { host } = rules;
  const supervised = (await hostsServing(tx, caller, row, host)).length > 0;
  if (row.launch_fault !== null && (verdict === "LAUNCH" || reason.cause === "backoff")) {
    const facts = { agent, problem: row.launch_fault, supervised, host };
    return stalled({ cause: "launch_fault", facts }, { kind: "wake", agent });
  }
  if (reason.cause === "too_early" && supervised) {
    return moving({ cause: "launches_later", facts: { agent, ...reason.facts } }, awaitResult);
  }
  if (verdict !== "LAUNCH" && reason.cause !== "too_early") {
    return stalled({ cause: "launch_held", facts: { agent, reason, supervised, host } }, action);
  }
  if (!supervised) return stalled({ cause: "no_supervisor", facts: { agent, host } }, { kind: "supervise" });
  return moving({ cause: "launching", facts: { agent, host } }, awaitResult);
}

export interface RefusalCauses {
  budget_spent: { agent: string; cap: SpentCap };
  cost_unknown: { agent: string };
  not_claimable: { task_id: string; why: Why };
  no_result: { task_id: string; state: TaskStatus; why: Why };
}

/** A refusal whose reason is data. The dispatcher puts it into words, and throws that as a `conflict`. */
export class Refusal extends Error {
  readonly reason: Reason<RefusalCauses>;

  constructor(reason: Reason<RefusalCauses>) {
    super(reason.cause);
    this.reason = reason;
  }
}
