// Caps and what counts against them. An account is the roster entry that states the cap: an instance's
// own, or else its harness's, which all such instances then share.
import { harnessOf } from "../base/names.ts";
import { DAY, iso, NEVER } from "../base/time.ts";
import type { Tx } from "../store/store.ts";
import { type BudgetPeriod, type Caller, rosterEntry, type RosterFacts } from "./caller.ts";
import { journal } from "./journal.ts";
import { requireWrite } from "./operation.ts";
import { callersRun } from "./run-rows.ts";

const MICRO = 1_000_000;

// Most of the time no cap is reached. A transaction that has seen so need not ask again.
const withNoCapReached = new WeakSet<Tx>();

export interface BudgetRow {
  name: string;
  cap_micro: number | null;
  period: BudgetPeriod;
  fallback: string | null;
  /** Set while the cap is reached: when the next period starts, or NEVER. */
  spent_until: number | null;
}

export interface Spending {
  /** Null when no cost is known, which is not the same as zero. */
  cost_micro: number | null;
  tokens: number;
  unpriced_runs: number;
}

export function toMicro(usd: number | undefined): number | null {
  return usd === undefined ? null : Math.round(usd * MICRO);
}

export function toUsd(micro: number | null): number | null {
  return micro === null ? null : micro / MICRO;
}

export async function termsOf(tx: Tx, agent: string): Promise<{ account?: BudgetRow; fallback?: string }> {
  // An instance's name sorts after its harness's.
  const rows = await tx.all<BudgetRow>(
    "SELECT * FROM budgets WHERE name = ? OR name = ? ORDER BY name DESC",
    agent,
    harnessOf(agent),
  );
  return {
    account: rows.find((row) => row.cap_micro !== null),
    fallback: rows.find((row) => row.fallback !== null)?.fallback ?? undefined,
  };
}

export function noteNoCapReached(tx: Tx): void {
  withNoCapReached.add(tx);
}

/** The accounts whose cap is reached, by name. */
export async function spentAccounts(tx: Tx): Promise<BudgetRow[]> {
  if (withNoCapReached.has(tx)) return [];
  const spent = await tx.all<BudgetRow>("SELECT * FROM budgets WHERE spent_until IS NOT NULL");
  return spent.sort((a, b) => a.name < b.name ? -1 : 1);
}

/** The agent's account, if its cap is reached. */
export async function spentAccount(tx: Tx, agent: string): Promise<BudgetRow | undefined> {
  if (withNoCapReached.has(tx)) return undefined;
  const { account } = await termsOf(tx, agent);
  return account && account.spent_until !== null ? account : undefined;
}

export function describeSpent(account: BudgetRow): string {
  const renewal = iso(account.spent_until);
  return `its budget of $${toUsd(account.cap_micro)} is spent${renewal ? ` until ${renewal}` : ""}`;
}

export async function membersOf(tx: Tx, account: BudgetRow): Promise<string[]> {
  const rows = await tx.all<{ name: string }>(
    `SELECT a.name FROM agents a LEFT JOIN budgets own ON own.name = a.name
     WHERE a.name = ? OR (a.harness = ? AND own.cap_micro IS NULL) ORDER BY a.name`,
    account.name,
    account.name,
  );
  return rows.map((row) => row.name);
}

/** What these agents have spent in the current period, with what their open runs have published. */
export async function spendingOf(tx: Tx, agents: string[], period: BudgetPeriod): Promise<Spending> {
  const sum: Spending = { cost_micro: null, tokens: 0, unpriced_runs: 0 };
  for (const agent of agents) {
    const parts = await tx.all<Record<keyof Spending, number | null>>(
      `SELECT SUM(cost_micro) AS cost_micro, SUM(tokens) AS tokens, SUM(unpriced_runs) AS unpriced_runs
       FROM spending WHERE agent = ? AND day >= ?
       UNION ALL SELECT cost_micro, 0, 0 FROM runs WHERE agent = ? AND ended_at IS NULL`,
      agent,
      periodAround(period, tx.now).start / DAY,
      agent,
    );
    for (const part of parts) {
      if (part.cost_micro !== null) sum.cost_micro = (sum.cost_micro ?? 0) + part.cost_micro;
      sum.tokens += part.tokens ?? 0;
      sum.unpriced_runs += part.unpriced_runs ?? 0;
    }
  }
  return sum;
}

/** Spending is summed by day, so that checking a cap does not slow down as history grows. */
export async function recordSpending(tx: Tx, agent: string, spent: Spending): Promise<void> {
  await tx.run(
    `INSERT INTO spending (agent, day, cost_micro, tokens, unpriced_runs) VALUES (?, ?, ?, ?, ?)
     ON CONFLICT (agent, day) DO UPDATE SET
       cost_micro = COALESCE(spending.cost_micro + excluded.cost_micro, spending.cost_micro, excluded.cost_micro),
       tokens = spending.tokens + excluded.tokens,
       unpriced_runs = spending.unpriced_runs + excluded.unpriced_runs`,
    agent,
    Math.floor(tx.now / DAY),
    spent.cost_micro,
    spent.tokens,
    spent.unpriced_runs,
  );
  await checkCapOf(tx, agent);
}

export async function checkCapOf(tx: Tx, agent: string): Promise<void> {
  const { account } = await termsOf(tx, agent);
  if (account) await checkCap(tx, account);
}

export async function checkAllCaps(tx: Tx): Promise<void> {
  const accounts = await tx.all<BudgetRow>(
    "SELECT * FROM budgets WHERE cap_micro IS NOT NULL OR spent_until IS NOT NULL ORDER BY name",
  );
  for (const account of accounts) await checkCap(tx, account);
}

/**
 * Copies caps and fallbacks from the caller's roster. An agent inside a run could have edited that file, and
 * a member's roster is not the admins', so theirs are ignored. Returns the entries that differ but were ignored.
 */
export async function copyBudgets(tx: Tx, caller: Caller): Promise<string[]> {
  if (caller.roster.length === 0) return [];
  const stored = new Map((await tx.all<BudgetRow>("SELECT * FROM budgets")).map((row) => [row.name, row]));
  const changed = caller.roster.filter((entry) => !entry.problem).map((entry) => wantedTerms(caller, entry))
    .filter((terms) => !stored.has(terms.name) || !sameTerms(terms, stored.get(terms.name)));
  const matters = changed.filter((terms) => !sameTerms(terms, stored.get(terms.name)));
  if (changed.length === 0) return [];
  if (caller.role !== "admin" || await callersRun(tx, caller)) return matters.map((terms) => terms.name);
  requireWrite(tx);
  // Entries without a cap get a row too: a hand-over finds its fallback among them, whoever causes it.
  for (const { name, cap_micro, period, fallback } of changed) {
    await tx.run(
      `INSERT INTO budgets (name, cap_micro, period, fallback) VALUES (?, ?, ?, ?) ON CONFLICT (name)
       DO UPDATE SET cap_micro = excluded.cap_micro, period = excluded.period, fallback = excluded.fallback`,
      name,
      cap_micro,
      period,
      fallback,
    );
  }
  for (const { name, cap_micro, period, fallback } of matters) {
    const cap = cap_micro === null ? "no cap" : `cap $${toUsd(cap_micro)} (${period})`;
    await journal(
      tx,
      "budget",
      { agent: name },
      `${cap}, ${fallback ? `fallback ${fallback}` : "no fallback"}`,
    );
  }
  await checkAllCaps(tx);
  return [];
}

type Terms = Omit<BudgetRow, "spent_until">;

function wantedTerms(caller: Caller, entry: RosterFacts): Terms {
  return {
    name: entry.name,
    cap_micro: toMicro(entry.capUsd),
    period: entry.period ?? rosterEntry(caller, harnessOf(entry.name))?.period ?? "total",
    fallback: entry.fallback ?? null,
  };
}

function sameTerms(wanted: Terms, stored: Terms | undefined): boolean {
  return wanted.cap_micro === (stored?.cap_micro ?? null) && wanted.fallback === (stored?.fallback ?? null) &&
    (wanted.cap_micro === null || wanted.period === stored?.period);
}

async function checkCap(tx: Tx, account: BudgetRow): Promise<void> {
  const spent = (await spendingOf(tx, await membersOf(tx, account), account.period)).cost_micro ?? 0;
  const reached = account.cap_micro !== null && spent >= account.cap_micro;
  const spent_until = reached ? periodAround(account.period, tx.now).end : null;
  if (spent_until === account.spent_until) return;
  withNoCapReached.delete(tx);
  await tx.run("UPDATE budgets SET spent_until = ? WHERE name = ?", spent_until, account.name);
  const detail = reached ? describeSpent({ ...account, spent_until }) : "it has budget again";
  await journal(tx, "budget", { agent: account.name }, detail);
}

function periodAround(period: BudgetPeriod, now: number): { start: number; end: number } {
  if (period === "total") return { start: 0, end: NEVER };
  if (period === "day") return { start: now - now % DAY, end: now - now % DAY + DAY };
  const [year, month] = [new Date(now).getUTCFullYear(), new Date(now).getUTCMonth()];
  return { start: Date.UTC(year, month), end: Date.UTC(year, month + 1) };
}
