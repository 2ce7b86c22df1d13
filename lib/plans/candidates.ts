// Who may write or review a task.
import { harnessOf } from "../base/names.ts";
import type { PlanTerms } from "./state/inputs.ts";
import type { TaskState } from "./task-state.ts";
import type { PlanTask } from "./state/tables.ts";

/** The agents for a task's next step, in groups from the most wanted to the least, each in order of preference. */
export function candidatesFor({ spec, taskState }: PlanTask, terms: PlanTerms): string[][] {
  const groups = taskState.next === "work"
    ? writers(spec, taskState, terms)
    : reviewers(spec, taskState, terms);
  const hasFailed = (agent: string) => taskState.failed_by.includes(agent);
  // Under `review: any` the author is a last resort, even after the other reviewer has crashed.
  const lastResort = taskState.next === "work" ? [] : groups.splice(-1);
  return [
    ...groups.map((group) => group.filter((agent) => !hasFailed(agent))),
    groups.flat().filter(hasFailed)
      .sort((a, b) => taskState.failed_by.lastIndexOf(a) - taskState.failed_by.lastIndexOf(b)),
    ...lastResort,
  ];
}

export function leavesReviewer(agent: string, reviewers: string[], review: PlanTerms["review"]): boolean {
  return review !== "agent" || reviewers.some((reviewer) => harnessOf(reviewer) !== harnessOf(agent));
}

function writers(spec: PlanTask["spec"], { authors }: TaskState, { review }: PlanTerms): string[][] {
  const allowed = spec.agents.filter((agent) => leavesReviewer(agent, spec.reviewers, review));
  return [allowed.sort((a, b) => Number(b === authors.at(-1)) - Number(a === authors.at(-1)))];
}

function reviewers(
  spec: PlanTask["spec"],
  { authors }: TaskState,
  { review, providers }: PlanTerms,
): string[][] {
  const author = authors.at(-1) ?? "";
  const sharesProvider = (agent: string) =>
    Number(agent in providers && providers[agent] === providers[author]);
  const others = spec.reviewers.filter((agent) => harnessOf(agent) !== harnessOf(author))
    .sort((a, b) => sharesProvider(a) - sharesProvider(b));
  const wrote = (agent: string) => authors.some((name) => harnessOf(name) === harnessOf(agent));
  return [others.filter((agent) => !wrote(agent)), others.filter(wrote), review === "any" ? [author] : []];
}
