import type { Tx } from "../../store/store.ts";
import { toMicro } from "../budgets/accounts.ts";
import { cappedSum, checkCapOf, recordSpending } from "../budgets/spending.ts";
import type { TaskRow } from "../tasks/rows.ts";
import { findRun } from "./rows.ts";

/**
 * Counts a task that was settled or given back. Inside an open run its cost stays on the run, whose client's own
 * figure may replace it at the end.
 */
export async function creditWork(
  tx: Tx,
  task: TaskRow,
  agent: string,
  runId: string | null,
  work: { settled: boolean; cost_usd?: number; tokens?: number },
): Promise<void> {
  const [cost, { tokens }] = [toMicro(work.cost_usd), work];
  const run = runId === null ? undefined : await findRun(tx, runId);
  if (run && run.ended_at === null) {
    await tx.run(
      "UPDATE runs SET settled = ?, cost_micro = ?, tokens = ? WHERE seq = ?",
      run.settled + Number(work.settled),
      cost === null ? run.cost_micro : cappedSum(run.cost_micro, cost),
      tokens === undefined ? run.tokens : cappedSum(run.tokens, tokens),
      run.seq,
    );
    if (cost !== null) await checkCapOf(tx, run.agent);
  } else if (cost !== null || tokens !== undefined) {
    await recordSpending(tx, agent, { cost_micro: cost, tokens: tokens ?? 0, unpriced_runs: 0 });
    if (cost === null) return;
    await tx.run(
      "UPDATE tasks SET published_micro = ? WHERE seq = ?",
      cappedSum(task.published_micro, cost),
      task.seq,
    );
  }
}
