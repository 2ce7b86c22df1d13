// Changing a plan's branch after its tasks have merged.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { titleOf } from "../../base/words.ts";
import type { Caller } from "../../bus/caller.ts";
import { journal } from "../../bus/journal.ts";
import { requireAccepted } from "../../bus/machines/senders.ts";
import { operation } from "../../bus/operation.ts";
import { label, message, taskId } from "../../bus/schemas.ts";
import { settleTask } from "../../bus/tasks/lifecycle.ts";
import { isSettled, payloadOf } from "../../bus/tasks/rows.ts";
import type { Tx } from "../../store/store.ts";
import { hashOfText } from "../names.ts";
import { appendTask } from "./added-tasks.ts";
import { controlledPlan, receipt, refuseInsideRun } from "./control.ts";
import { commitId, replayedCommits } from "./inputs.ts";
import { markAbsorbed, mergedTask, replayNext, revisionText } from "./replay.ts";
import { requireOwnMachine } from "./servers.ts";
import { changePlan, type Plan, planTaskWithId, type Replay, tasksOfPlan } from "./tables.ts";
import { finishIfSettled } from "./transitions.ts";

/** Adds a task. The same text adds none while that task is open or is the latest, so a command can be repeated. */
export const revisePlan = operation({
  input: v.object({ name: label, text: message }),
  access: "paired",
  mode: "write",
  async run(tx, caller, { name, text }) {
    const plan = await planToRevise(tx, caller, name);
    const fingerprint = hashOfText(text);
    const revisions = (await tasksOfPlan(tx, name))
      .filter(({ spec, task }) => spec.origin === "revision" && task.state !== "cancelled");
    const known = revisions.find((entry) =>
      entry.spec.fingerprint === fingerprint && (!isSettled(entry.task) || entry === revisions.at(-1))
    );
    const spec = { title: titleOf(text), origin: "revision", fingerprint } as const;
    const task = known?.task ??
      await appendTask(tx, plan, { stem: "revision", text, spec, machine: caller.machine });
    await reopen(tx, plan, known ? {} : { state: { ...plan.state, repairs: 0 } });
    return receipt(tx, caller, task.id);
  },
});

/** Begins a replay of `commits` on `onto`, or goes on with the same one. `is_over` says that none is needed. */
export const replayPlan = operation({
  input: v.object({
    name: label,
    from: commitId,
    /** The plan's `previous_tip` when the branch was read. If a replay has ended since, the reply is `is_stale`. */
    previous: v.nullable(commitId),
    onto: commitId,
    commits: replayedCommits,
    /** The change to fold into the first commit. */
    revision: v.optional(v.object({ task_id: taskId, text: message })),
    update: v.optional(v.object({ ref: label, base_branch: v.optional(label), absorbed: v.array(taskId) })),
  }),
  access: "paired",
  mode: "write",
  async run(tx, caller, { name, from, previous, onto, commits, revision, update }) {
    const plan = await planToRevise(tx, caller, name);
    requireOwnMachine(caller, plan);
    if (previous !== (plan.state.previous ?? null)) return { is_over: false, is_stale: true };
    const request = update?.ref ?? hashOfText(JSON.stringify(revision));
    const { base_branch = plan.base_branch, absorbed = [] } = update ?? {};
    const go = async (changes: Partial<Plan>, is_over: boolean) => {
      // With nothing to replay, a cancelled plan has no reason to go on.
      await reopen(tx, plan, { hold: null, ...changes, cancelled: is_over ? plan.cancelled : 0 });
      return { is_over, is_stale: false };
    };
    if (plan.replay && await keepsReplay(tx, caller, plan, { request, from, onto })) return go({}, false);
    if (revision) {
      const revised = await mergedTask(tx, plan, revision.task_id);
      const wasMade = revised && (await payloadOf(tx, revised.task)).endsWith(revisionText(revision.text));
      // The user may have put the branch back as it was before.
      if (wasMade && from !== plan.state.previous) return go({}, true);
    } else if (commits.length === 0) {
      if (onto !== plan.base) await markAbsorbed(tx, plan, absorbed);
      return go(
        { replay: null, base: onto, base_branch, tip: plan.tip === plan.base ? onto : plan.tip },
        true,
      );
    }
    const kind = revision ? "revise" : "update";
    const progress = { tip: onto, tasks: [], pending: commits };
    const replay: Replay = { kind, request, base_branch, from, onto, absorbed, ...progress };
    return go({ replay: await replayNext(tx, plan, replay, revision?.text) }, false);
  },
});

/** A repeat goes on with the open replay, so that nothing is paid for twice. One that is stuck on old commits is dropped. */
async function keepsReplay(
  tx: Tx,
  caller: Caller,
  plan: Plan,
  asked: Pick<Replay, "request" | "from" | "onto">,
) {
  const { kind, request, from, onto, tasks } = plan.replay!;
  const { task, taskState } = (await planTaskWithId(tx, tasks.at(-1)!))!;
  if (request !== asked.request) {
    throw new BusError(
      "conflict",
      `another ${kind === "update" ? "update" : "revision"} of ${plan.name} is under way. To finish it: ` +
        `${caller.program} plan run ${plan.name}. To drop it: ${caller.program} cancel ${task.id}`,
    );
  }
  if (!plan.hold || taskState.landing || (from === asked.from && onto === asked.onto)) return true;
  await settleTask(tx, task, { status: "cancelled" });
  return false;
}

async function planToRevise(tx: Tx, caller: Caller, name: string): Promise<Plan> {
  await refuseInsideRun(tx, caller, "revise or update a plan");
  const plan = await controlledPlan(tx, caller, name);
  for (const agent of plan.terms.agents) await requireAccepted(tx, caller, agent);
  return plan;
}

async function reopen(tx: Tx, plan: Plan, changes: Partial<Plan>): Promise<void> {
  await journal(tx, "plan", { agent: null }, { name: plan.name, change: "edited" });
  await finishIfSettled(tx, await changePlan(tx, plan, { paused: 0, cancelled: 0, ...changes }));
}
