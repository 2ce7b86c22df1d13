// Putting a plan on the bus, or an edited one in its place, in one transaction.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { workspaceOf } from "../../base/names.ts";
import { listSome } from "../../base/words.ts";
import { addAgent, isRegistered, ownFolder, resolveName } from "../../bus/agents/addresses.ts";
import { applyRosterTerms } from "../../bus/budgets/roster-terms.ts";
import { requireAcceptedPlanDefaults } from "../../bus/budgets/rosters.ts";
import { cappedSum } from "../../bus/budgets/spending.ts";
import type { Caller } from "../../bus/caller.ts";
import { journal } from "../../bus/journal.ts";
import { requireAccepted } from "../../bus/machines/senders.ts";
import { operation } from "../../bus/operation.ts";
import { filledText, flag, label, taskId } from "../../bus/schemas.ts";
import { addDependencies } from "../../bus/tasks/dependencies.ts";
import { restartTask, settleTask } from "../../bus/tasks/lifecycle.ts";
import { changeTask, isSettled, type TaskRow } from "../../bus/tasks/rows.ts";
import type { Tx } from "../../store/store.ts";
import { writersOf } from "../candidates.ts";
import { resumedChecks } from "../plan-state.ts";
import { NOT_STARTED, resumed } from "../task-state.ts";
import { refuseInsideRun } from "./control.ts";
import { commitId, MAX_PLAN_TASKS, planTask, type PlanTaskInput, planTerms } from "./inputs.ts";
import { chainsOf, setChain } from "./priority.ts";
import { requireOwnMachine } from "./servers.ts";
import {
  addTask,
  changePlan,
  findPlan,
  type Plan,
  planQueue,
  type PlanTask,
  readPlanTasks,
  tasksOfPlan,
} from "./tables.ts";
import { applyTaskState, finishIfSettled } from "./transitions.ts";

type Cost = Pick<Plan, "cost_micro" | "estimated">;

export const pushPlan = operation({
  input: v.object({
    name: taskId,
    host: label,
    repository: filledText(4096),
    /** Where the repository was, if it has been moved since the plan was last pushed. */
    moved_from: v.optional(filledText(4096)),
    base: commitId,
    base_branch: v.optional(label),
    branch_tip: v.optional(commitId),
    /** The tip fails, and the first task is to mend it. */
    red: flag,
    /** The drafts whose cost becomes the plan's, unless a plan has taken it already. */
    drafts: v.optional(v.pipe(v.array(v.pipe(label, v.startsWith("draft:"))), v.maxLength(2)), []),
    terms: planTerms,
    tasks: v.pipe(v.array(planTask), v.minLength(1), v.maxLength(MAX_PLAN_TASKS)),
  }),
  access: "paired",
  mode: "write",
  async run(tx, caller, { tasks: given, ...input }) {
    await refuseInsideRun(tx, caller, "start a plan");
    const earlier = await findPlan(tx, input.name);
    if (earlier) requireSamePlace(caller, earlier, input.moved_from ?? input.repository);
    const names = await enlistAgents(tx, caller, input.terms.agents);
    const resolve = (agents: string[]) => agents.flatMap((agent) => names.get(agent) ?? []);
    const tasks = given.map((task) => ({
      ...task,
      agents: resolve(task.agents),
      reviewers: resolve(task.reviewers),
    }));
    const providers = Object.entries(input.terms.providers).map((
      [agent, provider],
    ) => [names.get(agent), provider]);
    const writers = [...new Set(tasks.flatMap((task) => writersOf(task, input.terms.review)))];
    const terms = {
      ...input.terms,
      writers,
      agents: [...names.values()],
      providers: Object.fromEntries(providers),
    };

    if (!earlier) await createPlan(tx, input.name, input.repository, input.base);
    const found = (await findPlan(tx, input.name))!;
    const plan = await changePlan(tx, found, {
      terms,
      base_branch: earlier ? earlier.base_branch : input.base_branch ?? null,
      state: resumedChecks(found.state, input.branch_tip, terms),
      red: Number(input.red),
      ...await chargeDrafts(tx, found, input.drafts),
      paused: 0,
      hold: null,
      host: caller.machine ?? input.host,
      owner: caller.rosterOwner!,
      repository: input.repository,
    });
    const changes = await mergeTasks(tx, caller, plan, tasks);
    if (earlier?.terms.revision !== terms.revision) await retryTimeouts(tx, plan);
    const isEdited = Object.values(changes).some((ids) => ids.length > 0);
    if (!plan.outcome || isEdited) {
      const change = !earlier ? "pushed" : isEdited ? "edited" : "resumed";
      await journal(tx, "plan", { agent: null }, { name: plan.name, change });
    }
    await finishIfSettled(tx, isEdited ? await changePlan(tx, plan, { cancelled: 0 }) : plan);
    return { created: !earlier, ...changes, outcome: (await findPlan(tx, plan.name))!.outcome };
  },
});

/** The dry run of `pushPlan`, so that a plan is refused before its base is tested. */
export const checkPlan = operation({ ...pushPlan, mode: "dry-run" });

function requireSamePlace(caller: Caller, plan: Plan, repository: string): void {
  requireOwnMachine(caller, plan);
  if (plan.repository === repository) return;
  throw new BusError(
    "conflict",
    `the name ${plan.name} is taken by a plan for ${plan.repository} on ${plan.host}. Choose another with --name.`,
  );
}

/** Registers the roster's agents with their caps, and maps each name to the one on the bus. */
export async function enlistAgents(tx: Tx, caller: Caller, agents: string[]): Promise<Map<string, string>> {
  await requireAcceptedPlanDefaults(tx, caller);
  const names = new Map<string, string>();
  for (const name of agents) names.set(name, await registeredName(tx, caller, name));
  for (const name of names.values()) await requireAccepted(tx, caller, name);
  await applyRosterTerms(tx, caller);
  return names;
}

/** `cost` with that of the draft's runs added. */
export async function costOfDraft(tx: Tx, draft: string, cost: Cost = { cost_micro: null, estimated: 0 }) {
  const query = "SELECT cost_micro, estimated FROM runs WHERE task_id = ? AND cost_micro > 0";
  return (await tx.all<Cost>(query, draft)).reduce((sum, run) => ({
    cost_micro: cappedSum(sum.cost_micro, run.cost_micro),
    estimated: sum.estimated | run.estimated,
  }), cost);
}

/** Returns the plan's cost with that of its drafts. Their runs get a new subject, so that they count only once. */
async function chargeDrafts(tx: Tx, { name, cost_micro, estimated }: Plan, drafts: string[]): Promise<Cost> {
  let cost = { cost_micro, estimated };
  for (const draft of drafts) {
    cost = await costOfDraft(tx, draft, cost);
    await tx.run(
      "UPDATE runs SET task_id = ? WHERE task_id = ? AND cost_micro > 0",
      `drafted:${name}`,
      draft,
    );
  }
  return cost;
}

/** A bare name means this workspace's instance where other workspaces have theirs. */
async function registeredName(tx: Tx, caller: Caller, address: string): Promise<string> {
  const own = caller.workspace && !workspaceOf(address) ? `${address}@${caller.workspace}` : address;
  const name = await resolveName(tx, caller, address) ?? own;
  if (!await isRegistered(tx, name)) await addAgent(tx, name, ownFolder(caller, name));
  return name;
}

async function createPlan(tx: Tx, name: string, repository: string, base: string): Promise<void> {
  await tx.run(
    `INSERT INTO plans (name, host, repository, owner, base, tip, terms, created_at, updated_at)
     VALUES (?, '', ?, '', ?, ?, '{}', ?, ?)`,
    name,
    repository,
    base,
    base,
    tx.now,
    tx.now,
  );
  await tx.run("INSERT INTO queues (agent) VALUES (?)", planQueue(name));
}

async function mergeTasks(tx: Tx, caller: Caller, plan: Plan, tasks: PlanTaskInput[]) {
  const known = new Map((await tasksOfPlan(tx, plan.name)).map((entry) => [entry.key, entry]));
  const wanted = new Map(tasks.map((task) => [task.id, task]));
  const edited = [...known.values()].filter(({ key, ordinal, spec }) =>
    ordinal === null || spec.origin ? wanted.has(key) : wanted.get(key)?.fingerprint !== spec.fingerprint
  );
  // A merged task may be taken out of the file, and stays in the plan.
  const touched = edited.filter(({ key, task }) => task.state !== "done" || wanted.has(key));
  refuseEdits(caller, plan, touched.filter(isUnderWay));

  const rows = new Map([...known].map(([key, { task }]) => [key, task]));
  const added = tasks.filter(({ id }) => !known.has(id));
  for (const { id: key, text, after: _, ...spec } of added) {
    const task = { key, text, spec, ordinal: null, taskState: NOT_STARTED, machine: caller.machine };
    rows.set(key, await addTask(tx, plan, task));
  }
  const removed = touched.filter(({ key }) => !wanted.has(key));
  for (const { task } of removed) {
    if (!isSettled(task)) await settleTask(tx, task, { status: "cancelled" });
    await tx.run("UPDATE plan_tasks SET ordinal = NULL WHERE task_seq = ?", task.seq);
  }
  const chains = chainsOf(tasks);
  for (const [ordinal, { id, text, after, ...spec }] of tasks.entries()) {
    const before = known.get(id);
    let task = await setChain(tx, rows.get(id)!, chains.get(id)!);
    await tx.run(
      "UPDATE plan_tasks SET ordinal = ?, spec = ? WHERE task_seq = ?",
      ordinal,
      JSON.stringify(spec),
      task.seq,
    );
    if (before && isUnderWay(before)) continue;
    task = await setDependencies(tx, task, after.map((key) => rows.get(key) ?? unknownTask(id, key)));
    if (!before || !touched.includes(before)) continue;
    await tx.run("UPDATE payloads SET payload = ? WHERE task_seq = ?", text, task.seq);
    if (task.state === "cancelled") task = await restartTask(tx, task, task.agent);
    await applyTaskState(tx, task, resumed(before.taskState, true));
  }
  const updated = touched.filter(({ key }) => wanted.has(key));
  return {
    added: added.map(({ id }) => id),
    updated: updated.map(({ key }) => key),
    removed: removed.map(({ key }) => key),
  };
}

/** The plan's commands have changed, and with them perhaps the time that they may take. */
async function retryTimeouts(tx: Tx, { name }: Plan): Promise<void> {
  for (
    const { task, taskState } of await readPlanTasks(tx, "t.state = 'dead' AND t.agent = ?", planQueue(name))
  ) {
    if (taskState.need?.cause === "timeout") await applyTaskState(tx, task, resumed(taskState));
  }
}

function isUnderWay({ task: { state }, started_at, taskState }: PlanTask): boolean {
  return state === "done" || !!taskState.landing ||
    (started_at !== null && state !== "dead" && state !== "cancelled");
}

function refuseEdits(caller: Caller, plan: Plan, tasks: PlanTask[]): void {
  if (tasks.length === 0) return;
  const named = tasks.map(({ key, task }) => `${key} (${task.state === "done" ? "merged" : "running"})`);
  throw new BusError(
    "conflict",
    `the plan changes ${
      listSome(named)
    }, so nothing was pushed. Undo that edit, and put the change in a new task. ` +
      (plan.outcome
        ? "To run the file as a new plan, add: --name NEW_NAME"
        : `A running task can be edited after: ${caller.program} cancel ${plan.name}/ID`),
  );
}

async function setDependencies(tx: Tx, task: TaskRow, needs: TaskRow[]): Promise<TaskRow> {
  await tx.run("DELETE FROM dependencies WHERE task_seq = ?", task.seq);
  await addDependencies(tx, task, [...new Set(needs)].map((need) => ({ task: need, isReview: false })));
  const blockers = new Set(needs.filter((need) => need.state !== "done")).size;
  if (blockers === task.blockers) return task;
  const waits = task.state === "queued" || task.state === "blocked";
  return changeTask(tx, task, { blockers, ...waits && { state: blockers > 0 ? "blocked" : "queued" } });
}

function unknownTask(id: string, key: string): never {
  throw new BusError("invalid", `task ${id} comes after ${key}, which the plan does not have.`);
}
