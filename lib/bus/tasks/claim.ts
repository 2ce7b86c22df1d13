import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { iso, toMs } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAddress } from "../agents/addresses.ts";
import { describeSpent, spentAccount } from "../budgets/accounts.ts";
import type { Caller } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { explainTask } from "../reports/why.ts";
import { callersRun, type RunRow } from "../runs/rows.ts";
import { agentName, leaseSeconds, taskId } from "../schemas.ts";
import { inputsOf } from "./dependency-results.ts";
import { changeTask, headOfQueue, payloadOf, requireTask, type TaskRow } from "./rows.ts";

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
    const spent = await spentAccount(tx, agent);
    if (spent) {
      throw new BusError(
        "conflict",
        `${agent} may not claim: ${describeSpent(spent)}. The operator can raise the cap in the roster, ` +
          `or run: ${caller.program} budget ${agent} --reset`,
      );
    }
    const next = input.task_id
      ? await namedTask(tx, caller, agent, input.task_id)
      : (await headOfQueue(tx, agent, 1))[0];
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

/** A run's lease ends with the run; its deadline only shows when the run would time out. */
export function newLease(tx: Tx, run: RunRow | undefined, seconds: number) {
  return { run_id: run?.id ?? null, lease_deadline: run?.timeout_at ?? tx.now + toMs(seconds) };
}

export async function runInProgress(tx: Tx, caller: Caller): Promise<RunRow | undefined> {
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
