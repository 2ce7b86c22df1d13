import { messageOf } from "../../base/errors.ts";
import type { StepResult } from "../state/inputs.ts";
import type { StepKind } from "../task-state.ts";
import { merge } from "./merge.ts";
import { review } from "./review.ts";
import { type Step, StepEnded } from "./step.ts";
import { saveTaken } from "./taken.ts";
import { verify } from "./verify.ts";
import { save, work } from "./work.ts";

const STEPS: Record<StepKind, (step: Step) => Promise<StepResult>> = { work, verify, review, merge, save };

/**
 * Never throws: a fault of git or of the disk is a result too. The tree goes to the next step at once, so a step
 * must run nothing beside a call that changes the tree: if that failed, the change would go on.
 */
export async function takeStep(step: Step): Promise<StepResult> {
  const { kind, taskState } = step.context;
  const isPersons = kind === "save" && taskState.taken === "returned";
  try {
    return await (isPersons ? saveTaken : STEPS[kind])(step);
  } catch (error) {
    if (error instanceof StepEnded) return error.result;
    // Edits that cannot be saved must not be overwritten, so the plan waits for a repair.
    if (kind === "save" && !isPersons) {
      return { outcome: "broken", text: `${step.tree.files.dir} cannot be saved: ${messageOf(error)}` };
    }
    return { outcome: step.stopping.aborted ? "interrupted" : "crashed", text: messageOf(error) };
  }
}
