// Plans in words.
import { tellsOfFailure } from "../base/markers.ts";
import { BUS_NAME } from "../base/names.ts";
import { listSome, MORE_LINES, plural, quoted, shortened } from "../base/words.ts";
import type { Reason } from "../bus/causes.ts";
import type { EventData } from "../bus/journal.ts";
import { phrase, type Phrases, type Times } from "../bus/wording/phrases.ts";
import { describeLaunch } from "../bus/wording/runs.ts";
import type { AgentHold } from "./decide.ts";
import type { Evidence, LeftOutReason, StepOutcome } from "./state/inputs.ts";
import type { NeedCauses } from "./state/needs.ts";
import { STEP_ATTEMPTS } from "./task-state.ts";

type Step = EventData["step"];

const STEP_NAMES = { work: "work", verify: "tests", review: "review", merge: "merge", save: "saving" };

const OUTCOMES: Record<StepOutcome, string> = {
  finished: "finished",
  question: "asked a question",
  error: "reported an error",
  rejected: "sent the work back",
  saved: "kept the edits in its folder",
  passed: "passed",
  failed: "failed",
  approved: "approved",
  changes: "asked for changes",
  no_verdict: "gave no clear verdict",
  conflict: "met a conflict",
  merged: "put it on the branch",
  red_tip: "found that the branch's tip fails too",
  broken: "could not go on",
  crashed: "crashed",
  limited: "was refused by its vendor",
  unreachable: "could not reach its model",
  interrupted: "was stopped",
};

const LAST_ROUND: Partial<Record<StepOutcome, string>> = {
  failed: "the tests still fail",
  changes: "the reviewer still asks for changes",
  conflict: "it conflicts with the branch again",
};

/** Each is a sentence without its full stop, which may be followed by lines of an agent's or a command's text. */
const NEEDS: Phrases<NeedCauses> = {
  question: ({ agent, text }) => `${agent} asks: ${text}`,
  error: ({ agent, text }) => `${agent} cannot go on: ${text}`,
  rounds: ({ rounds, last, text }) =>
    `After ${plural(rounds, "round")}, ${LAST_ROUND[last] ?? "iab still sends it back"}:\n${text}`,
  attempts: ({ step, text }) => `Its ${step} step failed ${STEP_ATTEMPTS} times; the last time: ${text}`,
  review: () => "It waits for your review",
  empty: () => "It changed nothing, and the plan has no reviewer to say whether that is right",
  tests_changed: ({ text }) =>
    `The existing tests fail on its code, and the plan has no reviewer to accept that:\n${text}`,
  timeout: ({ command }) =>
    `${
      quoted(command)
    } timed out twice. If the suite has grown, raise verify_timeout; if the task hangs it, answer the task`,
  taken: ({ text }) =>
    text
      ? `What you approved cannot be merged. Mend it in the folder that \`take\` prints, or give \`approve\` a --message:\n${text}`
      : "You have taken it over. Edit the folder that `take` prints, and then approve it or answer",
  final: ({ step, repairs, text }) =>
    repairs === undefined
      ? `The last ${STEP_NAMES[step]} of the whole branch could not be done:\n${text}`
      : step === "verify"
      ? `After ${
        plural(repairs, "repair")
      }, the branch still fails in a fresh tree. Mend it there, or add a task:\n${text}`
      : `After ${
        plural(repairs, "repair")
      }, the final review still asks for changes. Commit them to the branch, ` +
        `add a task, or set "final_review: off":\n${text}`,
  red_tip: ({ command, text, onto }) =>
    `${quoted(command)} fails on ${
      onto ? `${onto.slice(0, 7)}, which the commits are replayed on` : "the tip of the plan's branch itself"
    }:\n${text}`,
  broken: ({ text }) => `The plan cannot go on: ${text}`,
  budget: ({ budget_usd, spent_usd }) =>
    `The plan has cost $${spent_usd.toFixed(2)}, and its budget is $${budget_usd.toFixed(2)}; ` +
    "raise budget_usd to go on",
  held: ({ step, holds }, times) => `Nobody can take its ${step} step: ${describeHolds(holds, times)}`,
  checked_out: ({ branch, path }) => `Merging waits while ${branch} is checked out in ${path}`,
  off_branch: ({ branch, commit }) => `It was merged as ${commit.slice(0, 7)}, but is no longer on ${branch}`,
  after_cancelled: ({ task_id }) => `It comes after ${task_id}, which was cancelled`,
  paused: () => "The plan is paused",
  unserved: ({ host }) => `Nothing on ${host} serves the plan`,
};

const LEFT_OUT_REASONS: Record<LeftOutReason, string> = {
  ignored: "ignored by git",
  generated: "also written by setup, verify or copy",
  set_aside: "stashed, or committed on another branch",
  plan_file: "the plan's own file",
  submodule: "inside a submodule",
};

/** A line for each reason, with its paths. */
export function describeLeftOut(reasons: Record<string, LeftOutReason>, most?: number): string[] {
  return [...Map.groupBy(Object.keys(reasons), (path) => reasons[path]!)]
    .map(([reason, paths]) => `${listSome(paths, most)} (${LEFT_OUT_REASONS[reason]})`);
}

/** What is known about a task's tests, beyond that they passed. */
export function describeEvidence({ old_tests, new_tests, accepted, unknown }: Evidence): string[] {
  return [
    old_tests === "changed" && `existing tests changed${accepted ? ` (accepted: ${accepted})` : ""}`,
    old_tests === "pass" && "old tests pass",
    new_tests === "fail_before" && "new tests fail without it",
    new_tests === "pass_before" && "new tests prove nothing new",
    unknown && `not known: ${unknown}`,
  ].filter((part) => typeof part === "string");
}

export function describeNeed(need: Reason<NeedCauses>, times: Times): string {
  return phrase(NEEDS, need, times).trimEnd();
}

/** On one line, with the beginning of an agent's text or a command's first failure, and a mark if there is more. */
export function summariseNeed(need: Reason<NeedCauses>, times: Times): string {
  const [first = "", ...rest] = describeNeed(need, times).split("\n").filter((line) => line.trim());
  // The last line of a command's text only says how it ended.
  const telling = quotesOutput(need) ? rest.find(tellsOfFailure) ?? rest.at(-2) ?? rest[0] : rest[0];
  const shown = first.endsWith(":") && telling ? [first, telling.trim()] : [first];
  const line = shortened(shown.join(" "), 400).replace(/[.:]$/, "");
  return shown.length <= rest.length ? line + MORE_LINES : line;
}

/** Whether its text is a command's output, of which the end says most. */
export function quotesOutput(need: Reason<NeedCauses>): boolean {
  return need.cause === "red_tip" || need.cause === "tests_changed" || need.cause === "taken" ||
    (need.cause === "final" && need.facts.step === "verify") ||
    (need.cause === "rounds" && need.facts.last === "failed");
}

export function describeHolds(holds: AgentHold[], times: Times): string {
  const each = holds.map(({ agent, reason }) =>
    `${agent}: ${
      reason ? describeLaunch(reason, times) : "the roster has no launch block for it on this machine"
    }`
  );
  return each.join("; ") || "every reviewer is of its author's harness";
}

export function describeOutcome(outcome: StepOutcome): string {
  return OUTCOMES[outcome] ?? outcome;
}

export function describeStep(step: Step, times: Times): string {
  if (step.phase === "wait") {
    return `merging waits while ${step.branch} is checked out in ${step.checked_out}`;
  }
  if (step.phase !== "start" && step.phase !== "end") {
    if (step.text) return `answered by a person: ${step.text}`;
    return `${{ answer: "resumed", approve: "approved", take: "taken over" }[step.phase]} by a person`;
  }
  const name = STEP_NAMES[step.kind];
  const hasAgent = step.agent !== BUS_NAME;
  if (step.phase === "start") {
    return `${name}${hasAgent ? ` by ${step.agent}` : ""} begun, round ${step.round}`;
  }
  if (step.merged) return `merged as ${step.merged.slice(0, 7)}`;
  const subject = step.outcome === "rejected"
    ? "iab"
    : hasAgent
    ? step.agent
    : step.outcome === "failed"
    ? "tests"
    : name;
  const place = step.kind === "merge" && step.outcome === "failed" ? " together with the branch's tip" : "";
  const ending = `${subject} ${describeOutcome(step.outcome)}${place}`;
  return step.need ? `${ending}; it needs you. ${summariseNeed(step.need, times)}` : ending;
}
