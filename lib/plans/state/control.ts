// What a person does to a plan or its tasks: answer, approve, take over, pause and cancel.
import * as v from "valibot";
import * as reroute from "../../bus/tasks/reroute.ts";
import { BusError } from "../../base/errors.ts";
import { harnessOf, OPERATOR } from "../../base/names.ts";
import { listSome, shortCommit } from "../../base/words.ts";
import type { Caller } from "../../bus/caller.ts";
import { journal } from "../../bus/journal.ts";
import { requireAccepted } from "../../bus/machines/senders.ts";
import { operation } from "../../bus/operation.ts";
import { refuseOwnedTask } from "../../bus/queue-owner.ts";
import { callersRun, findRun, requestStop } from "../../bus/runs/rows.ts";
import { agentName, label, message, sequence, taskId } from "../../bus/schemas.ts";
import { restartTask, settleTask } from "../../bus/tasks/lifecycle.ts";
import { refuseSelfReview } from "../../bus/tasks/reviews.ts";
import { changeTask, isSettled, requireTask, type TaskRow } from "../../bus/tasks/rows.ts";
import { validate } from "../../bus/validate.ts";
import type { Tx } from "../../store/store.ts";
import { writersOf } from "../candidates.ts";
import { markCommitMessage } from "../prompts/final-message.ts";
import { approved, resumed, takenOver } from "../task-state.ts";
import { requireOwnMachine, serversOf } from "./servers.ts";
import {
  activeSteps,
  changePlan,
  findPlan,
  type Plan,
  planOfQueue,
  type PlanTask,
  planTaskOf,
  requirePlan,
  saveTaskState,
  type StepRow,
  tasksOfPlan,
  workKey,
} from "./tables.ts";
import { applyTaskState, finishIfSettled } from "./transitions.ts";

export const answer = operation({
  input: v.object({
    task_id: taskId,
    text: message,
    agent: v.optional(agentName),
    /** How many attempts the task had when its question was read. The answer is refused if it has had more since. */
    attempts: v.optional(sequence),
  }),
  access: { ownsTask: "task_id" },
  mode: "write",
  async run(tx, caller, { task_id, text, agent, attempts }) {
    await refuseInsideRun(tx, caller, "answer for a person");
    const task = await requireTask(tx, caller, task_id);
    if (task.attempts !== (attempts ?? task.attempts)) {
      throw new BusError("conflict", `${task_id} has been worked on since you read it. Read it again first.`);
    }
    const plan = planOfQueue(task.agent);
    const readers = plan === undefined ? [task.agent] : (await requirePlan(tx, caller, plan)).terms.agents;
    for (const reader of readers) await requireAccepted(tx, caller, reader);
    if (plan !== undefined) return await resumePlanTask(tx, caller, task, text, agent);
    if (agent) {
      throw new BusError(
        "usage",
        `--agent is for a plan's task. Use: ${caller.program} requeue ${task_id} --to ${agent}`,
      );
    }
    if (task.state !== "failed" && task.state !== "dead") throw notWaiting(caller, task);
    const answer = validate(message, task.answer === null ? text : `${task.answer}\n\n${text}`);
    await refuseSelfReview(tx, task, task.agent);
    const { state } = await changeTask(tx, await restartTask(tx, task, task.agent), { answer });
    return { task_id, state, plan: null };
  },
});

const commitPrefix = v.pipe(
  v.string(),
  v.toLowerCase(),
  v.regex(/^[0-9a-f]{7,64}$/, "must be a commit's id, or at least its first 7 characters"),
);

/** With `commit`, it is refused unless that is still the task's latest work. */
export const approve = operation({
  input: v.object({ task_id: taskId, commit: v.optional(commitPrefix), message: v.optional(message) }),
  access: { ownsTask: "task_id" },
  mode: "write",
  async run(tx, caller, { task_id, commit: seen, message }) {
    await refuseInsideRun(tx, caller, "approve for a person");
    const row = await requireTask(tx, caller, task_id);
    const refuse = (cause: string) => {
      throw new BusError(
        "conflict",
        `${task_id} cannot be approved: ${cause}. See: ${caller.program} show ${task_id}`,
      );
    };
    const name = planOfQueue(row.agent) ?? refuse("it belongs to no plan");
    const entry = await planTaskOf(tx, row.seq);
    const { task, taskState } = entry;
    const [step] = await stepsOf(tx, task);
    const text = message && markCommitMessage(message);
    if (isSettled(task)) refuse(`it is already ${task.state}`);
    if (taskState.taken) {
      if (seen) refuse("it has been taken over, so its work is a folder and not that commit");
      if (step) refuse("a step of it is running. Approve it again when that has ended");
      await recordAct(tx, entry, "approve", text);
      await applyTaskState(tx, task, approved(taskState, OPERATOR));
      return { ...await receipt(tx, caller, task_id), commit: null };
    }
    if (step?.kind === "work" || step?.kind === "save") refuse("an agent's work on it is not saved yet");
    const commit = taskState.work?.commit ?? refuse("nobody has worked on it");
    if (seen && !commit.startsWith(seen)) {
      throw new BusError(
        "conflict",
        `${task_id} is not approved: its work has changed, and is now ${shortCommit(commit)}, not ${
          shortCommit(seen)
        }. ` +
          `Read it first: ${caller.program} plan diff ${name} ${entry.key}`,
      );
    }
    if (taskState.landing) refuse("it is being put on the branch");
    if (text || taskState.need || (!taskState.approved_by && taskState.next !== "merge")) {
      const after = approved(taskState, OPERATOR);
      await recordAct(tx, entry, "approve", text);
      if (step) await saveTaskState(tx, task, after);
      else await applyTaskState(tx, task, after);
      if (step?.kind === "review") await stopStep(tx, step, "a person approved the task");
    }
    return { ...await receipt(tx, caller, task_id), commit };
  },
});

/** Gives a task to a person, and stops its step. While `is_busy`, its work is not saved yet. */
export const take = operation({
  input: v.object({ task_id: taskId }),
  access: "paired",
  mode: "write",
  async run(tx, caller, { task_id }) {
    await refuseInsideRun(tx, caller, "take a task over for a person");
    const task = await requireTask(tx, caller, task_id);
    const plan = await requirePlan(tx, caller, planOfQueue(task.agent) ?? task_id);
    requireOwnMachine(caller, plan);
    const entry = await planTaskOf(tx, task.seq);
    const { program } = caller;
    const refusal = task.state === "done" || entry.taskState.landing
      ? `is on the branch. To change it: ${program} plan revise ${plan.name} TEXT --task ${
        workKey(plan, entry)
      }`
      : task.state === "cancelled"
      ? `is cancelled. First: ${program} requeue ${task_id}`
      : task.state === "blocked" && `comes after tasks that are not merged. See: ${program} show ${task_id}`;
    if (refusal) throw new BusError("conflict", `${task_id} ${refusal}`);
    const steps = await stepsOf(tx, task);
    const taskState = takenOver(entry.taskState);
    if (entry.taskState.taken !== "editing") {
      await recordAct(tx, entry, "take");
      await (task.state === "claimed" ? saveTaskState : applyTaskState)(tx, task, taskState);
      for (const step of steps) await stopStep(tx, step, "a person took the task over");
    }
    return {
      key: workKey(plan, entry),
      takes: taskState.takes!,
      work: taskState.work,
      is_busy: steps.length > 0,
    };
  },
});

/** Stops its steps, which keep their work. It stays paused until it is pushed again. */
export const pausePlan = operation({
  input: v.object({ name: label }),
  access: "paired",
  mode: "write",
  async run(tx, caller, { name }) {
    const plan = await controlledPlan(tx, caller, name);
    if (plan.outcome || plan.paused) return { name };
    await changePlan(tx, plan, { paused: 1 });
    for (const step of await activeSteps(tx, name)) await stopStep(tx, step, "its plan was paused");
    await journal(tx, "plan", { agent: null }, { name, change: "paused" });
    return { name };
  },
});

export const cancelPlan = operation({
  input: v.object({ name: label }),
  access: "paired",
  mode: "write",
  async run(tx, caller, { name }) {
    const plan = await controlledPlan(tx, caller, name);
    if (plan.outcome) return { name, was: plan.outcome };
    // A task that may be on the branch already is settled when its merge has looked.
    for (const { task, taskState } of await tasksOfPlan(tx, name)) {
      if (!isSettled(task) && !taskState.landing) await settleTask(tx, task, { status: "cancelled" });
    }
    for (const step of await activeSteps(tx, name)) await stopStep(tx, step, "its plan was cancelled");
    await finishIfSettled(tx, await changePlan(tx, plan, { cancelled: 1, hold: null }));
    return { name, was: null };
  },
});

/** The bus's `cancel`, which also ends a plan with its last task, and spares one that may be on the branch already. */
export const cancel = operation({
  ...reroute.cancel,
  async run(tx, caller, input) {
    const { id, seq, agent: queue } = await requireTask(tx, caller, input.task_id);
    const name = planOfQueue(queue);
    if (name !== undefined && (await planTaskOf(tx, seq)).taskState.landing) {
      throw new BusError(
        "conflict",
        `${id} is being put on the branch, so it is too late to cancel it. See: ${caller.program} show ${id}`,
      );
    }
    const receipt = await reroute.cancel.run(tx, caller, input);
    if (name !== undefined) await finishIfSettled(tx, (await findPlan(tx, name))!);
    return receipt;
  },
});

/** The bus's `requeue`, which gives a plan's task fresh rounds instead. */
export const requeue = operation({
  ...reroute.requeue,
  async run(tx, caller, input) {
    const task = await requireTask(tx, caller, input.task_id);
    const name = planOfQueue(task.agent);
    if (name === undefined) return { ...await reroute.requeue.run(tx, caller, input), plan: null };
    if (task.state === "done") {
      const revise = `${caller.program} plan revise ${name} TEXT --task ${task.id}`;
      throw new BusError(
        "conflict",
        `${task.id} is done, and its result is final. To change its work: ${revise}`,
      );
    }
    if (input.to) refuseOwnedTask(caller, task, "moved");
    return { ...await resumePlanTask(tx, caller, task), agent: task.agent, obstacle: null };
  },
});

/** For `answer`, and for `requeue`, which has no text. */
async function resumePlanTask(tx: Tx, caller: Caller, row: TaskRow, text?: string, agent?: string) {
  await refuseInsideRun(tx, caller, "give a plan's task fresh rounds");
  const entry = await planTaskOf(tx, row.seq);
  const { taskState, ordinal } = entry;
  const isWaiting = row.state === "dead" || (row.state === "cancelled" && ordinal !== null);
  if (!isWaiting || (taskState.taken && (await stepsOf(tx, row)).length > 0)) throw notWaiting(caller, row);
  if (text === undefined && taskState.need?.cause === "review" && row.state === "dead") {
    throw new BusError(
      "conflict",
      `${row.id} waits for your review. Use: ${caller.program} approve ${row.id} --commit ${
        shortCommit(taskState.work!.commit)
      }, or: ${caller.program} answer ${row.id} TEXT`,
    );
  }
  const plan = (await findPlan(tx, planOfQueue(row.agent)!))!;
  const hand_over = agent === undefined ? undefined : { to: requireWriter(plan, entry, agent) };
  await recordAct(tx, entry, "answer", text);
  const isForAuthor = !!agent || (text !== undefined && taskState.need?.cause === "timeout");
  const task = row.state === "cancelled" ? await restartTask(tx, row, row.agent) : row;
  await applyTaskState(tx, task, { ...resumed(taskState, isForAuthor), hand_over });
  await finishIfSettled(tx, await changePlan(tx, plan, { cancelled: 0 }));
  return receipt(tx, caller, task.id);
}

function requireWriter({ terms }: Plan, { task, spec }: PlanTask, name: string): string {
  const writers = writersOf({ ...spec, agents: terms.agents }, terms.review);
  const found = writers.find((writer) => writer === name) ??
    writers.find((writer) => harnessOf(writer) === name);
  if (found) return found;
  throw new BusError(
    "invalid",
    `${name} cannot take ${task.id}, since the plan does not use it or nobody else could review it. ` +
      `Name one of: ${listSome(writers)}`,
  );
}

/** An agent that iab launched must not spend more money, or approve its own work, in a person's name. */
export async function refuseInsideRun(tx: Tx, caller: Caller, action: string): Promise<void> {
  const run = await callersRun(tx, caller);
  if (!run) return;
  throw new BusError(
    "forbidden",
    `run ${run.id} may not ${action}. Say in your final message what is needed.`,
  );
}

export async function controlledPlan(tx: Tx, caller: Caller, name: string): Promise<Plan> {
  const plan = await requirePlan(tx, caller, name);
  if (caller.role !== "admin") requireOwnMachine(caller, plan);
  return plan;
}

/** Those that run, or whose tree is not saved yet. */
async function stepsOf(tx: Tx, { agent, seq }: TaskRow): Promise<StepRow[]> {
  return (await activeSteps(tx, planOfQueue(agent)!)).filter((step) => step.task_seq === seq);
}

async function stopStep(tx: Tx, step: StepRow, reason: string): Promise<void> {
  if (step.ended_at !== null || step.kind === "save") return;
  await requestStop(tx, (await findRun(tx, step.run_id!))!, { cause: "asked", reason });
}

async function recordAct(
  tx: Tx,
  { task, taskState }: PlanTask,
  kind: "answer" | "approve" | "take",
  text?: string,
) {
  await tx.run(
    `INSERT INTO steps (plan, task_seq, kind, agent, round, holds_tree, started_at, ended_at, result)
     VALUES (?, ?, ?, ?, ?, 0, ?, ?, ?)`,
    planOfQueue(task.agent)!,
    task.seq,
    kind,
    OPERATOR,
    taskState.round,
    tx.now,
    tx.now,
    JSON.stringify({ text }),
  );
  await journal(tx, "step", task, { phase: kind, text });
}

export async function receipt(tx: Tx, caller: Caller, task_id: string) {
  const { state, agent } = await requireTask(tx, caller, task_id);
  const { name, host, paused, hold, terms: { source } } = (await findPlan(tx, planOfQueue(agent)!))!;
  const servers = paused || hold ? [] : await serversOf(tx, name);
  return { task_id, state, plan: { name, host, source, servers } };
}

function notWaiting(caller: Caller, { id, state }: TaskRow): BusError {
  return new BusError(
    "conflict",
    `${id} is ${state}, and waits for no answer. See: ${caller.program} show ${id}`,
  );
}
