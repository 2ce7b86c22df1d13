// Reading plans.
import * as v from "valibot";
import { harnessOf } from "../../base/names.ts";
import { iso } from "../../base/time.ts";
import { toUsd } from "../../bus/budgets/accounts.ts";
import { lastEventSeq } from "../../bus/journal.ts";
import { operation } from "../../bus/operation.ts";
import { allOpenRuns, costSoFar, dataOf, type RunRow } from "../../bus/runs/rows.ts";
import { label, positive, taskId } from "../../bus/schemas.ts";
import { isSettled, requireTask, type TaskRow } from "../../bus/tasks/rows.ts";
import type { Tx } from "../../store/store.ts";
import type { StepResult } from "./inputs.ts";
import { type Need, needOfPlan, needOfTask } from "./needs.ts";
import { type Schedule, scheduleOf } from "./schedule.ts";
import { serversOf } from "./servers.ts";
import {
  branchOf,
  historyOf,
  type Plan,
  planQueue,
  type PlanTask,
  readPlans,
  requirePlan,
  type StepRow,
  taskCounts,
  tasksOfPlan,
} from "./tables.ts";

const STATUS_OF_STEP = {
  work: "working",
  verify: "verifying",
  review: "reviewing",
  merge: "merging",
} as const;

export const showPlan = operation({
  input: v.object({ name: label }),
  access: "paired",
  mode: "read",
  async run(tx, caller, { name }) {
    const plan = await requirePlan(tx, caller, name);
    const { replay } = plan;
    const all = await tasksOfPlan(tx, name);
    const entries = [
      ...all.filter(({ ordinal }) => ordinal !== null),
      ...all.filter(({ task }) => task.id === replay?.tasks.at(-1)),
    ];
    const schedule = await scheduleOf(tx, caller, plan, entries);
    const { files, after } = await filesAndOrder(tx, name);
    const cancelled = new Set(
      entries.filter(({ task }) => task.state === "cancelled").map(({ task }) => task.id),
    );
    const runs = await allOpenRuns(tx);
    const tasks = [];
    for (const entry of entries) {
      const { task } = entry;
      const needed = after.get(task.seq) ?? [];
      const { need = afterCancelled(task, needed, cancelled), delay } = needOfTask(
        tx,
        plan,
        schedule,
        entry,
      );
      const step = schedule.steps.find((step) => step.task_seq === task.seq && step.ended_at === null);
      tasks.push({
        ...presentTask(entry, need, step, runs.find((run) => run.id === step?.run_id)),
        ...files.get(task.seq) ?? { files: [], deleted: [] },
        after: needed.map((id) => id.slice(name.length + 1)),
        /** The agents that are held, if the task waits for one of them. */
        waits_for: delay?.cause === "held" ? delay.holds : [],
      });
    }
    // A task that was taken out of the file, and the final review, have cost money too.
    const live = runs.filter(({ id }) => schedule.steps.some(({ run_id }) => run_id === id)).map(costSoFar);
    const costs = [plan.cost_micro, ...live].filter((cost) => cost !== null);
    const finalStep = schedule.steps.find(({ task_seq }) => task_seq === null);
    const { verdict = null, reviewer = null, notes = [], next = null } = plan.state;
    const { review, budget_usd = null, source, revision } = plan.terms;
    return {
      ...await summaryOf(tx, plan, schedule),
      cost_usd: costs.length > 0 ? toUsd(costs.reduce((sum, cost) => sum + cost)) : null,
      repository: plan.repository,
      base_branch: plan.base_branch,
      /** The branch's tip before it was last replayed. */
      previous_tip: plan.state.previous ?? null,
      replay: replay && {
        kind: replay.kind,
        onto: replay.kind === "update" ? replay.request : null,
        done: replay.tasks.length - 1,
        total: replay.tasks.length + replay.pending.length,
      },
      review,
      budget_usd,
      source,
      revision,
      red: plan.red === 1,
      servers: await serversOf(tx, name),
      tasks,
      /** The review of the whole branch. `step` is the check that is running or due. */
      final: verdict || next || notes.length > 0
        ? { verdict, reviewer, notes, step: next, run: finalStep?.run_id ?? null }
        : null,
      now: iso(tx.now),
      seq: await lastEventSeq(tx),
    };
  },
});

/** Oldest first. */
export const plans = operation({
  input: v.object({ limit: v.optional(positive, 100) }),
  access: "paired",
  mode: "read",
  async run(tx, caller, { limit }) {
    const summaries = [];
    for (const plan of (await readPlans(tx, "ORDER BY created_at DESC LIMIT ?", limit)).reverse()) {
      summaries.push(await summaryOf(tx, plan, await scheduleOf(tx, caller, plan)));
    }
    return summaries;
  },
});

/** Each step of a plan's task, with what its agent or its commands said. */
export const planSteps = operation({
  input: v.object({ task_id: taskId }),
  access: "paired",
  mode: "read",
  run: async (tx, caller, { task_id }) => historyOf(tx, await requireTask(tx, caller, task_id)),
});

async function summaryOf(tx: Tx, plan: Plan, schedule: Schedule) {
  const { name, base, tip, host } = plan;
  return {
    name,
    state: stateOf(plan, schedule),
    branch: branchOf(name),
    base,
    tip,
    host,
    cost_usd: toUsd(plan.cost_micro),
    cost_is_estimate: !!plan.estimated,
    ...await taskCounts(tx, name),
    need: await needOfPlan(tx, plan, schedule) ?? null,
    created_at: iso(plan.created_at),
    updated_at: iso(plan.updated_at),
  };
}

function stateOf(plan: Plan, schedule: Schedule) {
  if (plan.outcome || plan.cancelled) return plan.outcome ?? "cancelled";
  if (plan.paused) return "paused";
  return !plan.hold && schedule.canMove ? "running" : "needs_you";
}

function presentTask(
  entry: PlanTask,
  need: Need | undefined,
  step: StepRow | undefined,
  run: RunRow | undefined,
) {
  const { task, key, spec, taskState, started_at } = entry;
  const { authors, approved_by = null, left_out = [] } = taskState;
  const live = run ? costSoFar(run) : null;
  return {
    id: key,
    title: spec.title,
    status: statusOf(entry, need),
    authors,
    reviewer: approved_by,
    rounds: started_at === null ? 0 : taskState.round,
    commit: taskState.merged ?? null,
    /** It was merged, but a replay has left it no commit of its own. */
    absorbed: !!taskState.absorbed,
    cost_usd: toUsd(live === null ? entry.cost_micro : live + (entry.cost_micro ?? 0)),
    cost_is_estimate: !!(entry.estimated || run?.estimated),
    /** How many of its agents' steps have no known cost. */
    unpriced_steps: entry.unpriced,
    need: need ?? null,
    task_id: task.id,
    tested: spec.tested,
    flaky: !!taskState.flaky,
    is_repair: spec.origin === "repair",
    evidence: taskState.evidence ?? { old_tests: null, new_tests: null },
    /** The tests with which reviewers proved their findings. */
    proofs: taskState.proofs?.flatMap(({ files }) => files) ?? [],
    unproved: taskState.unproved ?? [],
    notes: taskState.notes ?? [],
    refused: taskState.refused ?? [],
    reviewer_wrote: approved_by !== null &&
      authors.some((author) => harnessOf(author) === harnessOf(approved_by)),
    work: taskState.work ?? null,
    left_out: left_out.map(({ path }) => path),
    left_out_reasons: Object.fromEntries(left_out.map(({ path, reason }) => [path, reason])),
    step: step && run
      ? {
        kind: step.kind,
        agent: step.agent,
        run: run.id,
        started_at: iso(step.started_at),
        activity: dataOf(run).progress?.activity ?? null,
      }
      : null,
    started_at: iso(started_at),
    ended_at: isSettled(task) || task.state === "dead" ? iso(task.updated_at) : null,
  };
}

function statusOf({ task: { state }, taskState: { next } }: PlanTask, need: Need | undefined) {
  if (state === "done") return "merged";
  if (state === "cancelled") return "cancelled";
  if (need && !need.resumes) return "needs_you";
  return state === "blocked" || (state === "queued" && next === "work") ? "waiting" : STATUS_OF_STEP[next];
}

function afterCancelled({ state }: TaskRow, needed: string[], cancelled: Set<string>): Need | undefined {
  const task_id = state === "blocked" ? needed.find((id) => cancelled.has(id)) : undefined;
  if (task_id === undefined) return undefined;
  return { cause: "after_cancelled", facts: { task_id }, action: { kind: "requeue", task_id } };
}

/** By task, in one query each, since a plan may have a thousand. */
async function filesAndOrder(tx: Tx, name: string) {
  const stored = await tx.all<{ seq: number; files: string }>(
    `SELECT t.seq, p.files FROM tasks t CROSS JOIN plan_tasks p
     WHERE t.agent = ? AND p.task_seq = t.seq AND p.files IS NOT NULL`,
    planQueue(name),
  );
  const files = new Map(stored.map(({ seq, files }) => {
    const { changed, deleted }: NonNullable<StepResult["files"]> = JSON.parse(files);
    return [seq, { files: changed, deleted }];
  }));
  const edges = await tx.all<{ seq: number; id: string }>(
    `SELECT t.seq, n.id FROM tasks t CROSS JOIN dependencies d CROSS JOIN tasks n
     WHERE t.agent = ? AND d.task_seq = t.seq AND n.seq = d.needs_seq ORDER BY d.ordinal`,
    planQueue(name),
  );
  const grouped = [...Map.groupBy(edges, (edge) => edge.seq)];
  return { files, after: new Map(grouped.map(([seq, needs]) => [seq, needs.map(({ id }) => id)])) };
}
