import { harnessOf } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { type Caller, rosterEntry, type RosterFacts } from "../caller.ts";
import { journal } from "../journal.ts";
import { requireWrite } from "../operation.ts";
import { callersRun } from "../runs/rows.ts";
import { type TermsRow, toMicro, toUsd } from "./accounts.ts";
import { checkAllCaps } from "./spending.ts";

/**
 * The one place where a roster's caps and fallbacks are put on the bus. An agent inside a run could have edited
 * the roster, and a member's roster is not the admins', so theirs are ignored. Returns the names of the entries
 * that differ from the bus's terms but were ignored.
 */
export async function applyRosterTerms(tx: Tx, caller: Caller): Promise<string[]> {
  if (caller.roster.length === 0) return [];
  const stored = new Map(
    (await tx.all<TermsRow>("SELECT * FROM roster_terms")).map((row) => [row.name, row]),
  );
  const changed = caller.roster.filter((entry) => !entry.problem).map((entry) => wantedTerms(caller, entry))
    .filter((terms) => !stored.has(terms.name) || !sameTerms(terms, stored.get(terms.name)));
  const matters = changed.filter((terms) => !sameTerms(terms, stored.get(terms.name)));
  if (changed.length === 0) return [];
  if (caller.role !== "admin" || await callersRun(tx, caller)) return matters.map((terms) => terms.name);
  requireWrite(tx);
  // An entry without a cap gets a row too, since it may be another's fallback before it has registered.
  for (const { name, cap_micro, period, fallback } of changed) {
    await tx.run(
      `INSERT INTO roster_terms (name, owner, cap_micro, period, fallback) VALUES (?, ?, ?, ?, ?)
       ON CONFLICT (name) DO UPDATE SET owner = excluded.owner,
         cap_micro = excluded.cap_micro, period = excluded.period, fallback = excluded.fallback`,
      name,
      caller.rosterOwner ?? null,
      cap_micro,
      period,
      fallback,
    );
  }
  for (const { name, cap_micro, period, fallback } of matters) {
    await journal(tx, "budget", { agent: name }, {
      change: "terms",
      cap_usd: toUsd(cap_micro),
      period,
      fallback,
    });
  }
  await checkAllCaps(tx);
  return [];
}

type Terms = Omit<TermsRow, "owner" | "spent_until">;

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
