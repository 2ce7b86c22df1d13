import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { iso } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAddress } from "../agents/addresses.ts";
import { spentAccount, spentCap, termsOf } from "../budgets/accounts.ts";
import type { Caller } from "../caller.ts";
import { operation } from "../operation.ts";
import { refusePlanTask } from "../plans/rows.ts";
import { Refusal } from "../refusal.ts";
import { explainTask } from "../reports/why.ts";
import { callersRun, dataOf, type RunRow } from "../runs/rows.ts";
import { agentName, leaseSeconds, taskId } from "../schemas.ts";
import { inputsOf } from "./dependency-results.ts";
import { takeTask } from "./lifecycle.ts";
import { headOfQueue, payloadOf, requireTask, type TaskRow } from "./rows.ts";

export const DEFAULT_LEASE_SECONDS = 900;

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
    if (run?.task_id) return null;
    const spent = await spentAccount(tx, agent);
    if (spent) throw new Refusal({ cause: "budget_spent", facts: { agent, cap: spentCap(spent) } });
    const next = input.task_id
      ? await namedTask(tx, caller, agent, input.task_id)
      : (await headOfQueue(tx, agent, 1, !!run))[0];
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

/** Whether the run has settled a task whose cost nobody has reported yet, so that a cap cannot be checked. */
function hasUnpricedWork(run: RunRow): boolean {
  return run.cost_micro === null && run.settled > (dataOf(run).progress?.priced_tasks ?? Infinity);
}

/** An agent takes tasks from its own queue. */
export function mayTake(task: TaskRow, agent: string): boolean {
  return task.agent === agent;
}

export async function runInProgress(tx: Tx, caller: Caller): Promise<RunRow | undefined> {
  const run = await callersRun(tx, caller);
  if (!run || run.ended_at === null) return run;
  throw new BusError("conflict", `run ${run.id} has ended, so it cannot take or keep a lease. Stop now.`);
}

/** The task with this id, if the agent could claim it now. */
export async function namedTask(tx: Tx, caller: Caller, agent: string, id: string): Promise<TaskRow> {
  const task = await requireTask(tx, caller, id);
  refusePlanTask(caller, task, "claimed");
  if (!mayTake(task, agent)) {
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
