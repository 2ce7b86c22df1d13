// The end of a run: its leases, its outcome, its cost and its agent's back-off.
import * as v from "valibot";
import type { Tx } from "../../store/store.ts";
import { findAgent } from "../agents/addresses.ts";
import { toMicro } from "../budgets/accounts.ts";
import { recordSpending } from "../budgets/spending.ts";
import type { RunOutcome } from "../causes.ts";
import { journal } from "../journal.ts";
import { dollars, filledText, flag, label, sequence } from "../schemas.ts";
import { returnTask } from "../tasks/lifecycle.ts";
import { queueOf, type TaskRow } from "../tasks/rows.ts";
import { backoffMs, dataOf, presentRun, type RunReport, type RunRow } from "./rows.ts";

export const runEnding = v.object({
  id: label,
  outcome: v.picklist(["ok", "failed", "timeout", "stopped", "lost", "not_started"]),
  detail: filledText(4096),
  cost_usd: v.optional(dollars),
  tokens: v.optional(sequence),
  /** A worker failed every task that it settled, so settling them must not lift the back-off. */
  gave_up: flag,
});

/** `detail` is null if no keeper reported the end. */
type Ending = Omit<v.InferOutput<typeof runEnding>, "id" | "detail"> & { detail: string | null };

export async function closeRun(tx: Tx, run: RunRow, end: Ending): Promise<RunReport> {
  if (run.ended_at !== null) return presentRun(run);
  const held = await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'claimed' AND run_id = ?", run.id);
  for (const task of held) await returnTask(tx, task, { cause: "run_ended", run: run.id });

  // A task that arrived while the agent was answering a message is no fault of this run.
  const hadWork = run.for_tasks === 1 || held.length > 0;
  const wasStopped = end.outcome === "stopped" || run.stop_reason !== null;
  const work_waits = hadWork && !wasStopped && (await queueOf(tx, run.agent)).queued > 0;
  const fruitless = (work_waits && run.settled === 0) || (end.gave_up && !wasStopped);
  const outcome: RunOutcome = end.outcome === "ok" && (fruitless || held.length > 0) ? "idle" : end.outcome;
  const left = held.map((task) => task.id);
  const tally = { report: end.detail, host: run.host, settled: run.settled, left, work_waits };

  const started = end.outcome !== "not_started";
  const cost_micro = toMicro(end.cost_usd) ?? (started ? costWithoutReport(run) : 0);
  const ended = await tx.get<RunRow>(
    "UPDATE runs SET ended_at = ?, outcome = ?, data = ?, cost_micro = ?, tokens = ? WHERE seq = ? RETURNING *",
    tx.now,
    outcome,
    JSON.stringify({ ...dataOf(run), tally }),
    cost_micro,
    end.tokens ?? null,
    run.seq,
  );
  await journal(tx, "wake", { agent: run.agent }, { phase: "end", run: run.id, outcome, tally });
  if (started) {
    await recordSpending(tx, run.agent, {
      cost_micro,
      tokens: end.tokens ?? 0,
      unpriced_runs: Number(cost_micro === null),
    });
  }
  await updateBackoff(tx, run, fruitless);
  return presentRun(ended!);
}

/** The estimate and what the agent published describe the same run, so the larger counts, not their sum. */
function costWithoutReport({ cost_micro, estimate_micro }: RunRow): number | null {
  return cost_micro === null ? estimate_micro : Math.max(cost_micro, estimate_micro ?? 0);
}

async function updateBackoff(tx: Tx, run: RunRow, fruitless: boolean): Promise<void> {
  const agent = (await findAgent(tx, run.agent))!;
  const [fruitlessRuns, backoffUntil] = fruitless
    ? [agent.fruitless_runs + 1, tx.now + backoffMs(agent.fruitless_runs + 1)]
    : run.settled > 0
    ? [0, 0]
    : [agent.fruitless_runs, agent.backoff_until];
  await tx.run(
    "UPDATE agents SET last_seen = ?, alive_until = 0, fruitless_runs = ?, backoff_until = ? WHERE name = ?",
    tx.now,
    fruitlessRuns,
    backoffUntil,
    agent.name,
  );
}
