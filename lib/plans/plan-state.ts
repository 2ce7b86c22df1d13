// The plan's own steps, once its last task has merged: the tip is tested cold, and the whole branch is reviewed.
// What they find becomes a repair task, and is then checked again. Like `task-state.ts`, this is pure.
import type { PlanTerms, StepResult } from "./state/inputs.ts";
import { ending, opening, STEP_ATTEMPTS } from "./task-state.ts";

const MOST_REPAIRS = 2;

export type FinalStep = "verify" | "review";

export interface PlanState {
  /** The merged commit that the rest is about. */
  tip?: string;
  /** Unset when nothing is left to check. */
  next?: FinalStep;
  failed_by: string[];
  repairs: number;
  /** The latest merged commit that is known to pass in a cold tree. */
  cold?: string;
  /** The branch's commit that was last judged. The user may have added to it. */
  judged?: string;
  /** The merged commit for which the final review's approval stands. */
  approved?: string;
  /** The branch's tip before it was last replayed. */
  previous?: string;
  verdict?: "approve" | "changes";
  reviewer?: string;
  /** What the last review found, for as long as it has not been seen to be mended. */
  findings?: string;
  notes?: string[];
  /** Why it waits for a person: a step cannot be done, or the repairs are used up. */
  need?: { step: FinalStep; repairs?: number; text: string };
}

export const NO_CHECKS: PlanState = { failed_by: [], repairs: 0 };

type Rules = Pick<PlanTerms, "final_verify" | "final_review">;

/** The state in which the checks of a new tip begin. */
export function beginChecks(state: PlanState, tip: string, rules: Rules): PlanState {
  const next = rules.final_verify && state.cold !== tip ? "verify" : reviewOf({ ...state, tip }, rules);
  return { ...state, tip, next, failed_by: [], need: undefined };
}

function reviewOf({ approved, tip }: PlanState, rules: Rules): "review" | undefined {
  return rules.final_review && approved !== tip ? "review" : undefined;
}

/** `wantsRepair` says that a task is to be made of the result. */
export function afterFinalStep(
  before: PlanState,
  { kind, agent }: { kind: FinalStep; agent: string },
  result: StepResult,
  rules: Rules,
): { state: PlanState; wantsRepair?: true } {
  const { outcome, text = "", work } = result;
  const need = { step: kind, text: kind === "verify" ? ending(text) : opening(text) };
  const notes = [...new Set([...before.notes ?? [], ...result.notes ?? []])];
  const state = { ...before, notes, judged: work?.base ?? before.judged, failed_by: [] };
  switch (outcome) {
    case "passed":
      return { state: { ...state, next: reviewOf(state, rules) } };
    case "approved": {
      const verdict = { verdict: "approve", reviewer: agent, approved: state.tip } as const;
      return { state: { ...state, ...verdict, next: undefined, findings: undefined } };
    }
    case "changes":
    case "failed": {
      const found: PlanState = outcome === "failed"
        ? state
        : { ...state, verdict: "changes", reviewer: agent, findings: text };
      if (state.repairs >= MOST_REPAIRS) {
        return { state: { ...found, need: { ...need, repairs: state.repairs } } };
      }
      return {
        state: { ...found, next: undefined, tip: undefined, repairs: state.repairs + 1 },
        wantsRepair: true,
      };
    }
    case "question":
    case "error":
      return { state: { ...state, need } };
    case "crashed":
    case "no_verdict": {
      const failed_by = [...before.failed_by, agent];
      return { state: { ...before, failed_by, need: failed_by.length < STEP_ATTEMPTS ? undefined : need } };
    }
    default:
      return { state: before };
  }
}

/** After `plan run`. Findings that outlasted their repairs are checked again only if something has changed. */
export function resumedChecks(state: PlanState, branchTip: string | undefined, rules: Rules): PlanState {
  if (!state.next) return state;
  const isWanted = state.next === "review" ? rules.final_review : rules.final_verify;
  const isUnchanged = state.need?.repairs !== undefined && state.judged === branchTip;
  if (isWanted && (!state.need || (isUnchanged && state.next === "review"))) return state;
  return beginChecks(
    { ...state, cold: state.judged === branchTip ? state.cold : undefined },
    state.tip!,
    rules,
  );
}
