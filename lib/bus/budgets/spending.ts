// Records what agents spend, and notes when a cap is reached.
import { DAY, NEVER } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import type { BudgetPeriod } from "../caller.ts";
import { journal } from "../journal.ts";
import { allOpenRuns, costSoFar, findRun, openRunsOf, updateRun } from "../runs/rows.ts";
import type { TaskRow } from "../tasks/rows.ts";
import { membersOf, spentCap, termsOf, type TermsRow, toMicro } from "./accounts.ts";

/** Sums of costs and of tokens stop here, below the largest whole number that JavaScript holds exactly. */
const LARGEST_SUM = 9e15;

export function cappedSum(a: number | null, b: number | null): number {
  return Math.min((a ?? 0) + (b ?? 0), LARGEST_SUM);
}

/** The same as an SQL expression, which is null if either is. */
function cappedSqlSum(a: string, b: string): string {
  return `CASE WHEN ${a} + ${b} > ${LARGEST_SUM} THEN ${LARGEST_SUM} ELSE ${a} + ${b} END`;
}

export interface Spending {
  /** Null when no cost is known, which is not the same as zero. */
  cost_micro: number | null;
  /** 1 if the cost includes a guess. */
  estimated?: number;
  tokens: number;
  unpriced_runs: number;
}

/** What these agents have spent in the current period, with what their open runs have cost so far. */
export async function spendingOf(tx: Tx, agents: string[], period: BudgetPeriod): Promise<Spending> {
  const sum: Spending = { cost_micro: null, tokens: 0, unpriced_runs: 0 };
  const { start, end } = periodAround(period, tx.now);
  for (const agent of agents) {
    const parts = await tx.all<Record<keyof Spending, number | null>>(
      // Floating point is exact up to the largest sum, and cannot overflow beyond it.
      `SELECT SUM(CAST(cost_micro AS DOUBLE PRECISION)) AS cost_micro,
         SUM(CAST(tokens AS DOUBLE PRECISION)) AS tokens, SUM(unpriced_runs) AS unpriced_runs,
         MAX(estimated) AS estimated
       FROM spending WHERE agent = ? AND day >= ? AND day <= ?`,
      agent,
      start / DAY,
      Math.ceil(end / DAY) - 1,
    );
    for (const run of await openRunsOf(tx, agent)) {
      parts.push({ ...run, cost_micro: costSoFar(run), unpriced_runs: 0 });
    }
    for (const part of parts) {
      if (part.cost_micro !== null) sum.cost_micro = cappedSum(sum.cost_micro, part.cost_micro);
      if (part.estimated) sum.estimated = 1;
      sum.tokens = cappedSum(sum.tokens, part.tokens);
      sum.unpriced_runs += part.unpriced_runs ?? 0;
    }
  }
  return sum;
}

/** The agent's account, if the open runs that share it are expected to use up its cap. */
export async function reservedCap(tx: Tx, agent: string): Promise<TermsRow | undefined> {
  const { account } = await termsOf(tx, agent);
  if (!account) return undefined;
  const members = await membersOf(tx, account);
  const open = (await allOpenRuns(tx)).filter((run) => members.includes(run.agent));
  const toCome = open.reduce(
    (sum, run) => sum + Math.max((run.estimate_micro ?? 0) - (costSoFar(run) ?? 0), 0),
    0,
  );
  const spent = (await spendingOf(tx, members, account.period)).cost_micro ?? 0;
  return toCome > 0 && spent + toCome >= account.cap_micro! ? account : undefined;
}

/** Adds to the agent's total for today. Totals are kept by day, so that checking a cap stays quick as history grows. */
export async function recordSpending(tx: Tx, agent: string, spent: Spending): Promise<void> {
  await tx.run(
    `INSERT INTO spending (agent, day, cost_micro, tokens, unpriced_runs, estimated) VALUES (?, ?, ?, ?, ?, ?)
     ON CONFLICT (agent, day) DO UPDATE SET
       cost_micro = COALESCE(${cappedSqlSum("spending.cost_micro", "excluded.cost_micro")},
         spending.cost_micro, excluded.cost_micro),
       tokens = ${cappedSqlSum("spending.tokens", "excluded.tokens")},
       unpriced_runs = spending.unpriced_runs + excluded.unpriced_runs,
       estimated = spending.estimated | excluded.estimated`,
    agent,
    Math.floor(tx.now / DAY),
    spent.cost_micro,
    spent.tokens,
    spent.unpriced_runs,
    spent.estimated ?? 0,
  );
  await checkCapOf(tx, agent);
}

export async function checkCapOf(tx: Tx, agent: string): Promise<void> {
  const { account } = await termsOf(tx, agent);
  if (account) await checkCap(tx, account);
}

export async function checkAllCaps(tx: Tx): Promise<void> {
  const accounts = await tx.all<TermsRow>(
    "SELECT * FROM roster_terms WHERE cap_micro IS NOT NULL OR spent_until IS NOT NULL ORDER BY name",
  );
  for (const account of accounts) await checkCap(tx, account);
}

async function checkCap(tx: Tx, account: TermsRow): Promise<void> {
  const spent = (await spendingOf(tx, await membersOf(tx, account), account.period)).cost_micro ?? 0;
  const reached = account.cap_micro !== null && spent >= account.cap_micro;
  const spent_until = reached ? periodAround(account.period, tx.now).end : null;
  if (spent_until === account.spent_until) return;
  await tx.run("UPDATE roster_terms SET spent_until = ? WHERE name = ?", spent_until, account.name);
  const cap = spentCap({ ...account, spent_until });
  const about = { agent: account.name };
  await journal(tx, "budget", about, reached ? { change: "spent", cap } : { change: "renewed" });
}

function periodAround(period: BudgetPeriod, now: number): { start: number; end: number } {
  if (period === "total") return { start: 0, end: NEVER };
  if (period === "day") return { start: now - now % DAY, end: now - now % DAY + DAY };
  const [year, month] = [new Date(now).getUTCFullYear(), new Date(now).getUTCMonth()];
  return { start: Date.UTC(year, month), end: Date.UTC(year, month + 1) };
}

/**
 * Records the cost of a task that was settled or given back. Inside an open run it is added to the run, since the
 * client's own total may replace it at the end.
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
    await updateRun(tx, run, {
      settled: run.settled + Number(work.settled),
      cost_micro: cost === null ? run.cost_micro : cappedSum(run.cost_micro, cost),
      tokens: tokens === undefined ? run.tokens : cappedSum(run.tokens, tokens),
    });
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
