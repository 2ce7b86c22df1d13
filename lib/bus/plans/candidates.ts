// Who may write or review a task.
import { harnessOf } from "../../base/names.ts";
import type { PlanTerms } from "./inputs.ts";
import type { Standing } from "./next-step.ts";
import type { PlanTask } from "./rows.ts";

/** The agents for a task's next step, in groups from the most wanted to the least, each in order of preference. */
export function candidatesFor({ spec, standing }: PlanTask, terms: PlanTerms): string[][] {
  const groups = standing.next === "work" ? writers(spec, standing, terms) : reviewers(spec, standing, terms);
  const hasFailed = (agent: string) => standing.failed_by.includes(agent);
  // Under `review: any` the author is a last resort, even after the other reviewer has crashed.
  const lastResort = standing.next === "work" ? [] : groups.splice(-1);
  return [
    ...groups.map((group) => group.filter((agent) => !hasFailed(agent))),
    groups.flat().filter(hasFailed)
      .sort((a, b) => standing.failed_by.lastIndexOf(a) - standing.failed_by.lastIndexOf(b)),
    ...lastResort,
  ];
}

export function leavesReviewer(agent: string, reviewers: string[], review: PlanTerms["review"]): boolean {
  return review !== "agent" || reviewers.some((reviewer) => harnessOf(reviewer) !== harnessOf(agent));
}

function writers(spec: PlanTask["spec"], { authors }: Standing, { review }: PlanTerms): string[][] {
  const allowed = spec.agents.filter((agent) => leavesReviewer(agent, spec.reviewers, review));
  return [allowed.sort((a, b) => Number(b === authors.at(-1)) - Number(a === authors.at(-1)))];
}

function reviewers(
  spec: PlanTask["spec"],
  { authors }: Standing,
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
