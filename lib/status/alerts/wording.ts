// What an alert's command is given.
import { plural } from "../../base/words.ts";
import type { EndedPlan } from "./alerts.ts";
import type { Concern } from "../attention.ts";
import { commandLine } from "../../bus/wording/actions.ts";
import { describeConcern } from "../wording/concerns.ts";
import { EXACT_TIMES } from "../../bus/wording/phrases.ts";

export interface Alert {
  kind: string;
  task_id: string | null;
  agent: string | null;
  problem: string;
  next: string;
}

export function wordAlert(about: { concern: Concern } | { plan: EndedPlan }, program: string): Alert {
  if ("concern" in about) {
    const { kind, task_id, agent, action } = about.concern;
    const problem = describeConcern(about.concern, EXACT_TIMES);
    return { kind, task_id, agent, problem, next: commandLine(action, program) };
  }
  const { name, outcome, merged, cost_usd, estimated } = about.plan;
  const cost = cost_usd === null ? "" : `, for ${estimated ? "about " : ""}$${cost_usd.toFixed(2)}`;
  return {
    kind: `plan_${outcome}`,
    task_id: null,
    agent: null,
    problem: `The plan ${name} is ${outcome}: ${plural(merged, "task")} merged${cost}`,
    next: commandLine({ kind: "show_plan", name }, program),
  };
}

export function describeFailedAlerts({ count, error }: { count: number; error: string }): string {
  return `${plural(count, "alert")} could not be sent: ${error}`;
}
