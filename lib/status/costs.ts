// What a span of time cost, and what one task did.
import * as v from "valibot";
import { DAY, iso, toMs } from "../base/time.ts";
import type { Tx } from "../store/store.ts";
import { allAgents } from "../bus/agents/addresses.ts";
import { toUsd } from "../bus/budgets/accounts.ts";
import { cappedSum } from "../bus/budgets/spending.ts";
import { readEvents } from "../bus/journal.ts";
import { operation } from "../bus/operation.ts";
import { planOfQueue, planTaskOf } from "../plans/state/tables.ts";
import { costOfRun, dataOf, findRun, type RunCost } from "../bus/runs/rows.ts";
import { MAX_SECONDS } from "../bus/schemas.ts";
import * as inspect from "../bus/tasks/inspect.ts";
import { requireTask, type TaskRow } from "../bus/tasks/rows.ts";

/** `cost_usd` is null when nothing is known. `unpriced_runs` are left out of it. */
export interface Cost {
  cost_usd: number | null;
  unpriced_runs: number;
  cost_is_estimate?: boolean;
}

export interface TaskCost extends Cost {
  /** A run that worked on several tasks is split evenly between them. */
  cost_is_shared: boolean;
}

export const spanSeconds = v.pipe(
  v.number("must be a time in seconds"),
  v.gtValue(0, "must be a time above 0"),
  v.maxValue(3650 * 86400, "must be at most ten years"),
);

/** A run counts in full if it ended within the span, or is still open. Caps and their periods play no part. */
export const costs = operation({
  input: v.object({ since_seconds: spanSeconds }),
  access: "paired",
  mode: "read",
  async run(tx, _caller, { since_seconds }) {
    const since = tx.now - toMs(since_seconds);
    const agents = [];
    for (const { name } of await allAgents(tx)) agents.push(await costOfAgent(tx, name, since));
    const active = agents.filter(({ runs, cost_micro }) => runs > 0 || cost_micro !== null);
    const total = (key: "runs" | "unpriced_runs" | "outside_micro") =>
      active.reduce((sum, agent) => sum + agent[key], 0);
    return {
      since: iso(since),
      cost_usd: toUsd(sumOfKnown(active.map((agent) => agent.cost_micro))),
      cost_is_estimate: active.some((agent) => agent.cost_is_estimate),
      runs: total("runs"),
      unpriced_runs: total("unpriced_runs"),
      /** The part that was published outside any run. It is kept by whole days, so some may precede the span. */
      outside_runs_usd: toUsd(total("outside_micro"))!,
      agents: active.map(({ cost_micro, outside_micro: _, ...agent }) => (
        { ...agent, cost_usd: toUsd(cost_micro) }
      )),
    };
  },
});

/** The bus's `show`, with the task's cost. */
export const show = operation({
  ...inspect.show,
  async run(tx, caller, input) {
    const cost = await costOfTask(tx, await requireTask(tx, caller, input.task_id));
    return { ...await inspect.show.run(tx, caller, input), ...cost };
  },
});

/** Over its whole life, from the runs that were for it and what was published outside them. */
export async function costOfTask(tx: Tx, task: TaskRow): Promise<TaskCost> {
  if (planOfQueue(task.agent) !== undefined) {
    const { cost_micro, unpriced, estimated } = await planTaskOf(tx, task.seq);
    return {
      cost_usd: toUsd(cost_micro),
      unpriced_runs: unpriced,
      cost_is_shared: false,
      cost_is_estimate: !!estimated,
    };
  }
  const events = await readEvents(tx, "WHERE task_seq = ? AND event IN ('claim', 'wake')", task.seq);
  const shares: (number | null)[] = [];
  let [cost_is_shared, cost_is_estimate] = [false, false];
  for (const id of inspect.runIdsIn(events)) {
    const run = await findRun(tx, id);
    const cost = run ? costOfRun(run) : null;
    const tasks = run ? Math.max(run.settled + (dataOf(run).tally?.left.length ?? 0), 1) : 1;
    shares.push(cost === null ? null : Math.round(cost / tasks));
    cost_is_shared ||= cost !== null && tasks > 1;
    cost_is_estimate ||= !!run?.estimated;
  }
  const unpriced_runs = shares.filter((share) => share === null).length;
  return {
    cost_usd: toUsd(sumOfKnown([...shares, task.published_micro])),
    unpriced_runs,
    cost_is_shared,
    cost_is_estimate,
  };
}

async function costOfAgent(tx: Tx, agent: string, since: number) {
  const firstDay = Math.floor(since / DAY);
  // The limit on a run's length lets the index bound the search.
  const ofWholeDays = await tx.all<RunCost>(
    `SELECT ended_at, cost_micro, metered_micro, estimated FROM runs
     WHERE agent = ? AND started_at >= ? AND COALESCE(ended_at, ?) >= ?`,
    agent,
    firstDay * DAY - toMs(MAX_SECONDS),
    tx.now,
    firstDay * DAY,
  );
  const days = await tx.all<{ day: number; cost_micro: number }>(
    "SELECT day, cost_micro FROM spending WHERE agent = ? AND day >= ? AND cost_micro IS NOT NULL",
    agent,
    firstDay,
  );
  const endedOn = Map.groupBy(ofWholeDays, ({ ended_at }) => ended_at && Math.floor(ended_at / DAY));
  const outside_micro = days.reduce(
    (sum, { day, cost_micro }) =>
      cappedSum(sum, Math.max(cost_micro - (sumOfKnown((endedOn.get(day) ?? []).map(costOfRun)) ?? 0), 0)),
    0,
  );
  const runs = ofWholeDays.filter((run) => (run.ended_at ?? tx.now) >= since);
  const runCosts = runs.map(costOfRun);
  return {
    agent,
    runs: runCosts.length,
    outside_micro,
    cost_is_estimate: runs.some((run) => run.estimated),
    unpriced_runs: runCosts.filter((cost) => cost === null).length,
    cost_micro: sumOfKnown([...runCosts, outside_micro || null]),
  };
}

function sumOfKnown(costs: (number | null)[]): number | null {
  return costs.reduce((sum, cost) => cost === null ? sum : cappedSum(sum, cost), null);
}
