// Where the end of one of the plan's own steps is written down, with the repair task that it may call for.
import type { Tx } from "../../store/store.ts";
import { afterFinalStep, type FinalStep } from "../plan-state.ts";
import { fenced } from "../prompts/text.ts";
import { NOT_STARTED } from "../task-state.ts";
import { MAX_PLAN_TASKS, type StepResult } from "./inputs.ts";
import { addTask, type Plan, type PlanTask, type StepRow, tasksOfPlan } from "./tables.ts";

/** Returns the changes to the plan. */
export async function closeFinalStep(
  tx: Tx,
  plan: Plan,
  step: StepRow,
  result: StepResult,
): Promise<Partial<Plan>> {
  const kind = step.kind as FinalStep;
  // A task was added while the step ran, so it is about a tip that is no longer the last.
  if (plan.state.next !== kind || plan.cancelled) return {};
  const { state, wantsRepair } = afterFinalStep(plan.state, { kind, agent: step.agent }, result, plan.terms);
  if (wantsRepair) await addRepair(tx, plan, step, result);
  return { state, ...wantsRepair && kind === "verify" && { red: 1 } };
}

async function addRepair(
  tx: Tx,
  plan: Plan,
  { kind, agent }: StepRow,
  { text = "", command, work, proof }: StepResult,
) {
  const tasks = await tasksOfPlan(tx, plan.name);
  let number = 1;
  while (tasks.some(({ key }) => key === `repair-${number}`)) number++;
  const [title, cause, quote] = kind === "review"
    ? ["Mend what the final review found", `${agent} reviewed the whole branch, and found this:`, text]
    : [
      "Make the branch pass in a fresh clone",
      "The tests passed only because of files that earlier builds had left. In a fresh tree:",
      `$ ${command}\n${text}`,
    ];
  const everyone = (role: "agents" | "reviewers") => [...new Set(tasks.flatMap(({ spec }) => spec[role]))];
  const spec: PlanTask["spec"] = {
    title,
    fingerprint: "repair",
    agents: everyone("agents"),
    reviewers: everyone("reviewers"),
    tested: !!plan.terms.final_verify,
    is_repair: true,
  };
  await addTask(tx, plan, {
    key: `repair-${number}`,
    text: `${title}\n\n${cause}\n\n${fenced(quote)}`,
    ordinal: MAX_PLAN_TASKS + number,
    spec,
    // The reviewer's failing test is the repair's first work.
    taskState: proof?.fails ? { ...NOT_STARTED, work, proofs: [proof] } : NOT_STARTED,
  });
}
