import type { InferOutput } from "valibot";
import type { callerClaims, launchRules, rosterFacts } from "./caller-claims.ts";

export const BUDGET_PERIODS = ["total", "day", "month"] as const;
export const WAKE_KINDS = ["task", "notification", "broadcast"] as const;

export type BudgetPeriod = (typeof BUDGET_PERIODS)[number];
export type Role = "admin" | "member";
export type LaunchRules = InferOutput<typeof launchRules>;
export type RosterFacts = InferOutput<typeof rosterFacts>;

export interface Caller extends InferOutput<typeof callerClaims> {
  /** The paired machine that calls through a hub. Whoever opens the database itself has none. */
  machine?: string;
  /** What the hub knew the machine by. It is checked again in every transaction. */
  credentialHash?: string;
  /** Whoever opens the database itself is an admin. */
  role: Role;
}

export function rosterEntry(caller: Pick<Caller, "roster">, name: string): RosterFacts | undefined {
  return caller.roster.find((entry) => entry.name === name);
}
