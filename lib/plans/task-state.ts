// A task's way through work, verify, review and merge, as a pure function of what each step found.
import { BUS_NAME, OPERATOR } from "../base/names.ts";
import { shortened } from "../base/words.ts";
import type { Reason } from "../bus/causes.ts";
import type {
  AuthorSession,
  Evidence,
  LeftOutFile,
  PlanTerms,
  Proof,
  StepOutcome,
  StepResult,
} from "./state/inputs.ts";

/** How often one step may crash before its task needs a person. */
export const STEP_ATTEMPTS = 3;
/** For a merge that may have moved the branch, since only a further merge can find that out. It costs no money. */
const LANDING_ATTEMPTS = 10;
const MOST_KEPT = 50;
const FREE_CONFLICTS = 2;
const MOST_CHARS_IN_NEED = 2000;

/** `save` commits what a person, or a step with a dead keeper, left in a tree. */
export type StepKind = "work" | "verify" | "review" | "merge" | "save";

export function isAgentStep(kind: string): boolean {
  return kind === "work" || kind === "review";
}

/** Why a task waits for a person. */
export interface TaskNeeds {
  question: { agent: string; text: string };
  error: { agent: string; text: string };
  rounds: { rounds: number; last: StepOutcome; text: string };
  attempts: { step: StepKind; text: string };
  review: Record<never, never>;
  empty: Record<never, never>;
  tests_changed: { text: string };
  timeout: { command: string };
  /** `text` says why what the person approved was not merged. */
  taken: { text?: string };
}

export interface TaskState {
  /** While it needs a person, the step at which an answer resumes it. */
  next: Exclude<StepKind, "save">;
  round: number;
  /** The first of the rounds that count against the limit. An answer restarts the count. */
  first_round: number;
  conflicts: number;
  /** For each failed attempt at the next step, who made it. */
  failed_by: string[];
  /** The one who wrote last is last. */
  authors: string[];
  /** Its latest work, and the commit of the plan's branch that the work builds on. */
  work?: { commit: string; base: string };
  left_out?: LeftOutFile[];
  /** Identifies the files and commands that last passed. Later work clears it. */
  passed?: string;
  flaky?: true;
  /** Whether the files that last passed did so in a cold tree. */
  cold?: boolean;
  evidence?: Evidence;
  /** The work that its last review judged. */
  reviewed?: { commit: string; base: string };
  /** Reviewers' failing tests, which are part of the work and have to pass as they were written. */
  proofs?: Proof[];
  /** Reviewers' tests that passed, so that their findings did not reproduce. */
  unproved?: string[];
  notes?: string[];
  refused?: string[];
  session?: AuthorSession;
  /** Who is to write the next round: the agent that a person named, or the one after an author that kept failing. */
  hand_over?: { to: string } | { from: string };
  approved_by?: string;
  /** The tip was broken when it was last verified, so the mended tip has to be merged in first. */
  needs_tip?: true;
  /** The commit that the branch was about to be moved to. It may be there even if the step never said so. */
  landing?: string;
  merged?: string;
  absorbed?: boolean;
  /**
   * While a person's folder holds its latest work: they are editing it; they have approved or answered, and it has
   * to be saved; or what they approved is being tested.
   */
  taken?: "editing" | "returned" | "approved";
  /** How many such folders it has had. */
  takes?: number;
  need?: Reason<TaskNeeds>;
}

export const NOT_STARTED: TaskState = {
  next: "work",
  round: 1,
  first_round: 1,
  conflicts: 0,
  failed_by: [],
  authors: [],
};

type Rules = Pick<PlanTerms, "review" | "rounds" | "escalate_after">;

export function afterStep(
  before: TaskState,
  step: { kind: StepKind; agent: string },
  result: StepResult,
  rules: Rules,
): TaskState {
  const { outcome, text = "", command } = result;
  const isRefused = outcome === "rejected" || (outcome === "failed" && !result.timed_out);
  const refusal = outcome === "failed" ? `$ ${command}\n${ending(text)}` : opening(text);
  if (before.taken && step.kind === "save" && step.agent === BUS_NAME) {
    if (before.taken === "editing") return before;
    if (isRefused) return takenOver(before, refusal);
    return outcome === "saved" ? withPersonsWork(before, result) : moveOn(before, step, result, rules);
  }
  // The person's own edits go back to the person. A clash with other tasks, which their folder lacks, does not.
  if (before.taken === "approved" && step.kind === "verify" && isRefused) return takenOver(before, refusal);
  const after = moveOn(before, step, result, rules);
  if (before.taken === "editing") return takenOver(after);
  return after.approved_by ? after : { ...after, taken: undefined };
}

/** A person has the task from now on. It keeps its folder for as long as no agent has gone on from there. */
export function takenOver(task: TaskState, text?: string): TaskState {
  const takes = (task.takes ?? 0) + Number(!task.taken);
  return { ...backToWork(task), taken: "editing", takes, need: { cause: "taken", facts: { text } } };
}

/** The person is listed first, since the last of the authors is the agent that may not review. */
function withPersonsWork(task: TaskState, { work, wrote, left_out }: StepResult): TaskState {
  const authors = wrote ? [...new Set([OPERATOR, ...task.authors])] : task.authors;
  return {
    ...task,
    work,
    left_out,
    authors,
    session: undefined,
    taken: task.approved_by ? "approved" : undefined,
  };
}

function moveOn(
  before: TaskState,
  step: { kind: StepKind; agent: string },
  result: StepResult,
  rules: Rules,
): TaskState {
  const task = withFindings(withWork(before, step.agent, result), step.kind, result);
  const { outcome, text = "" } = result;
  switch (outcome) {
    case "finished":
      return moveTo(task, "verify");
    case "passed":
      return afterTests(
        { ...task, passed: result.passed, cold: result.cold, needs_tip: undefined },
        !!result.empty,
        rules,
      );
    case "approved":
      return moveTo({ ...task, approved_by: task.approved_by ?? step.agent }, "merge");
    case "merged":
      return { ...moveTo(task, "merge"), merged: result.merged, absorbed: result.absorbed };
    case "question":
    case "error":
      return { ...task, need: { cause: outcome, facts: { agent: step.agent, text: opening(text) } } };
    case "conflict": {
      const counted = { ...task, conflicts: task.conflicts + 1 };
      return counted.conflicts <= FREE_CONFLICTS ? backToWork(counted) : nextRound(counted, result, rules);
    }
    case "failed":
      // Another round would only wait as long again.
      if (!result.timed_out) return nextRound(task, result, rules);
      return { ...moveTo(task, "verify"), need: { cause: "timeout", facts: { command: result.command! } } };
    case "rejected":
    case "changes":
      return nextRound(task, result, rules);
    case "crashed":
    case "no_verdict": {
      const failed_by = [...task.failed_by, step.agent];
      if (failed_by.length < (task.landing ? LANDING_ATTEMPTS : STEP_ATTEMPTS)) return { ...task, failed_by };
      return {
        ...task,
        failed_by,
        need: { cause: "attempts", facts: { step: step.kind, text: opening(text) } },
      };
    }
    case "red_tip":
      return task.next === "verify" ? { ...task, needs_tip: true } : task;
    case "limited":
    case "unreachable":
    case "interrupted":
    case "saved":
    case "broken":
      return task;
  }
}

/** After an answer or an edit. `rework` sends it to an author, wherever it stopped. */
export function resumed(task: TaskState, rework = false): TaskState {
  const next = rework ? "work" : task.next;
  const isNewRound = next === "work" && !!task.work && task.need?.cause !== "attempts";
  const round = task.round + Number(isNewRound);
  return {
    ...task,
    ...task.taken && { taken: "returned", approved_by: next === "work" ? undefined : task.approved_by },
    next,
    round,
    first_round: round,
    failed_by: [],
    need: undefined,
  };
}

export function approved(task: TaskState, by: string): TaskState {
  const after = { ...task, approved_by: by, need: undefined };
  if (task.taken) return moveTo({ ...after, taken: "returned", passed: undefined }, "verify");
  return moveTo(after, task.passed ? "merge" : "verify");
}

function withWork(before: TaskState, agent: string, result: StepResult): TaskState {
  const task = {
    ...before,
    work: result.work ?? before.work,
    session: result.session ?? before.session,
    left_out: result.left_out ?? before.left_out,
    flaky: result.flaky || before.flaky || undefined,
  };
  if (result.altered) return moveTo({ ...task, passed: undefined, approved_by: undefined }, "verify");
  if (!result.wrote) return task;
  const authors = [...task.authors.filter((author) => author !== agent), agent];
  return {
    ...task,
    authors,
    passed: undefined,
    approved_by: undefined,
    evidence: undefined,
    hand_over: undefined,
  };
}

/** Keeps what a step found for the report and for later steps. */
function withFindings(task: TaskState, kind: StepKind, result: StepResult): TaskState {
  const joined = (known: string[] = [], more: string[] = []) =>
    [...new Set([...known, ...more])].slice(0, MOST_KEPT);
  const { proof, accepted, evidence = task.evidence } = result;
  const isVerdict = kind === "review" && ["approved", "changes", "rejected"].includes(result.outcome);
  return {
    ...task,
    evidence: evidence && { ...evidence, accepted: accepted ?? evidence.accepted },
    reviewed: isVerdict ? result.work : task.reviewed,
    proofs: proof?.fails ? [...task.proofs ?? [], proof] : task.proofs,
    unproved: joined(task.unproved, proof?.fails ? [] : proof?.files),
    notes: joined(task.notes, result.notes),
    refused: joined(task.refused, result.refused),
  };
}

function afterTests(task: TaskState, isEmpty: boolean, { review }: Rules): TaskState {
  if (task.approved_by) return moveTo(task, "merge");
  if (review === "off" && task.evidence?.old_tests === "changed") {
    return {
      ...moveTo(task, "work"),
      need: { cause: "tests_changed", facts: { text: ending(task.evidence.failure) } },
    };
  }
  if (review === "off" && !isEmpty) return moveTo(task, "merge");
  if (review === "agent" || review === "any") return moveTo(task, "review");
  return { ...moveTo(task, "work"), need: { cause: review === "off" ? "empty" : "review", facts: {} } };
}

function nextRound(task: TaskState, { outcome: last, text = "" }: StepResult, rules: Rules): TaskState {
  const { rounds, escalate_after = rounds - 1 } = rules;
  const back = last === "changes" ? moveTo(task, "work") : backToWork(task);
  const failed = task.round - task.first_round + 1;
  if (failed < rounds) {
    const hand_over = failed % escalate_after === 0 ? { from: task.authors.at(-1)! } : undefined;
    return { ...back, round: task.round + 1, hand_over };
  }
  // The end of a test's output says most, and the beginning of anything else.
  const excerpt = last === "failed" ? ending(text) : opening(text);
  return { ...back, need: { cause: "rounds", facts: { rounds, last, text: excerpt } } };
}

function backToWork(task: TaskState): TaskState {
  return moveTo({ ...task, passed: undefined, approved_by: undefined, needs_tip: undefined }, "work");
}

function moveTo(task: TaskState, next: TaskState["next"]): TaskState {
  return { ...task, next, failed_by: [], landing: undefined };
}

export function opening(text: string): string {
  return shortened(text, MOST_CHARS_IN_NEED);
}

export function ending(text = ""): string {
  return text.length > MOST_CHARS_IN_NEED ? `…${text.slice(-MOST_CHARS_IN_NEED).toWellFormed()}` : text;
}
