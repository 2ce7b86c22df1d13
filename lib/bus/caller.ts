import type * as v from "valibot";
import type { callerClaims, launchRules, rosterFacts } from "./caller-claims.ts";
import type { QueueOwner } from "./queue-owner.ts";
import type { BUDGET_PERIODS } from "./roster-values.ts";

export type BudgetPeriod = (typeof BUDGET_PERIODS)[number];
export type Role = "admin" | "member";
export type LaunchRules = v.InferOutput<typeof launchRules>;
export type Digests = NonNullable<LaunchRules["digests"]>;
export type RosterFacts = v.InferOutput<typeof rosterFacts>;

export interface Caller extends v.InferOutput<typeof callerClaims> {
  /** The paired machine that calls through a hub. Whoever opens the database itself has none. */
  machine?: string;
  /** What the hub knew the machine by. It is checked again in every transaction. */
  credentialHash?: string;
  /** The hub has `accepts_from` rules. Without any, a call is spared the look at them. */
  checksSenders?: boolean;
  /** Tells this caller's roster from those of other projects and machines. The dispatcher sets it. */
  rosterOwner?: string;
  /** The dispatcher sets this too. */
  queueOwner?: QueueOwner;
  /** Whoever opens the database itself is an admin. */
  role: Role;
}

export function rosterEntry(caller: Pick<Caller, "roster">, name: string): RosterFacts | undefined {
  return caller.roster.find((entry) => entry.name === name);
}

/** In a roster that names its workspace, a bare name is that workspace's instance, whatever else is registered. */
export function scopedName(caller: Caller, address: string): string {
  const { workspace, rosterWorkspace } = caller;
  if (rosterWorkspace === undefined || workspace !== rosterWorkspace) return address;
  return rosterEntry(caller, `${address}@${workspace}`)?.name ?? address;
}

/** The parts of a `rosterOwner`. `machine` is empty without a hub. */
export function placeOf(owner: string): { machine: string; folder: string } {
  const colon = owner.indexOf(":");
  return { machine: owner.slice(0, colon), folder: owner.slice(colon + 1) };
}
