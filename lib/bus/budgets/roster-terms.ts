// Stores a roster's caps and fallbacks on the bus. Several rosters may name one agent, so `rosters` has the terms of
// each, and `roster_terms` has the strictest of them for each name.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { harnessOf } from "../../base/names.ts";
import { iso } from "../../base/time.ts";
import { listSome } from "../../base/words.ts";
import { upsert } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { type Caller, rosterEntry, scopedName } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation, requireWrite } from "../operation.ts";
import { callersRun, requireOperator } from "../runs/rows.ts";
import { agentName, label } from "../schemas.ts";
import { type TermsRow, toMicro, toUsd } from "./accounts.ts";
import { byName, type EntryTerms, longerPeriod, wantedTerms } from "./guards.ts";
import { readRosters, reviewRoster, saveRoster } from "./rosters.ts";
import { checkAllCaps } from "./spending.ts";

type Terms = Omit<TermsRow, "from_format_1" | "spent_until">;

/**
 * Stores what is in force of the caller's roster, unless the caller is inside a run. Returns the names of the
 * entries for which the bus keeps another cap or fallback than the roster states.
 */
export async function applyRosterTerms(tx: Tx, caller: Caller): Promise<string[]> {
  if (caller.roster.length === 0) return [];
  if (!await callersRun(tx, caller)) {
    const { stored, ...roster } = await reviewRoster(tx, caller);
    const differs = (key: "terms" | "waiting") =>
      JSON.stringify(roster[key]) !== JSON.stringify(stored?.[key]);
    if (differs("terms") || differs("waiting")) {
      requireWrite(tx);
      await saveRoster(tx, roster);
      if (roster.waiting.length > 0 && differs("waiting")) {
        await journal(tx, "budget", { agent: null }, { change: "edit_waits", edits: roster.waiting });
      }
    }
    await storeStrictestTerms(tx);
  }
  const onBus = byName(await tx.all<TermsRow>("SELECT * FROM roster_terms"));
  return wantedTerms({ ...caller, role: "admin" }, undefined).entries
    .filter((entry) => !sameTerms(strictest(entry.name, [entry]), onBus.get(entry.name)))
    .map((entry) => entry.name);
}

/** Puts the waiting edits in force. Given an agent, it also drops other rosters' terms for that agent. */
export const acceptRoster = operation({
  input: v.object({
    agent: v.optional(agentName),
    /** When the roster that the operator read had last changed. It is refused if it has changed since. */
    edited_at: v.optional(label),
  }),
  access: ({ agent }) => agent === undefined ? "paired" : "admin",
  mode: "write",
  async run(tx, caller, { agent, edited_at }) {
    await requireOperator(tx, caller, "a roster cannot be accepted");
    if (caller.roster.length === 0) {
      throw new BusError(
        "roster",
        "there is no roster to accept. Run this in the project, or give --roster.",
      );
    }
    if (edited_at !== undefined && edited_at !== iso(caller.rosterEditedAt ?? null)) {
      throw new BusError("conflict", "the roster has changed since you read it. Read it again first.");
    }
    const taken_over = agent === undefined ? null : await takeOver(tx, caller, scopedName(caller, agent));
    const { owner, stored, waiting: edits } = await reviewRoster(tx, caller);
    await saveRoster(tx, { owner, terms: wantedTerms(caller, stored?.terms), waiting: [] });
    if (edits.length > 0) await journal(tx, "budget", { agent: null }, { change: "accepted", edits });
    return { accepted: edits, taken_over, not_copied: await applyRosterTerms(tx, caller) };
  },
});

async function takeOver(tx: Tx, caller: Caller, name: string): Promise<string> {
  if (!rosterEntry(caller, name)) {
    const names = listSome(caller.roster.map((entry) => entry.name));
    throw new BusError("not_found", `the roster has no entry ${name}. Name one of: ${names}`);
  }
  for (const { terms, ...other } of await readRosters(tx)) {
    const entries = terms.entries.filter((entry) => entry.name !== name);
    if (other.owner !== caller.rosterOwner) await saveRoster(tx, { ...other, terms: { ...terms, entries } });
  }
  await tx.run("UPDATE roster_terms SET from_format_1 = 0 WHERE name = ?", name);
  return name;
}

async function storeStrictestTerms(tx: Tx): Promise<void> {
  const stored = byName(await tx.all<TermsRow>("SELECT * FROM roster_terms"));
  let hasChanged = false;
  // An entry without a cap gets a row too, since it may be another's fallback before it has registered.
  for (const [name, entries] of await statedTerms(tx)) {
    const [terms, row] = [strictest(name, entries), stored.get(name)];
    const { cap_micro, period, fallback, inherits } = terms;
    // Format 1 did not record whose a cap was, so it stays until some roster states one.
    if (row?.from_format_1 && row.cap_micro !== null && cap_micro === null) continue;
    if (row && !row.from_format_1 && sameTerms(terms, row) && inherits === row.inherits) continue;
    requireWrite(tx);
    hasChanged = true;
    await tx.run(...upsert("roster_terms", "name", { ...terms, from_format_1: 0 }));
    if (sameTerms(terms, row)) continue;
    await journal(tx, "budget", { agent: name }, {
      change: "terms",
      cap_usd: toUsd(cap_micro),
      period,
      fallback,
    });
  }
  if (hasChanged) await checkAllCaps(tx);
}

/**
 * What admins' rosters say about each name. An entry is ignored if it would take another roster's instance out of
 * the cap that it shares there.
 */
async function statedTerms(tx: Tx): Promise<Map<string, EntryTerms[]>> {
  const ofAdmins = (await readRosters(tx)).filter(({ terms }) => terms.isAdmins);
  const rosters = new Map(ofAdmins.map(({ owner, terms }) => [owner, byName(terms.entries)]));
  const owned = byName(
    await tx.all<{ name: string; owner: string }>("SELECT name, owner FROM agents WHERE owner IS NOT NULL"),
  );
  const stated = new Map<string, EntryTerms[]>();
  for (const [owner, entries] of rosters) {
    for (const [name, entry] of entries) {
      const home = owned.get(name)?.owner ?? owner;
      const isGuarded = home !== owner && sharesHarnessCap(rosters.get(home), name);
      stated.set(name, [...stated.get(name) ?? [], ...isGuarded ? [] : [entry]]);
    }
  }
  return stated;
}

function sharesHarnessCap(entries: Map<string, EntryTerms> | undefined, name: string): boolean {
  const own = entries?.get(name);
  return own?.capUsd === undefined && !own?.standsAlone &&
    entries?.get(harnessOf(name))?.capUsd !== undefined;
}

/** Combines several entries for one name into the lowest cap, over the longest period. */
function strictest(name: string, entries: EntryTerms[]): Terms {
  const capped = entries.filter((entry) => entry.capUsd !== undefined).sort((a, b) => a.capUsd! - b.capUsd!);
  const deciding = capped.length > 0 ? capped : entries;
  return {
    name,
    cap_micro: toMicro(capped[0]?.capUsd),
    period: deciding.map((entry) => entry.period).reduce(longerPeriod, deciding[0]?.period ?? "total"),
    fallback: deciding.find((entry) => entry.fallback)?.fallback ?? null,
    inherits: Number(entries.length === 0 || entries.some((entry) => !entry.standsAlone)),
  };
}

function sameTerms(wanted: Terms, stored: Terms | undefined): boolean {
  return wanted.cap_micro === (stored?.cap_micro ?? null) && wanted.fallback === (stored?.fallback ?? null) &&
    (wanted.cap_micro === null || wanted.period === stored?.period);
}
