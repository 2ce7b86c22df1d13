// What the bus asks of plans, as the owners of their queues.
import { BusError } from "../base/errors.ts";
import type { Caller } from "../bus/caller.ts";
import type { QueueOwner } from "../bus/queue-owner.ts";
import { dataOf, findRun } from "../bus/runs/rows.ts";
import { explainPlanTask } from "./state/attention.ts";
import { isWantedByPlan } from "./state/schedule.ts";
import { openStepOf, planOfQueue, planQueue, readPlans, unfinishedPlans } from "./state/tables.ts";
import { closingStep } from "./state/transitions.ts";

export function planQueueOwner(caller: Caller): QueueOwner {
  return {
    refusal: ({ id, agent }, action) =>
      new BusError(
        "conflict",
        `${id} belongs to a plan, so it cannot be ${action}: iab gives out its steps, and it is done once it is ` +
          `merged. See: ${caller.program} plan show ${planOfQueue(agent)}`,
      ),
    explain: (tx, task) => explainPlanTask(tx, caller, task),
    async stepOf(tx, run) {
      const step = await openStepOf(tx, run);
      if (step) return closingStep(tx, step);
      const kind = dataOf((await findRun(tx, run))!).signal?.step;
      return kind === "draft" ? { kind, async end() {} } : undefined;
    },
    wants: (tx, agent) => isWantedByPlan(tx, caller, agent),
    unfinished: async (tx) =>
      (await unfinishedPlans(tx)).map(({ name, terms: { revision, agents } }) => ({
        name,
        revision,
        agents,
      })),
    // A plan is pruned as a whole: running its file again would repeat any task that was missing.
    keptQueues: async (tx, cutoff) =>
      (await readPlans(tx, "WHERE outcome IS NULL OR updated_at >= ?", cutoff)).map(({ name }) =>
        planQueue(name)
      ),
    async forget(tx, { seq, agent: queue }) {
      for (const table of ["plan_tasks", "steps"]) {
        await tx.run(`DELETE FROM ${table} WHERE task_seq = ?`, seq);
      }
      if (await tx.run("DELETE FROM queues WHERE agent = ? AND done + cancelled = 0", queue) > 0) {
        await tx.run("DELETE FROM steps WHERE task_seq IS NULL AND plan = ?", planOfQueue(queue)!);
        await tx.run("DELETE FROM plans WHERE name = ?", planOfQueue(queue)!);
      }
    },
  };
}
