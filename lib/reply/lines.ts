// The one-line replies that the command line and the MCP server share.
import { BusError, messageOf } from "../base/errors.ts";
import type { OutputOf } from "../bus/operations.ts";

export const NO_TASK = "NO_TASK";

export function errorLine(error: unknown): string {
  const message = messageOf(error).replace(/\s*[\r\n]\s*/g, " ");
  if (error instanceof BusError) return `ERROR: ${message}`;
  return `ERROR: ${message}. Set IAB_DEBUG=1 to see where it came from.`;
}

export function registered({ agent, created, budgets_not_copied: kept }: OutputOf<"register">): string {
  const note = kept.length > 0 ? ` The bus keeps its own cap and fallback for ${kept.join(", ")}.` : "";
  return `OK: ${agent} is ${created ? "" : "already "}registered.${note}`;
}

export function pushed({ task_id, agent, pushed_to, state, repeated, warning }: OutputOf<"push">): string {
  const route = agent === pushed_to ? "" : ` (moved from ${pushed_to})`;
  const news = repeated ? "was pushed before, and is" : "is";
  return withWarning(`OK: ${task_id} ${news} ${state} for ${agent}${route}.`, warning);
}

export function published({ task_id, status, repeated }: OutputOf<"publish">): string {
  return `OK: ${task_id} ${repeated ? "was already" : "is"} ${status}.`;
}

export function extended({ task_id, attempt, lease_deadline, run }: OutputOf<"extend">): string {
  return `OK: ${task_id} (attempt ${attempt}) is held until ${run ? `run ${run} ends` : lease_deadline}.`;
}

export function cancelled({ task_id, repeated }: OutputOf<"cancel">): string {
  return `OK: ${task_id} ${repeated ? "was already" : "is"} cancelled.`;
}

export function requeued({ task_id, agent, state, warning }: OutputOf<"requeue">): string {
  return withWarning(`OK: ${task_id} is ${state} for ${agent}.`, warning);
}

function withWarning(line: string, warning: string | null): string {
  return warning ? `${line} ${warning.replace(/^It is queued for \S+, but /, "But ")}` : line;
}
