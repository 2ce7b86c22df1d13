// Stores a task's result.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { failureIn } from "../../base/markers.ts";
import { isSharedQueue } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAddress } from "../agents/addresses.ts";
import { creditWork } from "../budgets/spending.ts";
import type { Caller } from "../caller.ts";
import { operation } from "../operation.ts";
import { refuseOwnedTask } from "../queue-owner.ts";
import {
  agentName,
  dollars,
  filledText,
  flag,
  MAX_TEXT_BYTES,
  positive,
  taskId,
  tokenCount,
} from "../schemas.ts";
import { requireNumberedClaim } from "./leases.ts";
import { dismissHolder, settleTask } from "./lifecycle.ts";
import { reviewedWorkOf } from "./reviews.ts";
import { isSettled, requireTask, resultOf, type TaskRow } from "./rows.ts";

export const publish = operation({
  input: v.object({
    agent: agentName,
    task_id: taskId,
    content: filledText(MAX_TEXT_BYTES),
    attempt: v.optional(positive),
    cost_usd: v.optional(dollars),
    tokens: v.optional(tokenCount),
    force: flag,
    failed: flag,
  }),
  access: (input) =>
    input.force ? "admin" : isSharedQueue(input.agent) ? { holdsTask: "task_id" } : { actsAs: "agent" },
  mode: "write",
  async run(tx, caller, { content, attempt, force, failed, ...input }) {
    const named = await resolveAddress(tx, caller, input.agent);
    const held = await requireTask(tx, caller, input.task_id);
    // A shared queue's name stands for whoever took the task from it.
    const agent = (!force && named === held.agent && isSharedQueue(named) && held.holder) || named;
    refuseOwnedTask(caller, held, "published");
    const status: "done" | "failed" = failed || failureIn(content) !== undefined ? "failed" : "done";
    const earlier = await resultOf(tx, held);
    if (
      earlier?.author === agent && earlier.content === content && (!failed || earlier.status === "failed") &&
      (attempt ?? earlier.attempt) === earlier.attempt
    ) {
      return { task_id: held.id, status: earlier.status, repeated: true };
    }
    if (force) requireForceable(caller, held);
    else requireNumberedClaim(held, agent, attempt);
    // A current claim was checked for self-review when it was made. After a lease has run out, the
    // reviewed work may have got another author, so it is checked again.
    if (force || held.state !== "claimed") await refuseOwnWork(tx, held, agent);

    if (force) await dismissHolder(tx, caller, held, "settled", agent);
    const task = await settleTask(tx, held, { status, author: agent, content, forced: force });
    await creditWork(tx, task, agent, caller.run ?? (force ? null : task.run_id), {
      ...input,
      settled: true,
    });
    return { task_id: task.id, status, repeated: false };
  },
});

function requireForceable(caller: Caller, task: TaskRow): void {
  if (!isSettled(task)) return;
  const wayOut = task.state === "done"
    ? "Push a new task instead."
    : `First: ${caller.program} requeue ${task.id}`;
  throw new BusError("conflict", `${task.id} is already ${task.state}, and is never overwritten. ${wayOut}`);
}

async function refuseOwnWork(tx: Tx, task: TaskRow, agent: string): Promise<void> {
  const work = await reviewedWorkOf(tx, task, agent);
  if (!work) return;
  throw new BusError(
    "conflict",
    `no self-review: ${agent} wrote ${work}. Publish ${task.id} as another agent.`,
  );
}
