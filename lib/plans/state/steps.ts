// What a plan's machine asks of the bus: the next step, a run for it, and its end.
import * as v from "valibot";
import { BUS_NAME } from "../../base/names.ts";
import { NEVER, toMs } from "../../base/time.ts";
import { journal, lastEventSeq } from "../../bus/journal.ts";
import { operation } from "../../bus/operation.ts";
import { closeRun, runEnding } from "../../bus/runs/close.ts";
import { limitsOf } from "../../bus/runs/launch-facts.ts";
import { beginRun } from "../../bus/runs/launches.ts";
import { openRun } from "../../bus/runs/open.ts";
import { findRun } from "../../bus/runs/rows.ts";
import { agentName, filledText, label, leaseSeconds, taskId } from "../../bus/schemas.ts";
import { dependencyResults } from "../../bus/tasks/dependencies.ts";
import { findTask, payloadOf } from "../../bus/tasks/rows.ts";
import type { Tx } from "../../store/store.ts";
import { endOfDelay } from "../decide.ts";
import type { PlanState } from "../plan-state.ts";
import { isAgentStep, NOT_STARTED, type StepKind, type TaskState } from "../task-state.ts";
import { commitId, stepResult } from "./inputs.ts";
import { leftToSpend, scheduleOf } from "./schedule.ts";
import { requireOwnMachine } from "./servers.ts";
import {
  branchOf,
  finalId,
  findPlan,
  historyOf,
  openStepOf,
  type PastStep,
  type Plan,
  planQueue,
  planTaskOf,
  requirePlan,
  saveTaskState,
  type StepRow,
  stepsHoldingTrees,
  tasksOfPlan,
  workKey,
} from "./tables.ts";
import { closingStep } from "./transitions.ts";

export const planNextStep = operation({
  input: v.object({ name: label }),
  access: "paired",
  mode: "read",
  async run(tx, caller, { name }) {
    const plan = await requirePlan(tx, caller, name);
    const schedule = await scheduleOf(tx, caller, plan);
    const { offer = null, steps } = schedule;
    const delays = [...schedule.delays.values()];
    const holds = delays.flatMap((delay) => delay.cause === "held" ? delay.holds : []);
    const ends = delays.map(endOfDelay).filter((end) => end !== NEVER);
    const soonest = Math.min(...ends.filter((end) => end > 0));
    const open_runs = steps.filter((step) => step.ended_at === null).map((step) => step.run_id!);
    return {
      offer,
      open_runs,
      busy_tasks: steps.map((step) => step.task_id),
      outcome: plan.outcome,
      revision: plan.terms.revision,
      /** Nothing runs, and nothing will unless a person steps in. */
      needs_human: !offer && open_runs.length === 0 && ends.length === 0,
      /** The agents that a step waits for. */
      holds: [...new Map(holds.map((hold) => [hold.agent, hold])).values()],
      retry_ms: soonest === Infinity ? null : soonest - tx.now,
      seq: await lastEventSeq(tx),
    };
  },
});

/** Decides again and opens the run in one transaction. Null if that step is no longer the next one. */
export const beginStep = operation({
  input: v.object({
    ...v.pick(beginRun.input, ["id", "host", "keeper_pid", "keeper_birth", "log"]).entries,
    name: label,
    revision: label,
    task_id: v.nullable(taskId),
    kind: label,
    tree: label,
    /** Missing for a step that needs no agent. */
    agent: v.optional(agentName),
    timeout_seconds: leaseSeconds,
  }),
  access: (input) => input.agent ? { actsAs: "agent" } : "paired",
  mode: "write",
  async run(tx, caller, { name, agent = BUS_NAME, ...input }) {
    const plan = await requirePlan(tx, caller, name);
    requireOwnMachine(caller, plan);
    // The keeper asks again if the answer was lost.
    const begun = await openStepOf(tx, input.id);
    if (begun) return contextOf(tx, plan, begun);
    const { offer } = await scheduleOf(tx, caller, plan);
    const isOffered = offer?.task_id === input.task_id && offer.kind === input.kind &&
      offer.agent === agent &&
      offer.tree === input.tree;
    if (!isOffered || input.revision !== plan.terms.revision) return null;

    const { kind, tree } = offer;
    const task = offer.task_id === null ? undefined : await findTask(tx, offer.task_id);
    const round = task ? (await planTaskOf(tx, task.seq)).taskState.round : plan.state.repairs + 1;
    await openRun(tx, {
      ...input,
      agent,
      task,
      subject: task?.id ?? finalId(name),
      takesLease: kind !== "save",
      signal: { tasks: 1, step: kind },
      timeoutMs: toMs(input.timeout_seconds),
      estimateUsd: isAgentStep(kind) ? (await limitsOf(tx, caller, agent))?.costPerRunUsd : undefined,
    });
    const taken = new Set((await stepsHoldingTrees(tx)).map((step) => step.slot));
    let slot = 1;
    while (taken.has(slot)) slot++;
    const step = await tx.get<StepRow>(
      `INSERT INTO steps (plan, task_seq, kind, agent, round, run_id, tree, slot, holds_tree, started_at)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1, ?) RETURNING *`,
      name,
      task?.seq ?? null,
      kind,
      agent,
      round,
      input.id,
      tree,
      slot,
      tx.now,
    );
    await tx.run(
      "UPDATE plan_tasks SET started_at = ? WHERE task_seq = ? AND started_at IS NULL",
      tx.now,
      task?.seq ?? null,
    );
    await journal(tx, "step", task ?? { agent: planQueue(name) }, {
      phase: "start",
      kind,
      agent,
      round,
      run: input.id,
    });
    return contextOf(tx, plan, step!);
  },
});

/**
 * A merge says where the branch is checked out while it waits, and then which commit it is about to put on the
 * branch. From then on its task cannot be cancelled. `may_land` is false if the step has to stop instead.
 */
export const reportMerge = operation({
  input: v.object({ id: label, checked_out: v.optional(filledText(4096)), landing: v.optional(commitId) }),
  access: { controlsRun: "id" },
  mode: "write",
  async run(tx, caller, { id, checked_out = null, landing }) {
    const step = await openStepOf(tx, id);
    if (!step) return { may_land: false };
    const plan = (await findPlan(tx, step.plan))!;
    requireOwnMachine(caller, plan);
    const { task, taskState } = await planTaskOf(tx, step.task_seq!);
    const may_land = task.state === "claimed" && (await findRun(tx, id))!.stop_reason === null &&
      !plan.cancelled && !plan.paused && (plan.replay?.tasks.at(-1) ?? task.id) === task.id;
    if (checked_out !== step.waits_for) {
      await tx.run("UPDATE steps SET waits_for = ? WHERE seq = ?", checked_out, step.seq);
      if (checked_out) {
        await journal(tx, "step", task, { phase: "wait", branch: branchOf(plan.name), checked_out });
      }
    }
    await saveTaskState(tx, task, { ...taskState, landing: may_land ? landing : undefined });
    return { may_land };
  },
});

export const endStep = operation({
  input: v.object({ run: runEnding, result: stepResult }),
  access: "paired",
  mode: "write",
  async run(tx, caller, { run: ending, result }) {
    const step = await openStepOf(tx, ending.id);
    if (!step) return { outcome: null };
    requireOwnMachine(caller, (await findPlan(tx, step.plan))!);
    await closeRun(tx, caller, (await findRun(tx, ending.id))!, ending, closingStep(tx, step, result));
    return { outcome: (await findPlan(tx, step.plan))!.outcome };
  },
});

/** All that a keeper needs from the bus for one step. */
export interface StepContext {
  kind: StepKind;
  agent: string;
  slot: number;
  base: string;
  tip: string;
  red: boolean;
  /** What is left of the plan's budget and the agent's cap, if there is either. */
  left_usd?: number;
  task_id: string;
  key: string;
  title: string;
  text: string;
  taskState: TaskState;
  /** The results of the tasks that it comes after. */
  follows: Awaited<ReturnType<typeof dependencyResults>>;
  history: PastStep[];
  /** The commit of the branch that this task replays. Its `task_id` is null if the user made it. */
  original?: { commit: string; task_id: string | null; isRevised: boolean };
  /** Only for one of the plan's own steps, whose parts above that are about a task are empty. */
  final?: Pick<PlanState, "findings" | "judged"> & { tasks: { id: string; text: string; notes: string[] }[] };
  /** For the task of a replay: the branch's old tip, the new one so far, and whether this task moves the branch. */
  replay?: { from: string; tip: string; isLast: boolean };
  /** The step drafts a plan, with a reviewer's permissions. */
  isDraft?: boolean;
}

export const NO_TASK = { title: "", text: "", follows: [], history: [], taskState: NOT_STARTED };

async function contextOf(tx: Tx, plan: Plan, step: StepRow): Promise<StepContext> {
  const kind = step.kind as StepKind;
  const shared = {
    kind,
    agent: step.agent,
    slot: step.slot!,
    base: plan.base,
    tip: plan.tip,
    red: plan.red === 1,
    left_usd: isAgentStep(kind) ? await leftToSpend(tx, plan, step.agent) : undefined,
  };
  if (step.task_seq === null) return { ...shared, ...await finalContext(tx, plan, step.round) };
  const entry = await planTaskOf(tx, step.task_seq);
  const { task, spec: { title, original }, taskState } = entry;
  const { replay } = plan;
  return {
    ...shared,
    ...original && replay && {
      original,
      replay: { from: replay.from, tip: replay.tip, isLast: replay.pending.length === 0 },
      base: replay.kind === "update" ? replay.onto : plan.base,
      red: false,
    },
    task_id: task.id,
    key: workKey(plan, entry),
    title,
    taskState,
    text: isAgentStep(kind) ? await payloadOf(tx, task) : "",
    follows: isAgentStep(kind) ? await dependencyResults(tx, task) : [],
    history: (await historyOf(tx, task)).slice(0, -1),
  };
}

async function finalContext(tx: Tx, { name, state: { findings, judged } }: Plan, round: number) {
  const tasks = [];
  for (const { key, task, ordinal, spec, taskState: { notes = [] } } of await tasksOfPlan(tx, name)) {
    const dropped = `The user has dropped this task, so do not ask for it: ${spec.title}`;
    if (ordinal === null) continue;
    tasks.push({ id: key, text: task.state === "done" ? await payloadOf(tx, task) : dropped, notes });
  }
  const taskState = { ...NOT_STARTED, round };
  return { ...NO_TASK, taskState, task_id: finalId(name), key: "@final", final: { findings, judged, tasks } };
}
