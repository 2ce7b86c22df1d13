// What `plan check` prints on a terminal.
import { plural } from "../../base/words.ts";
import type { PlanTaskInput } from "../../bus/plans/inputs.ts";
import { money } from "../../reply/display.ts";
import type { ReplyOf } from "../../reply/replies.ts";
import { type Line, wrap } from "./screen.ts";

type Report = ReplyOf<"showPlan">;

export interface CheckedPlan extends Pick<Report, "name" | "branch" | "base" | "review" | "budget_usd"> {
  setup: string;
  verify: string;
  parallel: number;
  rounds: number;
  tasks:
    (Pick<PlanTaskInput, "id" | "title" | "after" | "agents" | "reviewers"> & { verify: string | null })[];
}

export function checkView(plan: CheckedPlan, next: string, width: number): Line[] {
  const fact = (name: string, value: string) => wrap(["  ", [name.padEnd(10), "dim"]], value, width);
  const limits = `${plural(plan.parallel, "agent step")} at once, ${plural(plan.rounds, "round")} a task, ` +
    (plan.budget_usd === null ? "no budget" : `a budget of ${money(plan.budget_usd)}`);
  const ownReview =
    { human: "you", off: "nobody", any: "any agent, its author if no other can", agent: "" }[plan.review];
  return [
    ...wrap(
      [],
      `OK: ${plan.name} has ${plural(plan.tasks.length, "task")}, for ${plan.branch} from ${
        plan.base.slice(0, 7)
      }.`,
      width,
    ),
    ...fact("setup", plan.setup || "none"),
    ...fact("verify", plan.verify || "none, so the work is not tested"),
    ...fact("review", ownReview || "another agent"),
    ...fact("limits", limits),
    ...plan.tasks.flatMap(({ id, title, after, agents, reviewers, verify }): Line[] => [
      [],
      ...wrap([[id, "bold"], ": "], title, width),
      ...fact("after", after.join(", ") || "none"),
      ...fact("agent", agents.join(", ")),
      ...reviewers.length > 0 ? fact("reviewer", reviewers.join(", ")) : [],
      ...verify ? fact("verify", verify) : [],
    ]),
    [],
    ["Next: ", [next, "cyan"]],
  ];
}
