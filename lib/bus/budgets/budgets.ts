// The operations that show and reset budgets.
import * as v from "valibot";
import { iso } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { allAgents, resolveAddress } from "../agents/addresses.ts";
import { type Caller, scopedName } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { requireOperator } from "../runs/rows.ts";
import { agentName } from "../schemas.ts";
import { membersOf, termsOf, toUsd } from "./accounts.ts";
import { applyRosterTerms } from "./roster-terms.ts";
import { checkCapOf, spendingOf } from "./spending.ts";

export const budgets = operation({
  input: v.object({ agent: v.optional(agentName) }),
  access: "paired",
  mode: "read",
  async run(tx, caller, input) {
    const not_copied = await applyRosterTerms(tx, caller);
    const capped = await tx.all<{ name: string }>(
      "SELECT name FROM roster_terms WHERE cap_micro IS NOT NULL",
    );
    const names = input.agent
      ? [await accountOrAgent(tx, caller, input.agent)]
      : [...new Set([...await allAgents(tx), ...capped].map((row) => row.name))].sort();
    const items = [];
    for (const name of names) items.push(await budgetOf(tx, name));
    return { items, not_copied };
  },
});

export const resetBudget = operation({
  input: v.object({ agent: agentName }),
  access: "admin",
  mode: "write",
  async run(tx, caller, input) {
    await requireOperator(tx, caller, "a budget cannot be reset");
    await applyRosterTerms(tx, caller);
    const before = await budgetOf(tx, await accountOrAgent(tx, caller, input.agent));
    for (const member of before.shared_by) await tx.run("DELETE FROM spending WHERE agent = ?", member);
    await journal(tx, "budget", { agent: before.account }, { change: "reset", spent_usd: before.spent_usd });
    await checkCapOf(tx, before.agent);
    return budgetOf(tx, before.agent);
  },
});

export async function budgetOf(tx: Tx, agent: string) {
  const { account, fallback } = await termsOf(tx, agent);
  const members = account ? await membersOf(tx, account) : [agent];
  const spent = await spendingOf(tx, members, account?.period ?? "total");
  const cap = account?.cap_micro ?? null;
  return {
    agent,
    account: account?.name ?? agent,
    shared_by: members,
    cap_usd: toUsd(cap),
    period: account?.period ?? "total",
    /** Null when there were runs and none had a known cost. */
    spent_usd: toUsd(spent.cost_micro ?? (spent.unpriced_runs > 0 ? null : 0)),
    cost_is_estimate: !!spent.estimated,
    left_usd: toUsd(cap === null ? null : Math.max(cap - (spent.cost_micro ?? 0), 0)),
    unknown_cost_runs: spent.unpriced_runs,
    tokens: spent.tokens,
    at_cap: (account?.spent_until ?? null) !== null,
    renews_at: iso(account?.spent_until ?? null),
    fallback: fallback ?? null,
  };
}

export async function budgetLeft(tx: Tx, agent: string): Promise<number | null> {
  return (await termsOf(tx, agent)).account ? (await budgetOf(tx, agent)).left_usd : null;
}

/** Resolves an address, or the name of a harness whose instances share its cap. */
async function accountOrAgent(tx: Tx, caller: Caller, address: string): Promise<string> {
  const name = scopedName(caller, address);
  const isAccount = (await termsOf(tx, name)).account?.name === name;
  return isAccount ? name : await resolveAddress(tx, caller, name);
}
