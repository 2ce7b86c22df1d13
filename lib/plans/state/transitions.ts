// Where a step's end, or a person's act, is written down: on the task, the plan and the journal.
import { BUS_NAME } from "../../base/names.ts";
import { toUsd } from "../../bus/budgets/accounts.ts";
import { cappedSum } from "../../bus/budgets/spending.ts";
import { journal } from "../../bus/journal.ts";
import type { OwnedStep } from "../../bus/queue-owner.ts";
import { findRun, type RunRow } from "../../bus/runs/rows.ts";
import { settleTask } from "../../bus/tasks/lifecycle.ts";
import { changeTask, findTask, isSettled, queueOf, type TaskRow } from "../../bus/tasks/rows.ts";
import type { Tx } from "../../store/store.ts";
import { beginChecks } from "../plan-state.ts";
import { afterStep, isAgentStep, STEP_ATTEMPTS, type StepKind, type TaskState } from "../task-state.ts";
import { closeFinalStep } from "./final-steps.ts";
import type { StepOutcome, StepResult } from "./inputs.ts";
import { priorityAt } from "./priority.ts";
import { afterReplayed } from "./replay.ts";
import {
  activeSteps,
  changePlan,
  findPlan,
  historyOf,
  type Plan,
  planQueue,
  type PlanTask,
  planTaskOf,
  saveTaskState,
  type StepRow,
  taskCounts,
} from "./tables.ts";

type StepFacts = { kind: StepKind; agent: string; round: number; run: string };
type StepEnd = StepFacts & Pick<TaskState, "need" | "merged"> & {
  phase: "end";
  outcome: StepOutcome;
  /** Missing for one of the plan's own steps. */
  next?: { kind: StepKind; round: number };
  cost_usd: number | null;
  cost_is_estimate?: true;
};

declare module "../../bus/journal.ts" {
  interface EventData {
    plan: { name: string; change: "pushed" | "edited" | "resumed" | "paused" | "done" | "cancelled" };
    step:
      | StepFacts & { phase: "start" }
      | StepEnd
      | { phase: "wait"; branch: string; checked_out: string }
      | { phase: "answer" | "approve" | "take"; text?: string };
  }
}

export async function applyTaskState(tx: Tx, task: TaskRow, taskState: TaskState): Promise<TaskRow> {
  await saveTaskState(tx, task, taskState);
  if (isSettled(task)) return task;
  if (taskState.merged) {
    const message = (await historyOf(tx, task)).findLast((step) => step.outcome === "finished")?.text;
    const content = message?.trim() ? message : `Merged as ${taskState.merged}.`;
    const author = taskState.authors.at(-1) ?? BUS_NAME;
    return settleTask(tx, task, { status: "done", author, content, forced: false });
  }
  return changeTask(tx, task, {
    state: taskState.need ? "dead" : task.blockers > 0 ? "blocked" : "queued",
    priority: priorityAt(task, taskState),
    holder: null,
    lease_deadline: null,
    last_attempt: task.attempts +
      Math.max(STEP_ATTEMPTS - taskState.failed_by.length, taskState.need ? 0 : 1),
  });
}

/** A step, for the bus to end along with its run. Without `result`, its keeper did not live to report one. */
export function closingStep(tx: Tx, step: StepRow, result?: StepResult): OwnedStep {
  return {
    kind: step.kind,
    async end({ blameless, report }) {
      const unreported = { outcome: blameless ? "interrupted" : "crashed", text: report ?? "" } as const;
      await closeStep(tx, step, (await findRun(tx, step.run_id!))!, result ?? unreported);
    },
  };
}

async function closeStep(tx: Tx, step: StepRow, run: RunRow, result: StepResult): Promise<void> {
  const plan = (await findPlan(tx, step.plan))!;
  const { files: _files, left_out: _leftOut, ...kept } = result;
  await tx.run(
    "UPDATE steps SET ended_at = ?, result = ?, holds_tree = ?, waits_for = NULL WHERE seq = ?",
    tx.now,
    JSON.stringify(kept),
    Number(step.kind === "work" && !result.saved),
    step.seq,
  );
  const { agent, round } = step;
  const { outcome } = result;
  const ended = { phase: "end", kind: step.kind as StepKind, agent, round, run: run.id, outcome } as const;
  const event = { ...ended, cost_usd: toUsd(run.cost_micro), cost_is_estimate: !!run.estimated || undefined };
  if (step.task_seq === null) await journal(tx, "step", { agent: planQueue(plan.name) }, event);
  const changes = step.task_seq === null
    ? await closeFinalStep(tx, plan, step, result)
    : await closeTaskStep(tx, plan, { step, run, event }, result);
  const cost = isPaid(step, run) && run.cost_micro !== null &&
    { cost_micro: cappedSum(plan.cost_micro, run.cost_micro), estimated: plan.estimated | run.estimated };
  await finishIfSettled(
    tx,
    await changePlan(tx, plan, { ...changes, ...cost, hold: holdAfter(plan, step, result) ?? plan.hold }),
  );
}

/** Moves the step's task on, and returns the changes to the plan. */
async function closeTaskStep(
  tx: Tx,
  plan: Plan,
  { step, run, event }: { step: StepRow; run: RunRow; event: StepEnd },
  result: StepResult,
): Promise<Partial<Plan>> {
  const entry = await planTaskOf(tx, step.task_seq!);
  const { task, taskState: before } = entry;
  const { kind } = event;
  if (result.files) {
    await tx.run(
      "UPDATE plan_tasks SET files = ? WHERE task_seq = ?",
      JSON.stringify(result.files),
      task.seq,
    );
  }
  const saved = result.outcome === "saved" ? await releaseTree(tx, step) : undefined;
  // Whether the branch was moved has to be found out, however often the keeper dies over it.
  const isRepeated = result.outcome === "crashed" && run.outcome === "lost" &&
    (kind === "save" || before.landing);
  const isOverruled = kind === "review" && !!before.approved_by;
  const taskState = isRepeated || isOverruled
    ? before
    : afterStep(before, { kind, agent: saved?.agent ?? step.agent }, result, plan.terms);
  const { round, next, need, merged } = taskState;
  await journal(tx, "step", task, { ...event, need, merged, next: { kind: next, round } });
  const changed = await applyTaskState(tx, task, taskState);
  if (plan.cancelled && !isSettled(changed) && !taskState.landing) {
    await settleTask(tx, changed, { status: "cancelled" });
  }
  if (isPaid(step, run)) await chargeTask(tx, entry, run);
  if (!merged) return {};
  if (entry.spec.original) {
    return plan.replay?.tasks.at(-1) === task.id ? afterReplayed(tx, plan, result) : {};
  }
  return { tip: merged, red: 0, state: { ...plan.state, cold: result.cold ? merged : undefined } };
}

/** Call after any change that may have settled a plan's last task, or unsettled one. */
export async function finishIfSettled(tx: Tx, plan: Plan): Promise<void> {
  // Cancelling a replay's task drops the replay, and the branch stays as it was.
  if (plan.replay && (await findTask(tx, plan.replay.tasks.at(-1)!))!.state === "cancelled") {
    await changePlan(tx, plan, { replay: null, hold: null });
  }
  const { blocked, queued, claimed, dead } = await queueOf(tx, planQueue(plan.name));
  const hasTasks = blocked + queued + claimed + dead > 0;
  // A plan from which the user has dropped some tasks is finished all the same.
  const isFinished = ({ merged, total }: { merged: number; total: number }) =>
    merged === total || (merged > 0 && !plan.cancelled);
  const isWhole = !hasTasks && isFinished(await taskCounts(tx, plan.name));
  let { state } = plan;
  if (!isWhole && state.next) state = { ...state, tip: undefined, next: undefined, need: undefined };
  if (isWhole && state.tip !== plan.tip && plan.outcome !== "done") {
    state = beginChecks(state, plan.tip, plan.terms);
  }
  const isOver = !hasTasks && (!state.next || plan.cancelled) &&
    (await activeSteps(tx, plan.name)).length === 0;
  const outcome = !isOver ? null : isWhole && !state.next ? "done" : "cancelled";
  if (outcome === plan.outcome && state === plan.state) return;
  await changePlan(tx, plan, { outcome, state });
  if (outcome && outcome !== plan.outcome) {
    await journal(tx, "plan", { agent: null }, { name: plan.name, change: outcome });
  }
}

async function releaseTree(tx: Tx, save: StepRow): Promise<StepRow | undefined> {
  const unsaved = (await activeSteps(tx, save.plan)).find((step) => step.tree === save.tree);
  if (unsaved) await tx.run("UPDATE steps SET holds_tree = 0 WHERE seq = ?", unsaved.seq);
  return unsaved;
}

/** An agent that never got to work says nothing about what its task costs. */
function isPaid({ kind }: StepRow, run: RunRow): boolean {
  return isAgentStep(kind) && (run.cost_micro !== 0 || run.outcome === "ok");
}

async function chargeTask(tx: Tx, { task, cost_micro, estimated }: PlanTask, run: RunRow): Promise<void> {
  await (run.cost_micro === null
    ? tx.run("UPDATE plan_tasks SET unpriced = unpriced + 1 WHERE task_seq = ?", task.seq)
    : tx.run(
      "UPDATE plan_tasks SET cost_micro = ?, estimated = ? WHERE task_seq = ?",
      cappedSum(cost_micro, run.cost_micro),
      estimated | run.estimated,
      task.seq,
    ));
}

function holdAfter({ replay }: Plan, step: StepRow, result: StepResult): Plan["hold"] {
  const { outcome, command = "", text = "" } = result;
  const onto = replay?.tasks.at(-1) === step.task_id ? replay?.tip : undefined;
  if (outcome === "red_tip") return { cause: "red_tip", facts: { command, text, onto } };
  return outcome === "broken" ? { cause: "broken", facts: { text } } : null;
}
