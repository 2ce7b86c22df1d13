// A replay builds a new version of a plan's branch, for `plan update` and `plan revise --task`. Each commit becomes
// a task in turn, which begins at its merge, and so is tested, mended and reviewed like any other. The branch stays
// as it was until the last of them moves it. Then the plan's own tasks take over what their replays found.
import { OPERATOR } from "../../base/names.ts";
import { beginningOf } from "../../base/words.ts";
import { cappedSum } from "../../bus/budgets/spending.ts";
import { payloadOf } from "../../bus/tasks/rows.ts";
import type { Tx } from "../../store/store.ts";
import { NOT_STARTED, type TaskState } from "../task-state.ts";
import { appendTask } from "./added-tasks.ts";
import type { ReplayedCommit, StepResult } from "./inputs.ts";
import {
  type Plan,
  type PlanTask,
  planTaskWithId,
  type Replay,
  saveTaskState,
  tasksOfPlan,
} from "./tables.ts";

/** What is added to a task's text when its commit is revised. */
export function revisionText(text: string): string {
  return `\n\nThe user has read the result, and asks for this change, which overrides the text above:\n\n${text}`;
}

/** Makes a task of the next commit. With `revision`, an author changes it first. */
export async function replayNext(tx: Tx, plan: Plan, replay: Replay, revision?: string): Promise<Replay> {
  const [{ commit, parent, title, task_id }, ...pending] = replay.pending as [ReplayedCommit];
  const own = await mergedTask(tx, plan, task_id);
  const work = { base: parent, commit };
  const past = own?.taskState ?? { ...NOT_STARTED, authors: [OPERATOR], approved_by: OPERATOR };
  const cleared = { merged: undefined, absorbed: undefined, passed: undefined, taken: undefined };
  const round = past.round + Number(!!revision);
  const taskState: TaskState = {
    ...past,
    ...cleared,
    work,
    reviewed: work,
    round,
    first_round: round + Number(!revision),
    conflicts: 0,
    session: undefined,
    ...revision ? { next: "work", approved_by: undefined } : { next: "merge" },
  };
  const text = own
    ? await payloadOf(tx, own.task)
    : `Keep the user's own commit ${commit}, "${title}", working on this branch. Change as little as you can.`;
  const original = { commit, task_id: own?.task.id ?? null, isRevised: !!revision };
  const { id } = await appendTask(tx, plan, {
    stem: `${own ? beginningOf(own.key, 40) : commit.slice(0, 7)}.replay`,
    text: revision ? text + revisionText(revision) : text,
    spec: { title, ...own?.spec, origin: "replay", original },
    taskState,
  });
  return { ...replay, pending, tasks: [...replay.tasks, id] };
}

/** Returns the changes to the plan, once the replay's present task has merged. */
export async function afterReplayed(tx: Tx, plan: Plan, result: StepResult): Promise<Partial<Plan>> {
  const { merged, further, cold } = result;
  const { kind, from, onto, base_branch, absorbed, tasks, pending } = plan.replay!;
  const tip = merged!;
  const replay = { ...plan.replay!, tip, ...further && { from: further.tip, pending: further.commits } };
  if (further || pending.length > 0) return { replay: await replayNext(tx, plan, replay) };

  const notes = [...plan.state.notes ?? []];
  for (const id of tasks) {
    const replayed = (await planTaskWithId(tx, id))!;
    const { commit, task_id } = replayed.spec.original!;
    const agents = replayed.taskState.authors.filter((author) => author !== OPERATOR);
    if (task_id) await takeOver(tx, (await mergedTask(tx, plan, task_id))!, replayed);
    else if (agents.length > 0) notes.push(`${agents.join(" and ")} had to change your commit ${commit}.`);
  }
  await markAbsorbed(tx, plan, absorbed);
  const state = { ...plan.state, notes, previous: from, tip: undefined, cold: cold ? tip : undefined };
  if (kind === "revise") return { replay: null, tip, state: { ...state, approved: undefined, repairs: 0 } };
  // An update's changes have each been reviewed, so the verdict on the whole branch stands.
  const approved = state.approved === plan.tip ? tip : undefined;
  return { replay: null, tip, base: onto, base_branch, state: { ...state, approved } };
}

export async function markAbsorbed(tx: Tx, { name }: Plan, ids: string[]): Promise<void> {
  for (const { task, taskState } of await tasksOfPlan(tx, name)) {
    if (ids.includes(task.id)) await saveTaskState(tx, task, { ...taskState, absorbed: true });
  }
}

export async function mergedTask(tx: Tx, { name }: Plan, id: string | null): Promise<PlanTask | undefined> {
  const entry = id?.startsWith(`${name}/`) ? await planTaskWithId(tx, id) : undefined;
  return entry?.task.state === "done" ? entry : undefined;
}

/** Gives a task its replay's commit, reviews, text, steps and cost. */
async function takeOver(tx: Tx, own: PlanTask, replayed: PlanTask): Promise<void> {
  const { taskState, task: { seq }, cost_micro, estimated, unpriced } = replayed;
  const merged = taskState.absorbed ? own.taskState.merged : taskState.merged;
  await saveTaskState(tx, own.task, { ...taskState, merged });
  await tx.run(
    `UPDATE plan_tasks SET cost_micro = ?, estimated = ?, unpriced = unpriced + ?,
     files = COALESCE((SELECT files FROM plan_tasks WHERE task_seq = ?), files) WHERE task_seq = ?`,
    cost_micro === null ? own.cost_micro : cappedSum(own.cost_micro, cost_micro),
    own.estimated | estimated,
    unpriced,
    seq,
    own.task.seq,
  );
  await tx.run("UPDATE steps SET task_seq = ? WHERE task_seq = ?", own.task.seq, seq);
  const text = await payloadOf(tx, replayed.task);
  await tx.run("UPDATE payloads SET payload = ? WHERE task_seq = ?", text, own.task.seq);
}
