// The end of a run: its leases, its outcome, its cost, and whether its agent or its task is held back.
import * as v from "valibot";
import type { Tx } from "../../store/store.ts";
import { findAgent, updateAgent } from "../agents/addresses.ts";
import { toMicro } from "../budgets/accounts.ts";
import { recordSpending } from "../budgets/spending.ts";
import type { Caller } from "../caller.ts";
import type { RunOutcome, RunTally } from "../causes.ts";
import { journal } from "../journal.ts";
import { rewindCursors } from "../messages/mailbox.ts";
import type { OwnedStep } from "../queue-owner.ts";
import { dollars, filledText, flag, label, sequence } from "../schemas.ts";
import { endWaitsFor, returnTask } from "../tasks/lifecycle.ts";
import { headOfQueue, queueOf, type TaskRow } from "../tasks/rows.ts";
import { backOff, backoffMs, endBackoff } from "./backoff.ts";
import { forgetLimits, holdForLimit, isRefusal, limitReport, REFUSALS } from "./limits.ts";
import { dataOf, presentRun, type RunReport, type RunRow, updateRun } from "./rows.ts";

export const runEnding = v.object({
  id: label,
  outcome: v.picklist(["ok", "failed", "timeout", "stalled", "stopped", "lost", "not_started", ...REFUSALS]),
  detail: filledText(4096),
  ...v.omit(limitReport, ["kind"]).entries,
  denied: v.optional(v.pipe(v.array(label), v.maxLength(100))),
  cost_usd: v.optional(dollars),
  cost_is_estimate: v.optional(v.boolean("must be true or false")),
  tokens: v.optional(sequence),
  /** A worker failed every task that it settled, so settling them must not lift the back-off. */
  gave_up: flag,
  /** It was lost because its machine restarted. */
  shutdown: v.optional(v.boolean("must be true or false")),
});

/** `detail` is null if no keeper reported the end. */
export type Ending = Omit<v.InferOutput<typeof runEnding>, "id" | "detail"> & { detail: string | null };

/** Ends a run, unless it has ended. `reportedStep` is its step of a plan, with the result that its keeper reported. */
export async function closeRun(
  tx: Tx,
  caller: Caller,
  run: RunRow,
  reported: Ending,
  reportedStep?: OwnedStep,
): Promise<RunReport> {
  if (run.ended_at !== null) return presentRun(run);
  const { limit: workersLimit, progress: _, launched_before, read_before, ...data } = dataOf(run);
  const end: Ending = workersLimit
    ? { ...reported, outcome: workersLimit.kind, words: workersLimit.words }
    : reported;
  const step = run.task_id === null ? undefined : reportedStep ?? await caller.queueOwner!.stepOf(tx, run.id);
  const kind = isRefusal(end.outcome) ? end.outcome : undefined;
  // Neither the agent nor its task is to blame for these.
  const blameless = !!kind || !!end.shutdown || end.outcome === "stopped" || run.stop_reason !== null;
  const held = step
    ? []
    : await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'claimed' AND run_id = ?", run.id);
  for (const task of held) {
    const notBefore = blameless
      ? undefined
      : tx.now + backoffMs(task.attempts - task.last_attempt + task.max_attempts);
    await returnTask(tx, task, { cause: "run_ended", run: run.id }, { countAttempt: !blameless, notBefore });
  }

  if (run.stop_reason !== null) await endWaitsFor(tx, run.id);
  if (read_before && end.outcome !== "ok") await rewindCursors(tx, run.agent, read_before);

  // A task that arrived while the agent was answering a message is no fault of this run.
  const hadWork = (run.for_tasks === 1 && !step) || held.length > 0;
  const work_waits = hadWork && !blameless && (await queueOf(tx, run.agent)).queued > 0;
  const fruitless = (work_waits && run.settled === 0) || (end.gave_up && !blameless);
  const outcome: RunOutcome = end.outcome === "ok" && (fruitless || held.length > 0) ? "idle" : end.outcome;
  const left = held.map((task) => task.id);
  const { detail: report, words, denied } = end;
  const tally: RunTally = { report, words, denied, host: run.host, settled: run.settled, left, work_waits };
  if (step) tally.step = { kind: step.kind, task_id: run.task_id! };

  // A run that ended before it claimed anything goes into the history of the task that it would have got.
  const [missed] = work_waits && !data.tasks && !run.task_id ? await headOfQueue(tx, run.agent, 1) : [];
  if (missed) data.tasks = [missed.id];
  if (outcome !== "ok" && !blameless) {
    const error = [report, words].filter(Boolean).join("; ") || null;
    for (const id of step ? [run.task_id] : missed ? [missed.id] : left) {
      await tx.run("UPDATE tasks SET run_error = ? WHERE id = ?", error, id);
    }
  }

  const [cost_micro, tokens] = [finalCost(run, end), end.tokens ?? run.tokens];
  const estimated = end.cost_is_estimate ? 1 : run.estimated;
  const ended = await updateRun(tx, run, {
    ended_at: tx.now,
    outcome,
    data: JSON.stringify({ ...data, tally }),
    cost_micro,
    estimated,
    tokens,
  });
  await journal(tx, "wake", missed ?? { agent: run.agent }, { phase: "end", run: run.id, outcome, tally });
  await step?.end({ blameless, report });
  // The steps that iab takes itself have no agent.
  const agent = await findAgent(tx, run.agent);
  if (!agent) return presentRun(ended);
  if (end.outcome !== "not_started") {
    await recordSpending(tx, run.agent, {
      cost_micro,
      estimated,
      tokens: tokens ?? 0,
      unpriced_runs: Number(cost_micro === null),
    });
  }

  const launch_fault = end.outcome === "not_started" ? report : null;
  await updateAgent(tx, agent.name, { last_seen: tx.now, alive_until: 0, launch_fault });
  if (fruitless) await backOff(tx, agent, left);
  else if (run.settled > 0) await endBackoff(tx, agent.name);
  if (run.settled > 0 || end.outcome === "ok") await forgetLimits(tx, agent, { endedOnly: true });
  if (kind && !workersLimit) await holdForLimit(tx, caller, agent, { ...end, kind });
  if (kind && launched_before !== undefined) {
    await updateAgent(tx, agent.name, { launched_seq: launched_before });
  }
  return presentRun(ended);
}

/** What a run counts for: the client's own figure if there is one, else the estimate or what the agent published. */
function finalCost(run: RunRow, end: Ending): number | null {
  if (end.cost_usd !== undefined || run.metered_micro !== null) {
    // A figure that was read from a dead keeper's log may be older than the last one that it reported.
    const reported = Math.max(toMicro(end.cost_usd) ?? 0, run.metered_micro ?? 0);
    // The session that was cut short had not said what it cost.
    const isPartial = dataOf(run).progress?.priced_tasks !== undefined && end.outcome !== "ok" &&
      end.outcome !== "failed";
    return isPartial && !wasRefused(run, end) ? Math.max(reported, run.estimate_micro ?? 0) : reported;
  }
  if (end.outcome === "not_started" || wasRefused(run, end)) return run.cost_micro ?? 0;
  // The estimate and what the agent published describe the same run, so the larger counts, not their sum.
  return run.cost_micro === null ? run.estimate_micro : Math.max(run.cost_micro, run.estimate_micro ?? 0);
}

/** Whether the vendor refused the run before it did anything. Its estimated cost is then not counted. */
function wasRefused(run: RunRow, { outcome, tokens }: Ending): boolean {
  return isRefusal(outcome) && run.settled === 0 && !(tokens ?? run.tokens);
}
