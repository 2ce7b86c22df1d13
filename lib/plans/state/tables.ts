// A plan's task is an ordinary row of `tasks`, in a queue that no agent has. It is `queued` between steps,
// `claimed` during one, `dead` while it needs a person, and `done` once it is merged.
import { BusError } from "../../base/errors.ts";
import { iso } from "../../base/time.ts";
import { quoted } from "../../base/words.ts";
import type { Caller } from "../../bus/caller.ts";
import type { Reason } from "../../bus/causes.ts";
import { taskId } from "../../bus/schemas.ts";
import { createTask } from "../../bus/tasks/lifecycle.ts";
import { findTask, type TaskRow } from "../../bus/tasks/rows.ts";
import { validate } from "../../bus/validate.ts";
import type { Param, Tx } from "../../store/store.ts";
import { NO_CHECKS, type PlanState } from "../plan-state.ts";
import { STEP_ATTEMPTS, type StepKind, type TaskState } from "../task-state.ts";
import type { PlanTaskInput, PlanTerms, ReplayedCommit, StepResult } from "./inputs.ts";

const QUEUE_PREFIX = "plan:";

/** What stops a whole plan until it is run again. */
export interface PlanHolds {
  /** `onto` is the commit that fails, if that is the new base of a replay. */
  red_tip: { command: string; text: string; onto?: string };
  broken: { text: string };
}

export interface Plan {
  name: string;
  host: string;
  /** Its git folder on that host. */
  repository: string;
  /** The roster that its agents come from. */
  owner: string;
  base: string;
  /** The branch that it started from, if it started from one. */
  base_branch: string | null;
  tip: string;
  terms: PlanTerms;
  hold: Reason<PlanHolds> | null;
  state: PlanState;
  replay: Replay | null;
  paused: number;
  cancelled: number;
  /** 1 while the tip is known to fail, and the first task is to mend it. */
  red: number;
  cost_micro: number | null;
  /** 1 if the cost includes a guess. */
  estimated: number;
  created_at: number;
  updated_at: number;
  /** Null until every task is settled and every step has ended. */
  outcome: "done" | "cancelled" | null;
}

/** A new version of the branch that is being built: see `replay.ts`. */
export interface Replay {
  kind: "update" | "revise";
  /** Tells a repeat of the command from another one: an update's ref, or a hash of the revision. */
  request: string;
  /** The plan's base branch, once the replay is over. */
  base_branch: string | null;
  /** The branch's old tip, the commit that the new one is built on, and the new tip so far. */
  from: string;
  onto: string;
  tip: string;
  /** The tasks whose commits the new base has already. */
  absorbed: string[];
  /** The ids of the replay's own tasks. The last is the one under way. */
  tasks: string[];
  /** The commits that have no task yet, oldest first. */
  pending: ReplayedCommit[];
}

export interface PlanTask {
  task: TaskRow;
  /** Its id within the plan. */
  key: string;
  /** Its place in the file, or null if it was taken out or only replays another. */
  ordinal: number | null;
  spec: Omit<PlanTaskInput, "id" | "text" | "after"> & {
    /** Where it came from, if not from the file. */
    origin?: "repair" | "revision" | "replay";
    /** The commit that it replays. `task_id` is null for one of the user's own. */
    original?: { commit: string; task_id: string | null; isRevised: boolean };
  };
  taskState: TaskState;
  cost_micro: number | null;
  estimated: number;
  /** How many of its agents' steps have no known cost. */
  unpriced: number;
  started_at: number | null;
}

/** A step, or what a person did between steps. */
export interface StepRow {
  seq: number;
  plan: string;
  /** Both are null for one of the plan's own steps. */
  task_seq: number | null;
  task_id: string | null;
  kind: StepKind | "answer" | "approve" | "take";
  agent: string;
  round: number;
  run_id: string | null;
  /** The name of its work tree within the plan. */
  tree: string | null;
  slot: number | null;
  /** 1 while it runs, and afterwards until what it left in its tree is saved. */
  holds_tree: number;
  /** Where the plan's branch is checked out, while a merge waits for that to end. */
  waits_for: string | null;
  started_at: number;
  ended_at: number | null;
  result: string | null;
}

export function planQueue(name: string): string {
  return QUEUE_PREFIX + name;
}

/** The plan that a queue belongs to, if it belongs to one. */
export function planOfQueue(queue: string): string | undefined {
  return queue.startsWith(QUEUE_PREFIX) ? queue.slice(QUEUE_PREFIX.length) : undefined;
}

/** Stands for a task's id in the runs and the variables of the plan's own steps. */
export function finalId(name: string): string {
  return `${name}/final`;
}

export function branchOf(name: string): string {
  return `iab/${name}`;
}

export async function readPlans(tx: Tx, clauses: string, ...params: Param[]): Promise<Plan[]> {
  type Row = Omit<Plan, "terms" | "hold" | "state" | "replay"> & {
    replay: string | null;
    terms: string;
    hold: string | null;
    state: string | null;
  };
  const rows = await tx.all<Row>(`SELECT * FROM plans ${clauses}`, ...params);
  return rows.map((row) => ({
    ...row,
    terms: JSON.parse(row.terms),
    hold: JSON.parse(row.hold ?? "null"),
    replay: JSON.parse(row.replay ?? "null"),
    state: JSON.parse(row.state ?? "null") ?? NO_CHECKS,
  }));
}

export async function findPlan(tx: Tx, name: string): Promise<Plan | undefined> {
  return (await readPlans(tx, "WHERE name = ?", name))[0];
}

export function unfinishedPlans(tx: Tx): Promise<Plan[]> {
  return readPlans(tx, "WHERE outcome IS NULL ORDER BY created_at");
}

export async function requirePlan(tx: Tx, caller: Caller, name: string): Promise<Plan> {
  const plan = await findPlan(tx, name);
  if (plan) return plan;
  throw new BusError("not_found", `no plan ${quoted(name)}. To list them: ${caller.program} plan show`);
}

export async function changePlan(tx: Tx, plan: Plan, changes: Partial<Plan>): Promise<Plan> {
  const columns = { ...changes, updated_at: tx.now };
  await tx.run(
    `UPDATE plans SET ${Object.keys(columns).join(" = ?, ")} = ? WHERE name = ?`,
    ...Object.values(columns).map((value) =>
      value && typeof value === "object" ? JSON.stringify(value) : value
    ),
    plan.name,
  );
  return { ...plan, ...columns };
}

/** In `clauses`, `t` is the task and `p` its part in the plan. */
export async function readPlanTasks(tx: Tx, clauses: string, ...params: Param[]): Promise<PlanTask[]> {
  type Row = TaskRow & Omit<PlanTask, "task" | "key" | "spec" | "taskState"> & {
    spec: string;
    taskState: string;
  };
  const rows = await tx.all<Row>(
    `SELECT t.*, p.ordinal, p.spec, p.task_state AS "taskState", p.cost_micro, p.estimated, p.unpriced, p.started_at
     FROM tasks t CROSS JOIN plan_tasks p WHERE p.task_seq = t.seq AND ${clauses}`,
    ...params,
  );
  return rows.map(({ ordinal, spec, taskState, cost_micro, estimated, unpriced, started_at, ...task }) => ({
    task,
    ordinal,
    cost_micro,
    estimated,
    unpriced,
    started_at,
    key: task.id.slice(planOfQueue(task.agent)!.length + 1),
    spec: JSON.parse(spec),
    taskState: JSON.parse(taskState),
  }));
}

export function tasksOfPlan(tx: Tx, name: string): Promise<PlanTask[]> {
  return readPlanTasks(tx, "t.agent = ? ORDER BY p.ordinal", planQueue(name));
}

/** Without the tasks that were taken out of the file, and those of replays. */
export async function taskCounts(tx: Tx, name: string): Promise<{ merged: number; total: number }> {
  return (await tx.get(
    `SELECT COUNT(CASE WHEN t.state = 'done' THEN 1 END) AS merged, COUNT(*) AS total
     FROM tasks t CROSS JOIN plan_tasks p WHERE t.agent = ? AND p.task_seq = t.seq AND p.ordinal IS NOT NULL`,
    planQueue(name),
  ))!;
}

export async function planTaskOf(tx: Tx, taskSeq: number): Promise<PlanTask> {
  return (await readPlanTasks(tx, "t.seq = ?", taskSeq))[0]!;
}

export async function planTaskWithId(tx: Tx, id: string): Promise<PlanTask | undefined> {
  return (await readPlanTasks(tx, "t.id = ?", id))[0];
}

export async function addTask(
  tx: Tx,
  { name }: Plan,
  added: Pick<PlanTask, "key" | "ordinal" | "spec" | "taskState"> & { text: string; machine?: string },
): Promise<TaskRow> {
  const id = validate(taskId, `${name}/${added.key}`);
  if (await findTask(tx, id)) {
    throw new BusError("conflict", `the id ${id} is taken by another task. Rename the task, or use --name.`);
  }
  const task = await createTask(tx, {
    id,
    queue: planQueue(name),
    payload: added.text,
    priority: 1,
    max_attempts: STEP_ATTEMPTS,
    needs: [],
    sender: null,
    sender_machine: added.machine ?? null,
  });
  await tx.run(
    "INSERT INTO plan_tasks (task_seq, ordinal, spec, task_state) VALUES (?, ?, ?, ?)",
    task.seq,
    added.ordinal,
    JSON.stringify(added.spec),
    JSON.stringify(added.taskState),
  );
  return task;
}

/** Leaves the task's state on the bus alone, for a change during one of its steps. */
export async function saveTaskState(tx: Tx, task: TaskRow, taskState: TaskState): Promise<void> {
  await tx.run(
    "UPDATE plan_tasks SET task_state = ? WHERE task_seq = ?",
    JSON.stringify(taskState),
    task.seq,
  );
}

/** The id under which a task's work, left-out files and command are kept. A replay shares those of its original. */
export function workKey({ name }: Plan, { key, spec }: PlanTask): string {
  return spec.original?.task_id?.slice(name.length + 1) ?? key;
}

/** Of every plan. */
export function stepsHoldingTrees(tx: Tx): Promise<StepRow[]> {
  return tx.all<StepRow>(
    "SELECT s.*, t.id AS task_id FROM steps s LEFT JOIN tasks t ON t.seq = s.task_seq WHERE s.holds_tree = 1",
  );
}

export async function activeSteps(tx: Tx, name: string): Promise<StepRow[]> {
  return (await stepsHoldingTrees(tx)).filter((step) => step.plan === name);
}

export async function openStepOf(tx: Tx, run: string): Promise<StepRow | undefined> {
  return (await stepsHoldingTrees(tx)).find((step) => step.run_id === run && step.ended_at === null);
}

/** Oldest first. */
export async function historyOf(tx: Tx, task: TaskRow) {
  const rows = await tx.all<StepRow>("SELECT * FROM steps WHERE task_seq = ? ORDER BY seq", task.seq);
  return rows.map(({ kind, agent, round, run_id, started_at, ended_at, result }) => ({
    kind,
    agent,
    round,
    run: run_id,
    started_at: iso(started_at),
    ended_at: iso(ended_at),
    ...JSON.parse(result ?? "{}") as Partial<StepResult>,
  }));
}

export type PastStep = Awaited<ReturnType<typeof historyOf>>[number];
