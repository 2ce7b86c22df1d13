// The one-line replies that the command line and the MCP server share.
import { BusError, messageOf } from "../../base/errors.ts";
import { commandLine } from "../../bus/wording/actions.ts";
import { EXACT_TIMES } from "../../bus/wording/phrases.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { describeObstacle } from "./why.ts";

export const NO_TASK = "NO_TASK";

export function errorLine(error: unknown): string {
  const message = messageOf(error).replace(/\s*[\r\n]\s*/g, " ");
  if (error instanceof BusError) return `ERROR: ${message}`;
  return `ERROR: ${message}. Set IAB_DEBUG=1 to see where it came from.`;
}

export function registered({ agent, created, budgets_not_copied: kept }: ReplyOf<"register">): string {
  const note = kept.length > 0 ? ` The bus keeps its own cap and fallback for ${kept.join(", ")}.` : "";
  return `OK: ${agent} is ${created ? "" : "already "}registered.${note}`;
}

export function pushed(receipt: ReplyOf<"push">, program: string): string {
  const { task_id, agent, pushed_to, state, repeated } = receipt;
  const route = agent === pushed_to ? "" : ` (moved from ${pushed_to})`;
  const news = repeated ? "was pushed before, and is" : "is";
  return withWarning(`OK: ${task_id} ${news} ${state} for ${agent}${route}.`, receipt, program);
}

export function published({ task_id, status, repeated }: ReplyOf<"publish">): string {
  return `OK: ${task_id} ${repeated ? "was already" : "is"} ${status}.`;
}

export function extended({ task_id, attempt, lease_deadline, run }: ReplyOf<"extend">): string {
  return `OK: ${task_id} (attempt ${attempt}) is held until ${run ? `run ${run} ends` : lease_deadline}.`;
}

export function cancelled({ task_id, repeated }: ReplyOf<"cancel">): string {
  return `OK: ${task_id} ${repeated ? "was already" : "is"} cancelled.`;
}

export function requeued(receipt: ReplyOf<"requeue">, program: string): string {
  const { task_id, agent, state } = receipt;
  return withWarning(`OK: ${task_id} is ${state} for ${agent}.`, receipt, program);
}

function withWarning(
  line: string,
  { obstacle }: Pick<ReplyOf<"push">, "obstacle">,
  program: string,
): string {
  if (!obstacle) return line;
  return `${line} ${describeObstacle(obstacle, EXACT_TIMES)}. Next: ${commandLine(obstacle.action, program)}`;
}

export function declined({ task_id, agent, by, state }: ReplyOf<"decline">): string {
  return state === "failed"
    ? `OK: ${by} declined ${task_id}, which is failed.`
    : `OK: ${by} declined ${task_id}, which goes back to the queue ${agent} for the other agents.`;
}

export function renamed({ agent, was, in_roster }: ReplyOf<"rename">): string {
  const note =
    ` The roster still lists ${was}. Change its name there too, or its cap and launch block do not follow.`;
  return `OK: ${was} is now ${agent}.${in_roster ? note : ""}`;
}
