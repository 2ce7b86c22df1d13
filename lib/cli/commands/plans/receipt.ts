import { sameHost } from "../../../base/names.ts";
import type { PlanServer } from "../../../plans/state/servers.ts";
import { fateOf } from "../../../runner/process/process-table.ts";
import { hostOf } from "../../../runner/supervisor/wake.ts";
import { commandLine } from "../../../bus/wording/actions.ts";
import type { ReplyOf } from "../../../bus/operations.ts";
import type { Invocation } from "../../invocation.ts";

/** The reply to a command that resumes a task. It names the command that runs the plan, if nothing does. */
export async function describeReceipt(
  invocation: Invocation,
  { task_id, plan }: ReplyOf<"answer">,
  news: string,
) {
  const line = `OK: ${task_id} ${news}.`;
  if (!plan) return line;
  const isHere = sameHost(plan.host, hostOf(await invocation.session()));
  if (isHere ? hasLiveServer(plan.servers) : plan.servers.length > 0) return line;
  const next = commandLine({ kind: "run_plan", source: plan.source }, invocation.program);
  return `${line} Nothing serves its plan now. Next${isHere ? "" : `, on ${plan.host}`}: ${next}`;
}

/** A server that was killed stays on the bus's list for a while. */
export function hasLiveServer(servers: PlanServer[]): boolean {
  return servers.some(({ pid, birth }) => ["alive", "unseen"].includes(fateOf(pid, birth)));
}
