// The tasks that are not in a plan's file: repairs, revisions, and the replay of a commit.
import type { Tx } from "../../store/store.ts";
import { NOT_STARTED, type TaskState } from "../task-state.ts";
import { MAX_PLAN_TASKS } from "./inputs.ts";
import { addTask, type Plan, type PlanTask, tasksOfPlan } from "./tables.ts";

export interface AddedTask {
  /** The start of its id, which ends in a number. */
  stem: string;
  text: string;
  spec: Pick<PlanTask["spec"], "title" | "origin"> & Partial<PlanTask["spec"]>;
  taskState?: TaskState;
  machine?: string;
}

/** Unless `spec` says otherwise, anyone who has a part in the plan may take it. */
export async function appendTask(tx: Tx, plan: Plan, given: AddedTask) {
  const { stem, spec, taskState = NOT_STARTED, ...added } = given;
  const tasks = await tasksOfPlan(tx, plan.name);
  const keys = new Set(tasks.map(({ key }) => key));
  let number = 1;
  while (keys.has(`${stem}-${number}`)) number++;
  const everyone = (role: "agents" | "reviewers") =>
    [...new Set(tasks.flatMap(({ spec }) => spec[role]))].filter((name) => plan.terms.agents.includes(name));
  const [first, ...others] = tasks.filter(({ spec, ordinal }) => !spec.origin && ordinal !== null);
  return addTask(tx, plan, {
    ...added,
    key: `${stem}-${number}`,
    ordinal: spec.origin === "replay" ? null : MAX_PLAN_TASKS + tasks.length,
    spec: {
      fingerprint: "added",
      agents: everyone("agents"),
      reviewers: everyone("reviewers"),
      tested: !!plan.terms.final_verify || (others.length === 0 && !!first?.spec.tested),
      ...spec,
    },
    taskState,
  });
}
