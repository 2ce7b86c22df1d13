// A plan's task in a few words, for the page and the report. It runs in the browser too.
import { BUS_NAME, OPERATOR } from "../../base/names.ts";
import { listSome } from "../../base/words.ts";
import { costText, relativeTimes } from "./display.ts";
import { describeHolds } from "../../plans/wording.ts";
import type { ReplyOf } from "../../bus/operations.ts";

export type PlanEntry = ReplyOf<"showPlan">["tasks"][number];

/** Who is at it, or who wrote and reviewed it. */
export function storyOf(task: PlanEntry, now: number): string {
  const { step, authors, reviewer, rounds, waits_for, status } = task;
  if (waits_for.length > 0) return describeHolds(waits_for, relativeTimes(now));
  if (status === "waiting" && rounds === 0) {
    return task.after.length > 0 ? `after ${listSome(task.after, 3)}` : "";
  }
  const parts = step ? [step.agent !== BUS_NAME && step.agent, `round ${rounds}`, step.activity] : [
    authors.length > 0 && `by ${authors.join(" and ")}`,
    reviewer === OPERATOR
      ? "approved by you"
      : reviewer
      ? `reviewed by ${reviewer}${task.reviewer_wrote ? ", who also wrote it" : ""}`
      : status === "merged" && "not reviewed",
    status === "merged" && (!task.tested ? "not tested" : task.flaky && "tests flaky"),
    task.left_out.length > 0 && `left out ${listSome(task.left_out, 3)}`,
    rounds > 1 && `${rounds} rounds`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** The check of the whole branch that is running, or else the last verdict. */
export function describeFinal(
  { run, step, verdict, reviewer }: NonNullable<ReplyOf<"showPlan">["final"]>,
): string {
  if (!step && !verdict) return "No final review has judged the branch";
  const check = step === "verify" ? "last test, in a fresh tree," : "final review";
  if (run || !verdict) return `The ${check} ${run ? "is running" : "is not done"}`;
  return `${reviewer} ${verdict === "approve" ? "approved the whole branch" : "asked for changes"}`;
}

export function describeReplay({ replay, branch }: ReplyOf<"showPlan">): string | undefined {
  if (!replay) return undefined;
  return `${branch} is being ${replay.kind}d: commit ${replay.done + 1} of ${replay.total}`;
}

export function costOfEntry(
  entry: Pick<PlanEntry, "cost_usd" | "unpriced_steps" | "cost_is_estimate">,
): string {
  return costText({ ...entry, unpriced_runs: entry.unpriced_steps });
}

export function costOfPlan({ tasks, ...plan }: ReplyOf<"showPlan">): string {
  return costOfEntry({ ...plan, unpriced_steps: tasks.reduce((sum, task) => sum + task.unpriced_steps, 0) });
}
