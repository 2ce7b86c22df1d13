// The roster is the list of a project's agents, from `roster.json`. These functions look things up in it.
import { hash } from "node:crypto";
import type { Problem } from "../base/errors.ts";
import { harnessOf, workspaceOf } from "../base/names.ts";
import type { Digests, RosterFacts } from "../bus/caller.ts";
import { MAX_SECONDS } from "../bus/schemas.ts";
import type { Launch, RosterEntry } from "./roster-schema.ts";

/** The keys of a launch block, and those beside `agents`, that decide what is run. */
const LAUNCH_KEYS = [
  "command",
  "cwd",
  "env",
  "host",
  "limit_exit_codes",
  "mode",
  "price",
  "prompt",
  "wake_on",
] as const;
export const ROSTER_KEYS = ["alert", "plans"] as const;

/**
 * A hash of each of these keys that is set. From them the bus can tell that a command has changed, without
 * seeing it.
 */
export function digestsOf<Source extends object>(source: Source, keys: readonly (keyof Source)[]): Digests {
  const digest = (value: unknown) => hash("sha256", JSON.stringify(value), "base64url").slice(0, 22);
  return Object.fromEntries(
    keys.filter((key) => source[key] !== undefined).map((key) => [key, digest(source[key])]),
  );
}

export interface Roster {
  path: string;
  /** The file's ctime. Unlike its mtime, a program cannot set it back. */
  editedAt?: number;
  /** If it is set, the entries' names already carry it. */
  workspace?: string;
  max_runs?: number;
  alert?: { command: string[] };
  entries: RosterEntry[];
  /** The defaults for plans, as they were written. Only plans read them. */
  plans?: unknown;
  /** The entries that could not be read. Each message names the file, the place and the fix. */
  problems: RosterProblem[];
}

interface RosterProblem {
  name?: string;
  /** Set if it is about a key beside `agents`. */
  key?: string;
  message: string;
  /** The message's cause and fix. Missing where the schema refused a value, since valibot gives one text. */
  parts?: Problem;
}

export function ownEntry(roster: Roster | undefined, name: string): RosterEntry | undefined {
  return roster?.entries.find((entry) => entry.name === name);
}

/** An agent's entry, with every key of its harness's entry that its own lacks. */
export function entryFor(roster: Roster | undefined, address: string): RosterEntry | undefined {
  const name = roster?.workspace && ownEntry(roster, `${address}@${roster.workspace}`)?.name || address;
  const [own, inherited] = [ownEntry(roster, name), ownEntry(roster, harnessOf(name))];
  return (own ?? inherited) && { ...inherited, ...own, name };
}

/** Turns each bare name into `name@workspace`. The bare entries go, so each instance gets a copy of their keys. */
export function inWorkspace(roster: Roster, workspace: string): Roster {
  const scoped = (name: string) => workspaceOf(name) ? name : `${name}@${workspace}`;
  const given = new Map(roster.entries.map((entry) => [entry.name, entry]));
  const problems = roster.problems.map((problem) => ({
    ...problem,
    name: problem.name && scoped(problem.name),
  }));
  const broken = new Set(problems.map(({ name }) => name));
  const entries = [...new Set([...given.keys()].map(scoped))].filter((name) => !broken.has(name)).map(
    (name) => {
      const harness = given.get(harnessOf(name));
      // Only an entry's own hints count.
      const hints = workspaceOf(name) !== workspace && { client_hints: undefined };
      return { ...harness, ...hints, ...given.get(name), name };
    },
  );
  return { ...roster, workspace, entries, problems };
}

/** The roster's price for an agent's tokens. Null if they need none, since `cost_per_run_usd` counts instead. */
export function priceIn(launch: Launch | undefined): Launch["price"] | null {
  return launch?.price ?? (launch?.cost_per_run_usd === undefined ? undefined : null);
}

export function timeoutSeconds(launch: Launch): number {
  return launch.timeout ?? Math.min(2 * launch.lease_seconds, MAX_SECONDS);
}

/** What the bus's rules need to know of the roster. Commands and variables stay on this machine. */
export function rosterFacts(roster: Roster | undefined): RosterFacts[] {
  const usable = (roster?.entries ?? []).map(({ name, launch, ...entry }): RosterFacts => ({
    name,
    capUsd: entry.budget_cap_usd,
    period: entry.budget_period,
    fallback: entry.fallback,
    launch: launch && {
      host: launch.host,
      wakeOn: launch.wake_on,
      maxWakesPerHour: launch.max_wakes_per_hour,
      graceSeconds: launch.grace_seconds,
      afterSeconds: launch.after_seconds,
      timeoutSeconds: timeoutSeconds(launch),
      costPerRunUsd: launch.cost_per_run_usd,
      maxParallel: launch.max_parallel,
      digests: digestsOf(launch, LAUNCH_KEYS),
    },
  }));
  const names = new Set(usable.map(({ name }) => name));
  const broken = (roster?.problems ?? []).filter(({ name }) => name !== undefined && !names.has(name));
  return [...usable, ...broken.map(({ name, message }) => ({ name: name!, problem: message }))];
}
