// What the bus remembers of each roster that uses it, and how the caller's roster compares with that.
import { BusError } from "../../base/errors.ts";
import { BUS_NAME, harnessOf, sameHost } from "../../base/names.ts";
import { upsert } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { type Caller, placeOf } from "../caller.ts";
import type { Loosening } from "../causes.ts";
import { allOpenRuns, CLOCK_SLACK } from "../runs/rows.ts";
import { byName, entryOf, holdBack, type RosterTerms, wantedTerms } from "./guards.ts";

export interface StoredRoster {
  owner: string;
  /** The terms in force. */
  terms: RosterTerms;
  /** The edits that wait for the operator. */
  waiting: Loosening[];
}

/** Another roster on the bus has these names too, so the two projects share their queues. */
export interface Collision {
  machine: string;
  folder: string;
  names: string[];
}

export async function readRosters(tx: Tx, owner?: string): Promise<StoredRoster[]> {
  type Row = Record<keyof StoredRoster, string>;
  const rows = owner === undefined
    ? await tx.all<Row>("SELECT * FROM rosters ORDER BY owner")
    : await tx.all<Row>("SELECT * FROM rosters WHERE owner = ?", owner);
  return rows.map((row) => ({ ...row, terms: JSON.parse(row.terms), waiting: JSON.parse(row.waiting) }));
}

export async function saveRoster(tx: Tx, { owner, terms, waiting }: StoredRoster): Promise<void> {
  const row = { owner, terms: JSON.stringify(terms), waiting: JSON.stringify(waiting) };
  await tx.run(...upsert("rosters", "owner", row));
}

/** Compares the caller's roster with the stored one: which terms are in force, and which edits wait. Writes nothing. */
export async function reviewRoster(
  tx: Tx,
  caller: Caller,
): Promise<StoredRoster & { stored?: StoredRoster }> {
  const owner = caller.rosterOwner!;
  const [stored] = await readRosters(tx, owner);
  const wanted = wantedTerms(caller, stored?.terms);
  if (!stored) return { owner, terms: wanted, waiting: [] };
  const allHeld = holdBack(stored.terms, wanted, () => true);
  // An edit goes on waiting when the file is saved again, since whoever did that may not have seen it.
  const waited = new Set(stored.waiting.map((edit) => JSON.stringify(edit)));
  const hasWaited = (edit: Loosening) => waited.has(JSON.stringify(edit));
  const allWait = allHeld.waiting.every(hasWaited) || await runCouldHaveEdited(tx, caller, stored.terms);
  return { owner, stored, ...allWait ? allHeld : holdBack(stored.terms, wanted, hasWaited) };
}

/** Whether the launch block that the agent goes by is new or changed, and waits for the operator. */
export function launchWaits({ terms, waiting }: StoredRoster, agent: string): boolean {
  const entry = terms.entries.find(({ name, limits }) => name === agent && limits) ?? entryOf(terms, agent);
  return !entry?.limits || waiting.some((edit) => edit.key === "what_runs" && edit.agent === entry.name);
}

/** Whether a change to this key of the caller's roster waits for the operator. */
export async function keyWaits(tx: Tx, caller: Caller, name: "alert" | "plans"): Promise<boolean> {
  const { waiting } = await reviewRoster(tx, caller);
  return waiting.some((edit) => edit.key === "what_runs" && edit.agent === null && edit.name === name);
}

export async function requireAcceptedPlanDefaults(tx: Tx, caller: Caller): Promise<void> {
  if (!await keyWaits(tx, caller, "plans")) return;
  throw new BusError(
    "conflict",
    `a change to "plans" in the roster waits for you, since a run could have made it. Read it, and if it is ` +
      `yours, run: ${caller.program} accept`,
  );
}

/** Whether one of the roster's agents or plans had a run open, on the caller's machine, when the file last changed. */
async function runCouldHaveEdited(tx: Tx, caller: Caller, terms: RosterTerms): Promise<boolean> {
  const editedAt = Math.floor(Math.min(Math.max(caller.rosterEditedAt ?? tx.now, 0), tx.now));
  const ended = await tx.all<{ agent: string }>(
    "SELECT DISTINCT agent FROM runs WHERE ended_at > ? AND ended_at <= ? AND started_at <= ?",
    editedAt,
    tx.now,
    editedAt + CLOCK_SLACK,
  );
  const open = (await allOpenRuns(tx)).filter((run) => run.started_at <= editedAt + CLOCK_SLACK);
  const entries = byName(terms.entries);
  for (const { agent } of [...open, ...ended]) {
    // A plan's own steps run its commands, and with them the code that agents wrote.
    if (agent === BUS_NAME && await tx.get("SELECT name FROM plans WHERE owner = ?", caller.rosterOwner!)) {
      return true;
    }
    if (!entries.has(agent) && !entries.has(harnessOf(agent))) continue;
    const bound = await tx.get<{ machine: string | null }>(
      "SELECT machine FROM agents WHERE name = ?",
      agent,
    );
    if (!bound?.machine || !caller.machine || sameHost(bound.machine, caller.machine)) return true;
  }
  return false;
}

/**
 * The other rosters that list the same agents by accident. It is on purpose if the folders have the same name on
 * two machines, or if both entries name the same host.
 */
export async function collisionsOf(tx: Tx, caller: Caller): Promise<Collision[]> {
  const [own, here] = [byName(caller.roster), placeOf(caller.rosterOwner!)];
  const lastPart = (folder: string) => folder.split(/[\\/]/).at(-1);
  return (await readRosters(tx)).flatMap(({ owner, terms }) => {
    const there = placeOf(owner);
    const isCopy = there.machine !== here.machine && lastPart(there.folder) === lastPart(here.folder);
    const names = terms.entries.filter(({ name, listed, host }) =>
      listed && own.has(name) && (host === undefined || host !== own.get(name)!.launch?.host)
    ).map(({ name }) => name);
    return owner === caller.rosterOwner || isCopy || names.length === 0 ? [] : [{ ...there, names }];
  });
}
