import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { isSharedQueue } from "../../base/names.ts";
import { beginningOf } from "../../base/words.ts";
import { resolveAddress, resolveAuthor } from "../agents/addresses.ts";
import { creditWork } from "../budgets/spending.ts";
import { journal } from "../journal.ts";
import { actAs } from "../machines/access.ts";
import { operation } from "../operation.ts";
import { refuseOwnedTask } from "../queue-owner.ts";
import { callersRun } from "../runs/rows.ts";
import { agentName, message, positive, taskId } from "../schemas.ts";
import { requireClaim } from "./leases.ts";
import { returnTask, settleTask } from "./lifecycle.ts";
import { recordDecline, takerOf } from "./offers.ts";
import { requireNumberedClaim } from "./publish.ts";
import { requireTask } from "./rows.ts";

const REASON_IN_JOURNAL = 500;

/** Turns a task down. In a shared queue it stays for the others. In a personal one it fails. */
export const decline = operation({
  input: v.object({
    agent: agentName,
    task_id: taskId,
    reason: message,
    attempt: v.optional(positive),
    by: v.optional(agentName),
  }),
  access: ({ agent, by }) =>
    !isSharedQueue(agent) ? { actsAs: "agent" } : by ? { actsAs: "by" } : { holdsTask: "task_id" },
  mode: "write",
  async run(tx, caller, { reason, attempt, ...input }) {
    const queue = await resolveAddress(tx, caller, input.agent);
    const task = await requireTask(tx, caller, input.task_id);
    refuseOwnedTask(caller, task, "declined");
    if (task.agent !== queue) {
      throw new BusError("conflict", `${task.id} is in ${task.agent}'s queue, not ${queue}'s.`);
    }
    const named = input.by && await resolveAuthor(tx, caller, input.by);
    const isHeld = task.state !== "queued" || attempt !== undefined;
    const holder = isHeld && task.holder !== queue ? task.holder : null;
    const by = named ?? holder ?? (await takerOf(tx, caller, queue, undefined)).name;
    if (holder !== null && named !== undefined) requireClaim(task, { agent: named, attempt });
    else if (isHeld) requireNumberedClaim(task, task.holder ?? queue, attempt);
    // The access rule has checked only the name that was given, and this claim is under the queue's.
    if (isHeld && holder === null && caller.machine) {
      await actAs(tx, { ...caller, machine: caller.machine }, queue);
    }
    const run = isHeld ? task.run_id : null;
    await creditWork(tx, task, holder ?? queue, caller.run ?? run, { settled: true });

    if (!isSharedQueue(queue)) {
      await journal(tx, "decline", task, { by, reason: beginningOf(reason, REASON_IN_JOURNAL) });
      const content = `DECLINED by ${by}: ${reason}`;
      await settleTask(tx, task, { status: "failed", author: queue, content, forced: !isHeld });
      return { task_id: task.id, agent: queue, by, state: "failed" as const };
    }
    await recordDecline(tx, task, by, reason);
    // Otherwise the queue would be launched again for the same task.
    if ((await callersRun(tx, caller))?.agent === queue) await recordDecline(tx, task, queue, reason);
    const cause = { cause: "declined", by, reason: beginningOf(reason, REASON_IN_JOURNAL) } as const;
    if (isHeld) await returnTask(tx, task, cause, { countAttempt: false });
    else await journal(tx, "decline", task, { by, reason: cause.reason });
    return { task_id: task.id, agent: queue, by, state: "queued" as const };
  },
});
