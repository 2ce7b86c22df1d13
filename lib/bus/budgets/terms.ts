import { harnessOf } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { type Caller, rosterEntry, type RosterFacts } from "../caller.ts";
import { journal } from "../journal.ts";
import { requireWrite } from "../operation.ts";
import { callersRun } from "../runs/rows.ts";
import { type BudgetRow, toMicro, toUsd } from "./accounts.ts";
import { checkAllCaps } from "./spending.ts";

/**
 * Copies caps and fallbacks from the caller's roster. An agent inside a run could have edited that file, and
 * a member's roster is not the admins', so theirs are ignored. Returns the entries that differ but were ignored.
 */
export async function copyBudgets(tx: Tx, caller: Caller): Promise<string[]> {
  if (caller.roster.length === 0) return [];
  const stored = new Map(
    (await tx.all<BudgetRow>("SELECT * FROM roster_terms")).map((row) => [row.name, row]),
  );
  const changed = caller.roster.filter((entry) => !entry.problem).map((entry) => wantedTerms(caller, entry))
    .filter((terms) => !stored.has(terms.name) || !sameTerms(terms, stored.get(terms.name)));
  const matters = changed.filter((terms) => !sameTerms(terms, stored.get(terms.name)));
  if (changed.length === 0) return [];
  if (caller.role !== "admin" || await callersRun(tx, caller)) return matters.map((terms) => terms.name);
  requireWrite(tx);
  // Entries without a cap get a row too: a hand-over finds its fallback among them, whoever causes it.
  for (const { name, cap_micro, period, fallback } of changed) {
    await tx.run(
      `INSERT INTO roster_terms (name, cap_micro, period, fallback) VALUES (?, ?, ?, ?) ON CONFLICT (name)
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
