// Where the end of one of the plan's own steps is written down, with the repair task that it may call for.
import type { Tx } from "../../store/store.ts";
import { afterFinalStep, type FinalStep } from "../plan-state.ts";
import { fenced } from "../prompts/text.ts";
import { NOT_STARTED } from "../task-state.ts";
import { appendTask } from "./added-tasks.ts";
import type { StepResult } from "./inputs.ts";
import type { Plan, StepRow } from "./tables.ts";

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
  const [title, cause, quote] = kind === "review"
    ? ["Mend what the final review found", `${agent} reviewed the whole branch, and found this:`, text]
    : [
      "Make the branch pass in a fresh clone",
      "The tests passed only because of files that earlier builds had left. In a fresh tree:",
      `$ ${command}\n${text}`,
    ];
  await appendTask(tx, plan, {
    stem: "repair",
    text: `${title}\n\n${cause}\n\n${fenced(quote)}`,
    spec: { title, origin: "repair" },
    // The reviewer's failing test is the repair's first work.
    taskState: proof?.fails ? { ...NOT_STARTED, work, proofs: [proof] } : NOT_STARTED,
  });
}
