// The snapshot behind `status` and the page. It reads only agents and open work, so history does not slow it.
import * as v from "valibot";
import { iso } from "../base/time.ts";
import { allAgents } from "../bus/agents/addresses.ts";
import { listPresence } from "../bus/agents/presence.ts";
import { budgetOf } from "../bus/budgets/budgets.ts";
import { lastEventSeq } from "../bus/journal.ts";
import { operation } from "../bus/operation.ts";
import { backoffEnd } from "../bus/runs/backoff.ts";
import { limitOn, presentLimit } from "../bus/runs/limits.ts";
import { isBusPaused } from "../bus/runs/pause.ts";
import { openRunOf, presentRun } from "../bus/runs/rows.ts";
import { supervisedHosts } from "../bus/runs/supervisors.ts";
import {
  allQueues,
  claimedTasks,
  type QueueRow,
  TASK_STATUSES,
  type TaskRow,
  type TaskStatus,
} from "../bus/tasks/rows.ts";
import { recentActivity } from "./activity.ts";
import { needsAttention } from "./attention.ts";

const MOST_HELD_SHOWN = 5;

export const overview = operation({
  input: v.object({ activity: v.optional(v.boolean("must be true or false"), true) }),
  access: "paired",
  mode: "read",
  async run(tx, caller, input) {
    const registered = await allAgents(tx);
    const queues = await allQueues(tx);
    const claimed = await claimedTasks(tx);
    const agents = [];
    for (const { agent, status, listening, last_seen, model } of await listPresence(tx, caller)) {
      const row = registered.find(({ name }) => name === agent);
      const run = await openRunOf(tx, agent);
      const limit = await limitOn(tx, agent);
      agents.push({
        agent,
        status,
        listening,
        last_seen,
        model,
        paused: !!row?.paused,
        backoff_until: row && backoffEnd(row, tx.now) > tx.now ? iso(row.backoff_until) : null,
        limit: limit ? presentLimit(limit) : null,
        unread: row?.unread ?? 0,
        queue: countsOf(queues.filter((queue) => queue.agent === agent)),
        holding: claimed.filter((task) => task.holder === agent).slice(0, MOST_HELD_SHOWN).map(presentClaim),
        run: run ? presentRun(run) : null,
        budget: await budgetOf(tx, agent),
      });
    }
    return {
      now: iso(tx.now),
      /** Where the journal stood, for `waitEvents`. */
      seq: await lastEventSeq(tx),
      supervisors: await supervisedHosts(tx),
      paused: await isBusPaused(tx),
      totals: countsOf(queues),
      attention: await needsAttention(tx, caller, registered),
      agents,
      activity: input.activity ? await recentActivity(tx, queues, claimed) : undefined,
    };
  },
});

function presentClaim({ id, attempts, lease_deadline, run_id }: TaskRow) {
  return { task_id: id, attempt: attempts, lease_deadline: iso(lease_deadline), run: run_id };
}

function countsOf(queues: QueueRow[]): Record<TaskStatus, number> {
  const total = (state: TaskStatus) => queues.reduce((sum, queue) => sum + queue[state], 0);
  const counts = TASK_STATUSES.map((state) => [state, total(state)]);
  return Object.fromEntries(counts);
}
