// Who may write or review a task.
import { harnessOf } from "../base/names.ts";
import type { PlanTerms } from "./state/inputs.ts";
import type { TaskState } from "./task-state.ts";

/** Who the plan allows on a task, each in order of preference. */
export interface Team {
  agents: string[];
  reviewers: string[];
}

type History = Pick<TaskState, "next" | "authors" | "failed_by" | "hand_over">;
type Rules = Pick<PlanTerms, "review" | "providers">;

/** The agents for a task's next step, in groups from the most wanted to the least. */
export function candidatesFor(
  team: Team,
  { next, authors, failed_by, hand_over }: History,
  rules: Rules,
): string[][] {
  const author = authors.at(-1) ?? "";
  const groups = next === "work"
    ? nextWriters(writersOf(team, rules.review), author, hand_over)
    : otherReviewers(team, authors, rules);
  const hasFailed = (agent: string) => failed_by.includes(agent);
  return [
    ...groups.map((group) => group.filter((agent) => !hasFailed(agent))),
    groups.flat().filter(hasFailed).sort((a, b) => failed_by.lastIndexOf(a) - failed_by.lastIndexOf(b)),
    // Under `review: any` the author is a last resort, even after the other reviewer has crashed.
    next === "review" && rules.review === "any" ? authors.slice(-1) : [],
  ];
}

/** iab picks an author only if another agent can review the work. */
export function writersOf({ agents, reviewers }: Team, review: PlanTerms["review"]): string[] {
  return agents.filter((agent) =>
    review !== "agent" || reviewers.some((other) => !isSameClient(other, agent))
  );
}

/** A task stays with its author unless it is handed over. The list goes from the cheapest to the strongest. */
function nextWriters(writers: string[], author: string, handOver: History["hand_over"]): string[][] {
  const usual = writers.toSorted((a, b) => Number(b === author) - Number(a === author));
  if (!handOver) return [usual];
  const wanted = "to" in handOver ? [handOver.to] : writers.slice(writers.indexOf(handOver.from) + 1);
  return [...wanted.map((agent) => [agent]), usual.filter((agent) => !wanted.includes(agent))];
}

/** The client that wrote the latest round cannot review it. Best is one that wrote no round, of another provider. */
function otherReviewers({ reviewers }: Team, authors: string[], { providers }: Rules): string[][] {
  const author = authors.at(-1) ?? "";
  const sharesProvider = (agent: string) =>
    Number(agent in providers && providers[agent] === providers[author]);
  const others = reviewers.filter((agent) => !isSameClient(agent, author))
    .sort((a, b) => sharesProvider(a) - sharesProvider(b));
  const wrote = (agent: string) => authors.some((name) => isSameClient(name, agent));
  return [others.filter((agent) => !wrote(agent)), others.filter(wrote)];
}

function isSameClient(one: string, other: string): boolean {
  return harnessOf(one) === harnessOf(other);
}
