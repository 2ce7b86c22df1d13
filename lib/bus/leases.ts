import * as v from "valibot";
import { BusError } from "../base/errors.ts";
import { iso, toMs } from "../base/time.ts";
import { plural } from "../base/words.ts";
import type { Tx } from "../store/store.ts";
import { resolveAddress } from "./agents.ts";
import { describeSpent, spentAccount } from "./budget-accounts.ts";
import type { Caller } from "./caller.ts";
import { inputsOf, waitingState } from "./dependencies.ts";
import { agentName, leaseSeconds, positive, taskId } from "./fields.ts";
import { journal } from "./journal.ts";
import { tellSender } from "./mailbox.ts";
import { operation } from "./operation.ts";
import { callersRun, type RunRow } from "./run-rows.ts";
import { changeTask, payloadOf, requireTask, type TaskRow } from "./task-rows.ts";
import { explainTask } from "./why.ts";

const DEFAULT_LEASE_SECONDS = 900;

export const claim = operation({
  input: v.object({
    agent: agentName,
    lease_seconds: v.optional(leaseSeconds, DEFAULT_LEASE_SECONDS),
    task_id: v.optional(taskId),
  }),
  access: { actsAs: "agent" },
  mode: "write",
  async run(tx, caller, input) {
    const agent = await resolveAddress(tx, caller, input.agent);
    const run = await runInProgress(tx, caller);
    const spent = await spentAccount(tx, agent);
    if (spent) {
      throw new BusError(
        "conflict",
        `${agent} may not claim: ${describeSpent(spent)}. The operator can raise the cap in the roster, ` +
          `or run: ${caller.program} budget ${agent} --reset`,
      );
    }
    const next = input.task_id ? await namedTask(tx, caller, agent, input.task_id) : await tx.get<TaskRow>(
      "SELECT * FROM tasks WHERE state = 'queued' AND agent = ? ORDER BY priority DESC, seq LIMIT 1",
      agent,
    );
    if (!next) return null;
    const task = await changeTask(tx, next, {
      state: "claimed",
      attempts: next.attempts + 1,
      holder: agent,
      ...newLease(tx, run, input.lease_seconds),
    });
    await journal(tx, "claim", task, `attempt ${task.attempts}${run ? ` in run ${run.id}` : ""}`);
    return {
      task_id: task.id,
      payload: await payloadOf(tx, task),
      priority: task.priority,
      attempts: task.attempts,
      created_at: iso(task.created_at),
      lease_deadline: iso(task.lease_deadline!),
      inputs: await inputsOf(tx, task),
    };
  },
});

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
    requireClaim(held, { attempt: input.attempt });
    const run = await runInProgress(tx, caller);
    if (
      held.state !== "claimed" && (held.holder !== held.agent || await waitingState(tx, held) === "blocked")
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
        : { state: "claimed", ...newLease(tx, run, input.lease_seconds) },
    );
    const lease_deadline = iso(task.lease_deadline!);
    await journal(tx, "extend", task, `attempt ${task.attempts} until ${lease_deadline}`);
    return { task_id: task.id, attempt: task.attempts, lease_deadline, run: task.run_id };
  },
});

/** Ends a lease early, for a holder that knows it will not finish. */
export const release = operation({
  input: v.object({ task_id: taskId, attempt: positive }),
  access: { holdsTask: "task_id" },
  mode: "write",
  async run(tx, caller, input) {
    const task = await requireTask(tx, caller, input.task_id);
    requireClaim(task, { attempt: input.attempt });
    if (task.state === "claimed") await endLease(tx, task, "its holder gave it back");
    return { task_id: task.id };
  },
});

/** The one check on whether a claim still stands. What is not given is not compared. */
export function requireClaim(task: TaskRow, { agent, attempt }: { agent?: string; attempt?: number }): void {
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
  if (task.holder === null) refuse(`it was ${task.state === "cancelled" ? "cancelled" : "requeued"}`);
  if ((attempt ?? task.attempts) !== task.attempts || (agent ?? task.holder) !== task.holder) {
    refuse(`the latest claim is attempt ${task.attempts}, by ${task.holder}`);
  }
}

export async function endLease(tx: Tx, held: TaskRow, cause: string): Promise<void> {
  const dies = held.attempts >= held.last_attempt;
  const task = await changeTask(tx, held, { state: dies ? "dead" : "queued", lease_deadline: null });
  await journal(tx, "expire", task, `attempt ${task.attempts}: ${cause}`);
  if (!dies) return;
  await journal(tx, "dead", task, `after ${plural(task.attempts, "attempt")}`);
  await tellSender(tx, task);
}

/** A run's lease ends with the run; its deadline only shows when the run would time out. */
function newLease(tx: Tx, run: RunRow | undefined, seconds: number) {
  return { run_id: run?.id ?? null, lease_deadline: run?.timeout_at ?? tx.now + toMs(seconds) };
}

async function runInProgress(tx: Tx, caller: Caller): Promise<RunRow | undefined> {
  const run = await callersRun(tx, caller);
  if (!run || run.ended_at === null) return run;
  throw new BusError("conflict", `run ${run.id} has ended, so it cannot take or keep a lease. Stop now.`);
}

async function namedTask(tx: Tx, caller: Caller, agent: string, id: string): Promise<TaskRow> {
  const task = await requireTask(tx, caller, id);
  if (task.agent !== agent) {
    throw new BusError(
      "conflict",
      `${id} is in ${task.agent}'s queue, not ${agent}'s. To move it: ${caller.program} requeue ${id} --to ${agent}`,
    );
  }
  if (task.state === "queued") return task;
  throw new BusError("conflict", `${id} cannot be claimed. ${(await explainTask(tx, caller, task)).why}`);
}
