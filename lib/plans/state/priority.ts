// The order in which a plan's queued tasks are offered. A task's priority is its stage, times STAGE, plus its chain.
import { changeTask, type TaskRow } from "../../bus/tasks/rows.ts";
import type { Tx } from "../../store/store.ts";
import type { TaskState } from "../task-state.ts";
import type { PlanTaskInput } from "./inputs.ts";

/** More than any chain has tasks. */
const STAGE = 10_000;
/** Tasks that are nearer to the branch go first, so that little work is open at any time. A new task has 0. */
const STAGES = { merge: 4, verify: 3, review: 2, work: 1 };

export function priorityAt(task: TaskRow, { work, failed_by, next }: TaskState): number {
  return (work || failed_by.length > 0 ? STAGES[next] * STAGE : 0) + task.priority % STAGE;
}

/** Within a stage the longest chain goes first, since the plan cannot end before it does. */
export async function setChain(tx: Tx, task: TaskRow, chain: number): Promise<TaskRow> {
  const priority = task.priority - task.priority % STAGE + chain;
  return priority === task.priority || task.state === "done"
    ? task
    : await changeTask(tx, task, { priority });
}

/** By id, how many tasks the longest chain that begins with that task has. */
export function chainsOf(tasks: PlanTaskInput[]): Map<string, number> {
  const edges = Map.groupBy(
    tasks.flatMap(({ id, after }) => after.map((need) => ({ need, id }))),
    ({ need }) => need,
  );
  const chains = new Map<string, number>();
  function chainFrom(id: string): number {
    if (!chains.has(id)) {
      // A cycle ends here.
      chains.set(id, 0);
      chains.set(id, 1 + Math.max(0, ...(edges.get(id) ?? []).map((edge) => chainFrom(edge.id))));
    }
    return chains.get(id)!;
  }
  for (const { id } of tasks) chainFrom(id);
  return chains;
}
