// Takes the next task from a queue, under a lease.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { isSharedQueue } from "../../base/names.ts";
import { iso } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAddress } from "../agents/addresses.ts";
import { spentAccount, spentCap, termsOf } from "../budgets/accounts.ts";
import type { Caller } from "../caller.ts";
import { requireAccepted } from "../machines/senders.ts";
import { operation } from "../operation.ts";
import { refuseOwnedTask } from "../queue-owner.ts";
import { callersRun, dataOf, type RunRow } from "../runs/rows.ts";
import { agentName, filledText, leaseSeconds, MAX_TEXT_BYTES, taskId } from "../schemas.ts";
import { inputsOf } from "./dependencies.ts";
import { createTask, takeTask } from "./lifecycle.ts";
import { firstOffered, isOffered, offerTo, type Taker, takerOf } from "./offers.ts";
import { refuseSelfReview } from "./reviews.ts";
import { findTask, payloadOf, requireTask, type TaskRow } from "./rows.ts";
import { explainTask, Refusal } from "./why.ts";

export const DEFAULT_LEASE_SECONDS = 900;

export const claim = operation({
  input: v.object({
    agent: agentName,
    lease_seconds: v.optional(leaseSeconds, DEFAULT_LEASE_SECONDS),
    task_id: v.optional(taskId),
    /** Who takes the task, if the queue is a shared one. */
    by: v.optional(agentName),
  }),
  access: ({ by }) => ({ actsAs: by === undefined ? "agent" : "by" }),
  mode: "write",
  async run(tx, caller, input) {
    const queue = await resolveAddress(tx, caller, input.agent);
    const agent = input.by === undefined ? queue : await resolveAddress(tx, caller, input.by);
    if (!mayTake({ agent: queue }, agent)) {
      throw new BusError(
        "conflict",
        `${queue} is a personal queue, so ${agent} cannot take from it. A shared queue is named MACHINE@general.`,
      );
    }
    const run = await runInProgress(tx, caller);
    if (run?.task_id) return null;
    const spent = await spentAccount(tx, agent);
    if (spent) throw new Refusal({ cause: "budget_spent", facts: { agent, cap: spentCap(spent) } });
    const taker = await takerOf(tx, caller, queue, input.by && agent);
    const next = input.task_id
      ? await requireOffered(tx, await namedTask(tx, caller, queue, input.task_id), taker)
      : await firstOffered(tx, await offerTo(tx, queue, taker, !!run));
    if (!next) return null;
    if (run && hasUnpricedWork(run) && (await termsOf(tx, agent)).account) {
      throw new Refusal({ cause: "cost_unknown", facts: { agent } });
    }
    const task = await takeTask(tx, next, { holder: agent, run, seconds: input.lease_seconds });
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

/** Adds a task and claims it at once. With two calls, a supervisor could launch the agent in between. */
export const pushAndClaim = operation({
  input: v.object({
    agent: agentName,
    task_id: taskId,
    payload: filledText(MAX_TEXT_BYTES),
    lease_seconds: claim.input.entries.lease_seconds,
  }),
  access: { actsAs: "agent" },
  mode: "write",
  async run(tx, caller, { payload, ...input }) {
    const queue = await resolveAddress(tx, caller, input.agent);
    if (await findTask(tx, input.task_id)) {
      throw new BusError("conflict", `the id ${input.task_id} is taken. Choose a new one.`);
    }
    await requireAccepted(tx, caller, queue);
    const limits = { priority: 1, max_attempts: 1 };
    const origin = { sender: null, sender_machine: caller.machine ?? null };
    await createTask(tx, { id: input.task_id, queue, payload, needs: [], ...origin, ...limits });
    const claimed = await claim.run(tx, caller, input);
    if (claimed) return claimed;
    throw new BusError("conflict", "this run was begun for one task, so it cannot take another.");
  },
});

/** Whether the run has settled a task whose cost nobody has reported yet, so that a cap cannot be checked. */
function hasUnpricedWork(run: RunRow): boolean {
  return run.cost_micro === null && run.settled > (dataOf(run).progress?.priced_tasks ?? Infinity);
}

/** An agent takes tasks from its own queue, and from shared ones. */
export function mayTake(task: Pick<TaskRow, "agent">, agent: string): boolean {
  return task.agent === agent || isSharedQueue(task.agent);
}

async function requireOffered(tx: Tx, task: TaskRow, taker: Taker): Promise<TaskRow> {
  if (!isSharedQueue(task.agent) || await isOffered(tx, await offerTo(tx, task.agent, taker, false), task)) {
    return task;
  }
  if (taker.name !== task.agent) await refuseSelfReview(tx, task, taker.name);
  throw new BusError(
    "conflict",
    `${task.id} is not offered to ${taker.name}, which has declined it or does not accept its sender. Take another task.`,
  );
}

export async function runInProgress(tx: Tx, caller: Caller): Promise<RunRow | undefined> {
  const run = await callersRun(tx, caller);
  if (!run || run.ended_at === null) return run;
  throw new BusError("conflict", `run ${run.id} has ended, so it cannot take or keep a lease. Stop now.`);
}

/** The task with this id, if the agent could claim it now. */
export async function namedTask(tx: Tx, caller: Caller, agent: string, id: string): Promise<TaskRow> {
  const task = await requireTask(tx, caller, id);
  refuseOwnedTask(caller, task, "claimed");
  if (task.agent !== agent) {
    throw new BusError(
      "conflict",
      `${id} is in ${task.agent}'s queue, not ${agent}'s. To move it: ${caller.program} requeue ${id} --to ${agent}`,
    );
  }
  if (task.state === "queued") return task;
  throw new Refusal({
    cause: "not_claimable",
    facts: { task_id: id, why: await explainTask(tx, caller, task) },
  });
}
