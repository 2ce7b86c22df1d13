// Who makes a call: the agent, its project's roster, and the machine and run that it is in.
import * as v from "valibot";
import { harnessOf } from "../base/names.ts";
import type { QueueOwner } from "./queue-owner.ts";

export const BUDGET_PERIODS = ["total", "day", "month"] as const;
export const WAKE_KINDS = ["task", "notification", "broadcast"] as const;

/** How many runs one machine has open at once, unless the roster says otherwise. */
export const DEFAULT_MAX_RUNS = 8;

/** Digests of the roster's keys that decide what is run. */
const digests = v.optional(v.record(v.string(), v.string()));

const launchRules = v.object({
  host: v.optional(v.string()),
  wakeOn: v.array(v.picklist(WAKE_KINDS)),
  maxWakesPerHour: v.number(),
  graceSeconds: v.number(),
  afterSeconds: v.optional(v.number()),
  timeoutSeconds: v.number(),
  costPerRunUsd: v.optional(v.number()),
  /** How many runs it may have at once, of which at most one is an ordinary launch. */
  maxParallel: v.optional(v.number()),
  digests,
});

/** What the bus is told of one roster entry, without what it inherits from its harness. */
const rosterFacts = v.object({
  name: v.string(),
  capUsd: v.optional(v.number()),
  period: v.optional(v.picklist(BUDGET_PERIODS)),
  fallback: v.optional(v.string()),
  launch: v.optional(launchRules),
  /** What is wrong with the entry. Only its name is known then. */
  problem: v.optional(v.string()),
});

/** What a caller says of itself. A hub checks this shape, and adds what it has verified. */
export const callerClaims = v.object({
  /** The caller's identity as given, before it gains a workspace. */
  agent: v.optional(v.string()),
  workspace: v.optional(v.string()),
  /** The workspace was set on purpose rather than taken from a folder's name. */
  workspaceIsExplicit: v.optional(v.boolean()),
  projectDir: v.optional(v.string()),
  run: v.optional(v.string()),
  /** How suggested commands begin, such as `npx iab`. */
  program: v.string(),
  roster: v.array(rosterFacts),
  /** When the roster's file last changed, in milliseconds since 1970. */
  rosterEditedAt: v.optional(v.number()),
  /** The digests of the roster's top-level keys. */
  rosterDigests: digests,
  /** The roster's own `workspace`. Its entries already carry it in their names. */
  rosterWorkspace: v.optional(v.string()),
  maxRuns: v.optional(v.number()),
  /** The same on every try of one call, so that the call has one effect. */
  request: v.optional(v.pipe(v.string(), v.regex(/^[\w-]{1,64}$/))),
});

export type BudgetPeriod = (typeof BUDGET_PERIODS)[number];
export type Role = "admin" | "member";
export type LaunchRules = v.InferOutput<typeof launchRules>;
export type Digests = NonNullable<LaunchRules["digests"]>;
export type RosterFacts = v.InferOutput<typeof rosterFacts>;

export interface Caller extends v.InferOutput<typeof callerClaims> {
  /** The paired machine that calls through a hub. Whoever opens the database itself has none. */
  machine?: string;
  /** The hash of the machine's credential. Every transaction checks that it has not been revoked. */
  credentialHash?: string;
  /** Set by a hub that has `accepts_from` rules. */
  checksSenders?: boolean;
  /** Identifies the caller's roster, as `machine:folder`. The dispatcher sets it. */
  rosterOwner?: string;
  /** What decides about the tasks of plans. The dispatcher sets it. */
  queueOwner?: QueueOwner;
  /** Whoever opens the database itself is an admin. */
  role: Role;
}

export function rosterEntry(caller: Pick<Caller, "roster">, name: string): RosterFacts | undefined {
  return caller.roster.find((entry) => entry.name === name);
}

/** A launch block's rules, with the caller whose roster has it, since that roster's other limits apply too. */
export type RosterRules = LaunchRules & { caller?: Caller };

/** The agent's own launch block, else its harness's. A broken entry inherits nothing: it may have had its own. */
export function launchRulesOf(caller: Caller, agent: string): { rules?: RosterRules; problem?: string } {
  const own = rosterEntry(caller, agent);
  const entry = own?.launch || own?.problem ? own : rosterEntry(caller, harnessOf(agent));
  return { rules: entry?.launch && { ...entry.launch, caller }, problem: entry?.problem };
}

/** Adds the workspace to a bare name, if the caller's roster names a workspace and lists that instance. */
export function scopedName(caller: Caller, address: string): string {
  const { workspace, rosterWorkspace } = caller;
  if (rosterWorkspace === undefined || workspace !== rosterWorkspace) return address;
  return rosterEntry(caller, `${address}@${workspace}`)?.name ?? address;
}

/** Splits a `rosterOwner` into its machine and folder. `machine` is empty without a hub. */
export function placeOf(owner: string): { machine: string; folder: string } {
  const colon = owner.indexOf(":");
  return { machine: owner.slice(0, colon), folder: owner.slice(colon + 1) };
}
