// Plans in `status` and `show`.
import { iso } from "../../base/time.ts";
import type { Caller } from "../../bus/caller.ts";
import type { OwnedTask, QueueOwner } from "../../bus/queue-owner.ts";
import type { TaskRow } from "../../bus/tasks/rows.ts";
import type { Tx } from "../../store/store.ts";
import type { AgentHold } from "../decide.ts";
import type { StepKind } from "../task-state.ts";
import { type Need, needOfPlan, needOfTask } from "./needs.ts";
import { scheduleOf } from "./schedule.ts";
import {
  activeSteps,
  findPlan,
  type Plan,
  planOfQueue,
  planQueue,
  type PlanTask,
  planTaskOf,
  readPlanTasks,
  unfinishedPlans,
} from "./tables.ts";

const MOST_LOOKED_AT = 50;

export interface ListedNeed {
  plan: string;
  /** Null if it holds the whole plan. */
  task_id: string | null;
  need: Need;
  since: string;
}

declare module "../../bus/queue-owner.ts" {
  interface OwnerCauses {
    plan_need: { need: Need };
    plan_step: { step: StepKind; round: number; holder: string | null; holds: AgentHold[] };
  }
}

/** What holds each unfinished plan as a whole, and each task that has a need of its own. */
export async function planNeeds(tx: Tx, caller: Caller): Promise<ListedNeed[]> {
  const listed: ListedNeed[] = [];
  for (const plan of await unfinishedPlans(tx)) {
    const add = (need: Need, task?: TaskRow) => {
      const since = iso(task?.updated_at ?? plan.updated_at);
      listed.push({ plan: plan.name, task_id: task?.id ?? null, need, since });
    };
    const entries = await mayHaveNeeds(tx, plan);
    const schedule = await scheduleOf(tx, caller, plan, entries);
    const ofPlan = await needOfPlan(tx, plan, schedule);
    if (ofPlan) add(ofPlan);
    // Tasks that wait for the same budget or the same agents are listed once.
    const shared = new Set<string>(ofPlan ? [JSON.stringify(ofPlan)] : []);
    for (const entry of entries) {
      const { need } = needOfTask(tx, plan, schedule, entry);
      if (!need || shared.has(JSON.stringify(need))) continue;
      shared.add(JSON.stringify(need));
      add(need, need.cause === "budget" ? undefined : entry.task);
    }
  }
  return listed;
}

/** The queries follow indexes, so that neither the plan's merged tasks nor other queues are read. */
async function mayHaveNeeds(tx: Tx, { name }: Plan): Promise<PlanTask[]> {
  const first = (clauses: string) => readPlanTasks(tx, `${clauses} LIMIT ${MOST_LOOKED_AT}`, planQueue(name));
  const entries = await first("t.state = 'dead' AND t.agent = ?");
  for (const { waits_for, task_seq } of await activeSteps(tx, name)) {
    if (waits_for) entries.push(await planTaskOf(tx, task_seq!));
  }
  return [...entries, ...await first("t.state = 'queued' AND t.agent = ? ORDER BY t.priority DESC, t.seq")];
}

/** For a plan's task that is queued, claimed or dead. */
export async function explainPlanTask(
  tx: Tx,
  caller: Caller,
  { agent: queue, seq }: OwnedTask,
): ReturnType<QueueOwner["explain"]> {
  const plan = (await findPlan(tx, planOfQueue(queue)!))!;
  const entry = await planTaskOf(tx, seq);
  const schedule = await scheduleOf(tx, caller, plan, [entry]);
  const { task } = entry;
  const { need = await needOfPlan(tx, plan, schedule), delay } = needOfTask(tx, plan, schedule, entry);
  if (need) return { cause: "plan_need", facts: { need }, action: need.action, stalled: true };
  const { next: step, round } = entry.taskState;
  const holds = delay?.cause === "held" ? delay.holds : [];
  const facts = { step, round, holder: task.state === "claimed" ? task.holder : null, holds };
  return { cause: "plan_step", facts, action: { kind: "show_plan", name: plan.name }, stalled: false };
}
