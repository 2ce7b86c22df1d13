// What a plan or one of its tasks needs from a person, with the action that unblocks it.
import { HOUR, NEVER } from "../../base/time.ts";
import { toUsd } from "../../bus/budgets/accounts.ts";
import type { Action, Reason } from "../../bus/causes.ts";
import { TURN } from "../../bus/runs/launch-decision.ts";
import { allOpenRuns } from "../../bus/runs/rows.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentHold, type Delay, endOfDelay } from "../decide.ts";
import type { PlanState } from "../plan-state.ts";
import type { StepKind, TaskNeeds } from "../task-state.ts";
import type { Schedule } from "./schedule.ts";
import { serversOf } from "./servers.ts";
import { branchOf, type Plan, type PlanHolds, type PlanTask } from "./tables.ts";

const LONG_WAIT_FOR_REVIEW = HOUR;

export interface NeedCauses extends TaskNeeds, PlanHolds {
  budget: { budget_usd: number; spent_usd: number };
  /** Nobody who may take the step can. */
  held: { step: StepKind; holds: AgentHold[] };
  checked_out: { branch: string; path: string };
  /** Only the plan's machine can tell this. */
  off_branch: { branch: string; commit: string };
  after_cancelled: { task_id: string };
  final: NonNullable<PlanState["need"]>;
  paused: Record<never, never>;
  unserved: { host: string };
}

export type Need = Reason<NeedCauses> & {
  action: Action;
  /** It goes on without a person, though perhaps only after a long time. */
  resumes?: true;
};

/** What holds the whole plan. */
export async function needOfPlan(tx: Tx, plan: Plan, schedule: Schedule): Promise<Need | undefined> {
  const action = runAction(plan);
  if (plan.outcome) return undefined;
  if (plan.hold) return needOfHold(plan);
  if (plan.paused) return { cause: "paused", facts: {}, action };
  if (plan.state.need) return { cause: "final", facts: plan.state.need, action };
  const delay = schedule.delays.get(null);
  const ofFinalStep = delay && needOfDelay(plan, plan.state.next!, delay);
  if (ofFinalStep) return ofFinalStep;
  if ((await serversOf(tx, plan.name)).length > 0 || tx.now - plan.updated_at < TURN) return undefined;
  if (schedule.steps.some((step) => step.ended_at === null) && !await hasLapsedStep(tx, schedule)) {
    return undefined;
  }
  return schedule.canMove ? { cause: "unserved", facts: { host: plan.host }, action } : undefined;
}

/** Also returns the delay of a queued task, which needs nobody unless `need` says so. */
export function needOfTask(tx: Tx, plan: Plan, schedule: Schedule, entry: PlanTask) {
  const { task, taskState } = entry;
  const found: { need?: Need; delay?: Delay } = {};
  const path = schedule.steps.find((step) => step.task_seq === task.seq)?.waits_for;
  if (task.state === "dead") {
    const { cause } = taskState.need!;
    const action: Action = cause === "review" || cause === "empty" || cause === "tests_changed"
      ? approveAction(entry)
      : cause === "taken"
      ? { kind: "approve", task_id: task.id }
      : cause === "timeout"
      ? runAction(plan)
      : { kind: cause === "attempts" ? "requeue" : "answer", task_id: task.id };
    found.need = { ...taskState.need!, action };
  } else if (path) {
    const facts = { branch: branchOf(plan.name), path };
    found.need = { cause: "checked_out", facts, action: { kind: "leave_branch", path }, resumes: true };
  } else if (task.state === "queued") {
    found.delay = schedule.delays.get(task.id);
    const isLong = taskState.next === "review" && tx.now - task.updated_at > LONG_WAIT_FOR_REVIEW;
    found.need = found.delay &&
      needOfDelay(plan, taskState.next, found.delay, isLong ? approveAction(entry) : undefined);
  }
  return found;
}

function runAction({ terms }: Plan): Action {
  return { kind: "run_plan", source: terms.source };
}

function needOfHold(plan: Plan): Need {
  const isUpdating = plan.replay?.kind === "update";
  return { ...plan.hold!, action: isUpdating ? { kind: "update_plan", name: plan.name } : runAction(plan) };
}

function approveAction({ task, taskState }: PlanTask): Action {
  return { kind: "approve", task_id: task.id, commit: taskState.work?.commit };
}

/** `shortcut` is given once the wait has been long, and is what would end it. */
function needOfDelay(plan: Plan, step: StepKind, delay: Delay, shortcut?: Action): Need | undefined {
  const action = runAction(plan);
  if (delay.cause === "plan" && plan.hold) return needOfHold(plan);
  if (delay.cause === "budget") {
    const facts = { budget_usd: plan.terms.budget_usd!, spent_usd: toUsd(plan.cost_micro ?? 0)! };
    return { cause: "budget", facts, action };
  }
  if (delay.cause !== "held") return undefined;
  const end = endOfDelay(delay);
  if (end !== NEVER && end !== 0 && !shortcut) return undefined;
  const held = { cause: "held", facts: { step, holds: delay.holds } } as const;
  const lift = delay.holds.map(liftingOf).find(Boolean);
  if (end === NEVER) return { ...held, action: lift ?? action };
  return { ...held, action: end === 0 ? lift! : shortcut!, resumes: true };
}

function liftingOf({ agent, reason }: AgentHold): Action | undefined {
  if (reason?.cause === "edit_waits") return { kind: "accept_roster" };
  if (reason?.cause === "budget") return { kind: "reset_budget", agent };
  if (reason?.cause === "pause") return { kind: "resume", agent: reason.facts.whole_bus ? null : agent };
  return reason?.cause === "vendor_limit" ? { kind: "resume", agent } : undefined;
}

async function hasLapsedStep(tx: Tx, { steps }: Schedule): Promise<boolean> {
  const runs = await allOpenRuns(tx);
  return runs.some((run) => run.lock_until <= tx.now && steps.some((step) => step.run_id === run.id));
}
