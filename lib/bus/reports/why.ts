// "Why is this stuck?": the one true cause of a task's state, and the action that would move it.
import { sameHost } from "../../base/names.ts";
import { iso } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { findAgent } from "../agents/addresses.ts";
import { isListening } from "../agents/presence.ts";
import { spentAccount, spentCap } from "../budgets/accounts.ts";
import { type Fallback, findFallback } from "../budgets/fallback.ts";
import type { Caller } from "../caller.ts";
import type { Action, Caused, LaunchReason, SpentCap, VendorLimit } from "../causes.ts";
import { explainPlanTask, type PlanTaskCauses } from "../plans/attention.ts";
import { planOfQueue } from "../plans/rows.ts";
import { decideLaunch } from "../runs/launch-decision.ts";
import { launchFactsOf, launchRulesOf } from "../runs/launch-facts.ts";
import { limitOn, presentLimit } from "../runs/limits.ts";
import { findRun, openRunOf } from "../runs/rows.ts";
import { supervisedHosts } from "../runs/supervisors.ts";
import { dependenciesOf, hasStuckDependency, stuckUpstream } from "../tasks/dependencies.ts";
import { reviewedWorkOf } from "../tasks/reviews.ts";
import type { TaskRow, TaskState } from "../tasks/rows.ts";

const MOST_NEEDS_NAMED = 8;

/** The causes for a queued task. */
export interface QueuedCauses {
  /** `stopping` is the run that it was taken from. Without one, an attempt has failed. */
  delayed: { agent: string; until: string; stopping?: string };
  vendor_limit: { agent: string; limit: VendorLimit; fallback: Fallback };
  budget_spent: { agent: string; cap: SpentCap; fallback: Fallback };
  listening: { agent: string; grace?: LaunchReason };
  busy: { agent: string; reason: LaunchReason };
  broken_entry: { agent: string };
  no_launch_block: { agent: string; has_roster: boolean };
  launch_held: { agent: string; reason: LaunchReason; supervised: boolean; host?: string };
  no_supervisor: { agent: string; host?: string };
  launching: { agent: string; host?: string };
}

export interface OtherCauses extends PlanTaskCauses {
  done: Record<never, never>;
  failed: { replaced_by: string | null };
  cancelled: { replaced_by: string | null };
  dead: { attempts: number; last_run?: { log: string; host: string } };
  claimed: { holder: string; attempt: number; until: string; run?: string };
  self_review: { agent: string; work: string };
  waiting: { needs: { task_id: string; state: TaskState }[]; count: number };
  /** A `blocked` task upstream is stuck because it is a review in its author's queue. */
  stuck_upstream: { task_id: string; state: TaskState; is_direct: boolean };
}

type Cause = Caused<QueuedCauses & OtherCauses>;

export type Why = Cause & {
  action: Action;
  /** Nobody is listening and nothing will launch the agent now, or something has failed. */
  stalled: boolean;
};

const moving = (cause: Cause, action: Action): Why => ({ ...cause, action, stalled: false });
const stalled = (cause: Cause, action: Action): Why => ({ ...cause, action, stalled: true });

export async function explainTask(tx: Tx, caller: Caller, task: TaskRow): Promise<Why> {
  const { id: task_id, state, attempts, replaced_by } = task;
  const lastRun = async () => task.run_id === null ? undefined : await findRun(tx, task.run_id);
  const isUnderWay = state === "queued" || state === "claimed" || state === "dead";
  if (isUnderWay && planOfQueue(task.agent) !== undefined) return explainPlanTask(tx, caller, task);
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

/** The explanation, if the task will not move as things stand. */
export async function obstacleTo(tx: Tx, caller: Caller, task: TaskRow): Promise<Why | null> {
  // Looking all the way upstream at every push would make a long chain take quadratic time.
  if (task.state === "blocked" && task.blockers > 0 && !await hasStuckDependency(tx, task)) return null;
  const why = await explainTask(tx, caller, task);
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
  const { id, agent, not_before } = task;
  const awaitResult: Action = { kind: "await_result", task_id: id };
  const spent = await spentAccount(tx, agent);
  if (spent) {
    const facts = { agent, cap: spentCap(spent), fallback: await findFallback(tx, agent) };
    return stalled({ cause: "budget_spent", facts }, { kind: "reset_budget", agent });
  }
  const listening = await isListening(tx, agent);
  if (not_before !== null && !listening) {
    const stopping = task.holder === null && task.run_id !== null ? { stopping: task.run_id } : {};
    const facts = { agent, until: iso(not_before), ...stopping };
    return moving({ cause: "delayed", facts }, { kind: "resume", agent });
  }
  const limit = listening ? undefined : await limitOn(tx, agent);
  if (limit) {
    const facts = { agent, limit: presentLimit(limit), fallback: await findFallback(tx, agent) };
    return stalled({ cause: "vendor_limit", facts }, { kind: "resume", agent });
  }
  const { rules, problem } = launchRulesOf(caller, agent);
  if (!rules) {
    if (listening) return moving({ cause: "listening", facts: { agent } }, awaitResult);
    // Whoever launched it has another roster than this caller.
    const run = await openRunOf(tx, agent);
    if (run) {
      const reason: LaunchReason = { cause: "run_open", facts: { run: run.id } };
      return moving({ cause: "busy", facts: { agent, reason } }, { kind: "list_runs", agent });
    }
    if (problem) return stalled({ cause: "broken_entry", facts: { agent } }, { kind: "check_launch", agent });
    const facts = { agent, has_roster: caller.roster.length > 0 };
    return stalled({ cause: "no_launch_block", facts }, { kind: "claim", agent });
  }
  const known = await launchFactsOf(tx, (await findAgent(tx, agent))!, rules, { manual: false });
  const { verdict, until: _until, action = { kind: "wake", agent }, ...reason } = decideLaunch(known);
  if (verdict === "BUSY") return moving({ cause: "busy", facts: { agent, reason } }, action);
  if (listening) {
    const grace = reason.cause === "grace" ? reason : undefined;
    return moving({ cause: "listening", facts: { agent, grace } }, awaitResult);
  }
  if (reason.cause === "budget_reserved") return moving({ cause: "busy", facts: { agent, reason } }, action);
  const { host } = rules;
  const supervised = (await supervisedHosts(tx)).some((name) => host === undefined || sameHost(name, host));
  if (verdict !== "LAUNCH") {
    return stalled({ cause: "launch_held", facts: { agent, reason, supervised, host } }, action);
  }
  if (!supervised) return stalled({ cause: "no_supervisor", facts: { agent, host } }, { kind: "supervise" });
  return moving({ cause: "launching", facts: { agent, host } }, awaitResult);
}
