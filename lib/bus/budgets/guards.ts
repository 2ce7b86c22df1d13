// A roster's terms are its caps, fallbacks and launch limits. An agent could edit the roster to loosen them, so such
// an edit may have to wait for the operator. These pure functions find those edits, and hold them back.
import { harnessOf } from "../../base/names.ts";
import {
  type BudgetPeriod,
  type Caller,
  DEFAULT_MAX_RUNS,
  type Digests,
  type LaunchRules,
} from "../caller.ts";
import type { Loosening } from "../causes.ts";

export interface LaunchLimits {
  maxWakesPerHour: number;
  costPerRunUsd?: number;
  timeoutSeconds?: number;
  digests?: Digests;
}

interface Budget {
  capUsd?: number;
  period: BudgetPeriod;
  /**
   * Set for an entry of a roster with a `workspace`. It inherits nothing from another roster's entry for its
   * harness.
   */
  standsAlone?: boolean;
}

export interface EntryTerms extends Budget {
  name: string;
  /** False once the entry has left the roster. Its terms stay, so that deleting it does not lift its cap. */
  listed: boolean;
  fallback?: string;
  /** It has a launch block, its own or inherited. */
  launches: boolean;
  host?: string;
  /** Missing if it has never had a launch block, or if its first one waits for the operator. */
  limits?: LaunchLimits;
}

export interface RosterTerms {
  workspace?: string;
  /** The roster is an admin's, so its caps and fallbacks apply. */
  isAdmins: boolean;
  maxRuns: number;
  digests?: Digests;
  entries: EntryTerms[];
}

export function byName<Entry extends { name: string }>(entries: Entry[]): Map<string, Entry> {
  return new Map(entries.map((entry) => [entry.name, entry]));
}

/** The entry that an agent goes by: its own, else its harness's. */
export function entryOf({ entries }: RosterTerms, agent: string): EntryTerms | undefined {
  const listed = (name: string) => entries.find((entry) => entry.listed && entry.name === name);
  return listed(agent) ?? listed(harnessOf(agent));
}

export function longerPeriod(a: BudgetPeriod, b: BudgetPeriod): BudgetPeriod {
  return a === "total" || b === "day" ? a : b;
}

/** What the caller's roster asks for. An entry that is broken or gone keeps the terms that it had. */
export function wantedTerms(caller: Caller, before: RosterTerms | undefined): RosterTerms {
  const [facts, isAdmins] = [byName(caller.roster), caller.role === "admin"];
  const entries = byName((before?.entries ?? []).map((old): EntryTerms => {
    const listed = facts.has(old.name);
    // An instance that has left the roster is now launched by its harness's block.
    const inherited = listed ? undefined : facts.get(harnessOf(old.name))?.launch;
    return { ...old, listed, limits: inherited ? limitsIn(inherited) : old.limits };
  }));
  for (const { name, capUsd, period, fallback, problem, ...own } of caller.roster) {
    if (problem) continue;
    const harness = facts.get(harnessOf(name));
    const launch = own.launch ?? harness?.launch;
    entries.set(name, {
      name,
      listed: true,
      launches: !!launch,
      host: launch?.host,
      ...isAdmins && { capUsd, fallback },
      period: period ?? harness?.period ?? "total",
      standsAlone: (caller.rosterWorkspace !== undefined && !harness) || undefined,
      limits: launch ? limitsIn(launch) : entries.get(name)?.limits,
    });
  }
  return {
    workspace: caller.rosterWorkspace ?? caller.workspace,
    isAdmins,
    maxRuns: caller.maxRuns ?? DEFAULT_MAX_RUNS,
    digests: caller.rosterDigests,
    entries: [...entries.values()],
  };
}

function limitsIn({ maxWakesPerHour, costPerRunUsd, timeoutSeconds, digests }: LaunchRules): LaunchLimits {
  return { maxWakesPerHour, costPerRunUsd, timeoutSeconds, digests };
}

/**
 * The terms to put in force, and the edits that wait. A loosening waits, and keeps its old value, if
 * `mustWait` says so.
 */
export function holdBack(
  before: RosterTerms,
  wanted: RosterTerms,
  mustWait: (edit: Loosening) => boolean,
): { terms: RosterTerms; waiting: Loosening[] } {
  const waiting: Loosening[] = [];
  const waits = (edit: Loosening) => mustWait(edit) && waiting.push(edit) > 0;
  const old = byName(before.entries);
  const entries = wanted.entries.map((entry): EntryTerms => {
    const own = old.get(entry.name);
    const harness = own?.standsAlone ? undefined : old.get(harnessOf(entry.name));
    const limitsBefore = own?.limits ?? harness?.limits;
    const limits = entry.limits &&
      (limitsBefore
        ? heldLimits(entry.name, limitsBefore, entry.limits, waits)
        : waits({ key: "launch", agent: entry.name })
        ? undefined
        : entry.limits);
    return { ...entry, ...heldBudget(entry, own, harness, waits), limits };
  });
  const [from, to] = [before.maxRuns, wanted.maxRuns];
  const maxRuns = to > from && waits({ key: "max_runs", agent: null, from, to }) ? from : to;
  const digests = heldDigests(null, before.digests, wanted.digests, waits);
  return { terms: { ...wanted, maxRuns, digests, entries }, waiting };
}

/** Asks whether an edit has to wait, and records it if so. */
type Waits = (edit: Loosening) => boolean;

function heldBudget(wanted: EntryTerms, own: Budget | undefined, harness: Budget | undefined, waits: Waits) {
  const { name: agent, capUsd, period } = wanted;
  if (own?.capUsd === undefined) {
    const leavesSharedCap = harness?.capUsd !== undefined && (capUsd !== undefined || wanted.standsAlone);
    return leavesSharedCap && waits({ key: "own_budget", agent }) &&
      { capUsd: undefined, standsAlone: undefined };
  }
  const capWaits = (capUsd ?? Infinity) > own.capUsd &&
    waits({ key: "budget_cap_usd", agent, from: own.capUsd, to: capUsd ?? null });
  const periodWaits = (capWaits || capUsd !== undefined) && longerPeriod(period, own.period) !== period &&
    waits({ key: "budget_period", agent, from: own.period, to: period });
  return { capUsd: capWaits ? own.capUsd : capUsd, period: periodWaits ? own.period : period };
}

function heldLimits(agent: string, before: LaunchLimits, wanted: LaunchLimits, waits: Waits): LaunchLimits {
  const wakesWait = wanted.maxWakesPerHour > before.maxWakesPerHour &&
    waits({ key: "max_wakes_per_hour", agent, from: before.maxWakesPerHour, to: wanted.maxWakesPerHour });
  const costWaits = (wanted.costPerRunUsd ?? 0) < (before.costPerRunUsd ?? 0) &&
    waits({ key: "cost_per_run_usd", agent, from: before.costPerRunUsd!, to: wanted.costPerRunUsd ?? null });
  const timeoutWaits = wanted.timeoutSeconds! > (before.timeoutSeconds ?? Infinity) &&
    waits({ key: "what_runs", agent, name: "timeout" });
  return {
    maxWakesPerHour: (wakesWait ? before : wanted).maxWakesPerHour,
    costPerRunUsd: (costWaits ? before : wanted).costPerRunUsd,
    timeoutSeconds: (timeoutWaits ? before : wanted).timeoutSeconds,
    digests: heldDigests(agent, before.digests, wanted.digests, waits),
  };
}

/** Holds back any changed digest, since a hash cannot show whether a change is harmless. The first ones are trusted. */
function heldDigests(
  agent: string | null,
  before: Digests | undefined,
  wanted: Digests | undefined,
  waits: Waits,
) {
  if (!before || !wanted) return wanted ?? before;
  const held = Object.keys({ ...before, ...wanted }).sort().flatMap((name) => {
    const digest = before[name] !== wanted[name] && waits({ key: "what_runs", agent, name })
      ? before[name]
      : wanted[name];
    return digest === undefined ? [] : [[name, digest] as const];
  });
  return Object.fromEntries(held);
}
