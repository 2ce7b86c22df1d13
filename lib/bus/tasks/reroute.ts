// `cancel` and `requeue`. Both take a task away from whoever holds it, whose result is then refused.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { isSharedQueue } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAddress } from "../agents/addresses.ts";
import { applyFallbacks } from "../budgets/fallback.ts";
import type { Caller } from "../caller.ts";
import { journal } from "../journal.ts";
import { requireAccepted } from "../machines/senders.ts";
import { operation } from "../operation.ts";
import { agentName, flag, taskId } from "../schemas.ts";
import { dismissHolder, restartTask, settleTask, STOP_WAIT } from "./lifecycle.ts";
import { forgetDeclines } from "./offers.ts";
import { refuseSelfReview } from "./reviews.ts";
import { changeTask, isSettled, requireTask, type TaskRow } from "./rows.ts";
import { obstacleTo } from "./why.ts";

export const cancel = operation({
  input: v.object({ task_id: taskId }),
  access: { ownsTask: "task_id" },
  mode: "write",
  async run(tx, caller, input) {
    const task = await requireTask(tx, caller, input.task_id);
    if (task.state === "cancelled") return { task_id: task.id, repeated: true };
    if (task.state === "failed") return dismiss(tx, task);
    if (isSettled(task)) {
      throw new BusError(
        "conflict",
        `${task.id} is already ${task.state}, so there is nothing to cancel. See: ${caller.program} result ${task.id}`,
      );
    }
    await cancelTask(tx, caller, task);
    return { task_id: task.id, repeated: false };
  },
});

export const requeue = operation({
  input: v.object({ task_id: taskId, to: v.optional(agentName), unless_claimed: flag }),
  access: { ownsTask: "task_id" },
  mode: "write",
  async run(tx, caller, input) {
    const before = await requireTask(tx, caller, input.task_id);
    const { id, state } = before;
    if (state === "done") {
      throw new BusError(
        "conflict",
        `${id} is done, and its result is final. Push a new task with --replaces ${id}.`,
      );
    }
    if (state === "claimed" && input.unless_claimed) {
      throw new BusError("conflict", `${before.holder} has claimed ${id} meanwhile, and keeps it.`);
    }
    const wasDeclined = isSharedQueue(before.agent) && await forgetDeclines(tx, before);
    if (!input.to && !wasDeclined && (state === "queued" || state === "blocked")) {
      throw new BusError(
        "conflict",
        `${id} is already ${state}. To move it: ${caller.program} requeue ${id} --to AGENT`,
      );
    }
    const agent = input.to ? await resolveAddress(tx, caller, input.to) : before.agent;
    await requireAccepted(tx, caller, agent);
    await refuseSelfReview(tx, before, agent);
    const runIsStopping = await dismissHolder(tx, caller, before, "requeued");
    await restartTask(tx, before, agent, runIsStopping ? tx.now + STOP_WAIT : undefined);
    await applyFallbacks(tx);
    const task = await requireTask(tx, caller, id);
    return {
      task_id: id,
      agent: task.agent,
      state: task.state,
      obstacle: await obstacleTo(tx, caller, task),
    };
  },
});

/** Cancels a failed task. Its result stays in its history. */
async function dismiss(tx: Tx, task: TaskRow) {
  await journal(tx, "cancel", task, { was: task.state });
  await changeTask(tx, task, { state: "cancelled", result_seq: null, holder: null });
  return { task_id: task.id, repeated: false };
}

export async function cancelTask(tx: Tx, caller: Caller, task: TaskRow, replacedBy?: string): Promise<void> {
  await settleTask(tx, task, { status: "cancelled", replacedBy });
  await dismissHolder(tx, caller, task, "cancelled");
}
