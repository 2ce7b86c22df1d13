// Which cap an agent spends against. Its account is the first of these roster entries that has a cap: its own, that
// of the instance of the same harness whose run registered it, and its harness's. Agents with one account share the
// cap. Money is counted in millionths of a dollar, called `micro`.
import { harnessOf } from "../../base/names.ts";
import { iso } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import type { BudgetPeriod } from "../caller.ts";
import type { SpentCap } from "../causes.ts";

const MICRO = 1_000_000;

/** The cap and fallback that are in force for one name. */
export interface TermsRow {
  name: string;
  cap_micro: number | null;
  period: BudgetPeriod;
  fallback: string | null;
  /** 0 for an instance that takes neither cap nor fallback from its harness. */
  inherits: number;
  /** 1 if it is not known which roster set these terms. */
  from_format_1: number;
  /** Set while the cap is reached: when the next period starts, or NEVER. */
  spent_until: number | null;
}

export function toMicro(usd: number | undefined): number | null {
  return usd === undefined ? null : Math.round(usd * MICRO);
}

export function toUsd(micro: number | null): number | null {
  return micro === null ? null : micro / MICRO;
}

/** The agent's account, if it has a cap, and its fallback. */
export async function termsOf(tx: Tx, agent: string): Promise<{ account?: TermsRow; fallback?: string }> {
  const harness = harnessOf(agent);
  const found = await tx.all<TermsRow>(
    "SELECT * FROM roster_terms WHERE name IN (?, ?, (SELECT maker FROM agents WHERE name = ?))",
    agent,
    harness,
    agent,
  );
  const own = found.filter(({ name }) => name === agent);
  const makers = found.filter(({ name }) => name !== harness && harnessOf(name) === harness);
  const rows = own[0]?.inherits === 0
    ? own
    : [...own, ...makers, ...found.filter(({ name }) => name === harness)];
  return {
    account: rows.find((row) => row.cap_micro !== null),
    fallback: rows.find((row) => row.fallback !== null)?.fallback ?? undefined,
  };
}

/** The accounts whose cap is reached, by name. */
export async function spentAccounts(tx: Tx): Promise<TermsRow[]> {
  const spent = await tx.all<TermsRow>("SELECT * FROM roster_terms WHERE spent_until IS NOT NULL");
  return spent.sort((a, b) => a.name < b.name ? -1 : 1);
}

/** The agent's account, if its cap is reached. */
export async function spentAccount(tx: Tx, agent: string): Promise<TermsRow | undefined> {
  const { account } = await termsOf(tx, agent);
  return account && account.spent_until !== null ? account : undefined;
}

export function spentCap({ cap_micro, spent_until }: TermsRow): SpentCap {
  return { cap_usd: toUsd(cap_micro), until: iso(spent_until) };
}

/** The agents that share an account's cap. */
export async function membersOf(tx: Tx, account: TermsRow): Promise<string[]> {
  const rows = await tx.all<{ name: string }>(
    `SELECT a.name FROM agents a LEFT JOIN roster_terms own ON own.name = a.name
       LEFT JOIN agents sibling ON sibling.name = a.maker AND sibling.harness = a.harness
       LEFT JOIN roster_terms makers ON makers.name = sibling.name AND makers.cap_micro IS NOT NULL
     WHERE a.harness = ? AND ? = CASE WHEN own.cap_micro IS NOT NULL OR own.inherits = 0 THEN a.name
       ELSE COALESCE(makers.name, a.harness) END
     ORDER BY a.name`,
    harnessOf(account.name),
    account.name,
  );
  return rows.map((row) => row.name);
}
