// Decides whether to launch an agent, from facts alone. `launch-facts.ts` reads those facts from the bus.
import { sameHost } from "../../base/names.ts";
import { iso, SECOND, toMs } from "../../base/time.ts";
import { type LaunchRules, placeOf } from "../caller.ts";
import type { Action, LaunchReason, SpentCap, VendorLimit } from "../causes.ts";
import { CLOCK_SLACK } from "./rows.ts";

/** Ordinary runs and plans' steps take turns. For this long after an agent's run, the other kind goes first. */
export const TURN = 5 * SECOND;

export interface LaunchFacts {
  agent: string;
  now: number;
  rules: LaunchRules;
  /** The machine that would launch; undefined asks about whichever machine may. */
  host?: string;
  /** A person asked, so the back-off does not apply. */
  manual: boolean;
  /** The roster that it was registered under, if the asker's roster has no claim to it. */
  otherRoster?: string;
  /** Its launch block is new or changed, and waits for the operator. */
  editWaits?: boolean;
  /** The roster's `max_runs`, if the host has that many runs open. */
  fullAt?: number;
  /** An open run that leaves no room for this one. */
  openRun?: string;
  holdsLease: boolean;
  queuedTasks: number;
  /** When the oldest of them will have waited for `after_seconds`. */
  tasksDueAt?: number;
  /** What kind of unread message asks for a launch and has not had one. */
  wakingMessage?: "notification" | "broadcast";
  /** When the oldest of those tasks and messages began to wait. */
  signalSince: number;
  alive: boolean;
  paused: "agent" | "bus" | false;
  fruitlessRuns: number;
  backoffUntil: number;
  spent?: { cap: SpentCap; until: number };
  /** The cap that open runs are expected to use up. */
  reservedCapUsd?: number | null;
  limit?: { limit: VendorLimit; until: number };
  /** Set if it has reached `max_wakes_per_hour`. `until` is when it will be under that limit again. */
  breaker?: { limit: number; until: number; maker?: string };
}

export type LaunchDecision = LaunchReason & {
  verdict: "LAUNCH" | "NOT_HERE" | "BUSY" | "NO_SIGNAL" | "HELD" | "REFUSED";
  /** When time alone changes the answer. */
  until?: number;
  /** What would change it sooner. */
  action?: Action;
};

/** The one place that decides on a launch: for the supervisor, `wake`, dry runs and `why` alike. */
export function decideLaunch(known: LaunchFacts): LaunchDecision {
  const { agent, now, rules } = known;
  if (rules.host !== undefined && known.host !== undefined && !sameHost(rules.host, known.host)) {
    return { verdict: "NOT_HERE", cause: "other_host", facts: { host: rules.host, asker: known.host } };
  }
  if (known.otherRoster !== undefined) {
    return { verdict: "NOT_HERE", cause: "other_roster", facts: placeOf(known.otherRoster) };
  }
  if (known.openRun) {
    const facts = { run: known.openRun };
    return { verdict: "BUSY", cause: "run_open", facts, action: { kind: "list_runs", agent } };
  }
  if (known.holdsLease) {
    return { verdict: "BUSY", cause: "lease_held", facts: {}, action: { kind: "list_claims", agent } };
  }
  if (known.queuedTasks === 0 && !known.wakingMessage) {
    return { verdict: "NO_SIGNAL", cause: "no_signal", facts: {} };
  }
  if (!known.wakingMessage && (known.tasksDueAt ?? 0) > now) {
    const until = known.tasksDueAt!;
    return { verdict: "NO_SIGNAL", cause: "too_early", facts: { until: iso(until) }, until };
  }
  if (known.editWaits) {
    return { verdict: "HELD", cause: "edit_waits", facts: {}, action: { kind: "accept_roster" } };
  }
  if (known.spent) {
    const { cap: facts, until } = known.spent;
    return { verdict: "REFUSED", cause: "budget", facts, until, action: { kind: "reset_budget", agent } };
  }
  if (known.paused) {
    const whole_bus = known.paused === "bus";
    const action = { kind: "resume", agent: whole_bus ? null : agent } as const;
    return { verdict: "HELD", cause: "pause", facts: { whole_bus }, action };
  }
  if (known.limit) {
    const { limit: facts, until } = known.limit;
    return { verdict: "HELD", cause: "vendor_limit", facts, until, action: { kind: "resume", agent } };
  }
  if (known.reservedCapUsd !== undefined) {
    const facts = { cap_usd: known.reservedCapUsd };
    return { verdict: "HELD", cause: "budget_reserved", facts, action: { kind: "list_runs", agent } };
  }
  if (!known.manual && known.backoffUntil > now) {
    const until = known.backoffUntil;
    const facts = { until: iso(until), fruitless_runs: known.fruitlessRuns };
    return { verdict: "HELD", cause: "backoff", facts, until, action: { kind: "resume", agent } };
  }
  const graceEnd = known.signalSince + toMs(rules.graceSeconds);
  if (known.alive && graceEnd > now && known.signalSince <= now + CLOCK_SLACK) {
    const facts = { until: iso(graceEnd) };
    return { verdict: "HELD", cause: "grace", facts, until: graceEnd, action: { kind: "claim", agent } };
  }
  if (known.breaker) {
    const { until, ...whose } = known.breaker;
    const facts = { ...whose, until: iso(until) };
    return { verdict: "REFUSED", cause: "loop_breaker", facts, until, action: { kind: "list_runs", agent } };
  }
  if (known.fullAt !== undefined) {
    return { verdict: "BUSY", cause: "machine_full", facts: { host: known.host!, max_runs: known.fullAt } };
  }
  return {
    verdict: "LAUNCH",
    cause: "signal",
    facts: { tasks: known.queuedTasks, message: known.wakingMessage },
  };
}
