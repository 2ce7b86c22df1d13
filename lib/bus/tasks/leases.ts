// A lease is the right to work on a claimed task for a time. These operations extend one, end it early,
// or decline the task.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { isSharedQueue } from "../../base/names.ts";
import { iso, toMs } from "../../base/time.ts";
import { shortened } from "../../base/words.ts";
import { findAgent, resolveAddress, resolveAuthor } from "../agents/addresses.ts";
import { creditWork } from "../budgets/spending.ts";
import { journal } from "../journal.ts";
import { actAs } from "../machines/access.ts";
import { operation } from "../operation.ts";
import { refuseOwnedTask } from "../queue-owner.ts";
import { holdForLimit, limitReport } from "../runs/limits.ts";
import { addRunData, callersRun, findRun } from "../runs/rows.ts";
import { agentName, dollars, leaseSeconds, message, positive, taskId, tokenCount } from "../schemas.ts";
import { DEFAULT_LEASE_SECONDS, mayTake, runInProgress } from "./claim.ts";
import { waitingState } from "./dependencies.ts";
import { leaseColumns, returnTask, settleTask } from "./lifecycle.ts";
import { recordDecline, takerOf } from "./offers.ts";
import { changeTask, requireTask, type TaskRow } from "./rows.ts";

export const extend = operation({
  input: v.object({
    task_id: taskId,
    lease_seconds: v.optional(leaseSeconds, DEFAULT_LEASE_SECONDS),
    attempt: v.optional(positive),
  }),
  access: { holdsTask: "task_id" },
  mode: "write",
  async run(tx, caller, input) {
    const held = await requireTask(tx, caller, input.task_id);
    refuseOwnedTask(caller, held, "extended");
    requireClaim(held, { attempt: input.attempt });
    const run = await runInProgress(tx, caller);
    if (
      held.state !== "claimed" && (!mayTake(held, held.holder!) || await waitingState(tx, held) === "blocked")
    ) {
      throw new BusError(
        "conflict",
        `the lease on ${held.id} ran out and the task is now ${held.state} for ${held.agent}. ` +
          "Publish soon: the result is accepted until the task is claimed again.",
      );
    }
    // A lease that merely ran out is taken up again, so that nobody pays for the same work twice.
    const task = await changeTask(
      tx,
      held,
      held.state === "claimed"
        ? { lease_deadline: Math.max(held.lease_deadline!, tx.now + toMs(input.lease_seconds)) }
        : leaseColumns(tx, { holder: held.holder!, run, seconds: input.lease_seconds }),
    );
    const lease_deadline = iso(task.lease_deadline!);
    await journal(tx, "extend", task, { attempt: task.attempts, until: lease_deadline });
    return { task_id: task.id, attempt: task.attempts, lease_deadline, run: task.run_id };
  },
});

/** Ends a lease early, for a holder that knows it will not finish. */
export const release = operation({
  input: v.object({
    task_id: taskId,
    attempt: positive,
    count_attempt: v.optional(v.boolean("must be true or false")),
    cost_usd: v.optional(dollars),
    tokens: v.optional(tokenCount),
    /** The holder's vendor refused it. That never uses an attempt. */
    limit: v.optional(limitReport),
  }),
  access: { holdsTask: "task_id" },
  mode: "write",
  async run(tx, caller, { limit, count_attempt = true, ...input }) {
    const task = await requireTask(tx, caller, input.task_id);
    refuseOwnedTask(caller, task, "given back");
    requireClaim(task, { attempt: input.attempt });
    if (task.state !== "claimed") return { task_id: task.id, retry_ms: null };
    await returnTask(tx, task, { cause: "released" }, { countAttempt: count_attempt && !limit });
    await creditWork(tx, task, task.holder!, task.run_id, { ...input, settled: false });
    if (!limit) return { task_id: task.id, retry_ms: null };
    const run = task.run_id === null ? undefined : await findRun(tx, task.run_id);
    if (run) await addRunData(tx, run, { limit: { kind: limit.kind, words: limit.words } });
    const until = await holdForLimit(tx, caller, (await findAgent(tx, task.holder!))!, limit);
    return { task_id: task.id, retry_ms: until - tx.now };
  },
});

/** Refuses unless the latest claim on the task is still valid, and has the given agent and attempt, if any. */
function requireClaim(task: TaskRow, { agent, attempt }: { agent?: string; attempt?: number }): void {
  const refuse = (cause: string) => {
    throw new BusError(
      "stale",
      `stale claim on ${task.id}: ${cause}. That work is obsolete; do not try again.`,
    );
  };
  if (task.attempts === 0 && task.result_seq === null && task.state !== "cancelled") {
    throw new BusError("conflict", `${task.id} is ${task.state} and was never claimed. Claim it first.`);
  }
  if (task.result_seq !== null) refuse(`it is already ${task.state}`);
  if (task.holder === null) {
    const how = isSharedQueue(task.agent) ? "declined or requeued" : "requeued";
    refuse(`it was ${task.state === "cancelled" ? "cancelled" : how}`);
  }
  if ((attempt ?? task.attempts) !== task.attempts || (agent ?? task.holder) !== task.holder) {
    refuse(`the latest claim is attempt ${task.attempts}, by ${task.holder}`);
  }
}

/** As `requireClaim`, and the attempt must be given if the task has had more than one. */
export function requireNumberedClaim(task: TaskRow, agent: string, attempt: number | undefined): void {
  requireClaim(task, { agent, attempt });
  if (attempt !== undefined || task.attempts === 1) return;
  throw new BusError(
    "conflict",
    `${task.id} was claimed ${task.attempts} times, so the attempt is needed to tell this result from a stale ` +
      `one. Repeat with --attempt (in MCP, attempt) set to the "attempts" value of your own claim.`,
  );
}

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
      await journal(tx, "decline", task, { by, reason: shortened(reason, REASON_IN_JOURNAL) });
      const content = `DECLINED by ${by}: ${reason}`;
      await settleTask(tx, task, { status: "failed", author: queue, content, forced: !isHeld });
      return { task_id: task.id, agent: queue, by, state: "failed" as const };
    }
    await recordDecline(tx, task, by, reason);
    // Otherwise the queue would be launched again for the same task.
    if ((await callersRun(tx, caller))?.agent === queue) await recordDecline(tx, task, queue, reason);
    const cause = { cause: "declined", by, reason: shortened(reason, REASON_IN_JOURNAL) } as const;
    if (isHeld) await returnTask(tx, task, cause, { countAttempt: false });
    else await journal(tx, "decline", task, { by, reason: cause.reason });
    return { task_id: task.id, agent: queue, by, state: "queued" as const };
  },
});
