import { sameHost } from "../../base/names.ts";
import { iso, toMs } from "../../base/time.ts";
import { plural } from "../../base/words.ts";
import type { LaunchRules } from "../caller.ts";

export interface LaunchFacts {
  agent: string;
  now: number;
  rules: LaunchRules;
  /** The machine that would launch; undefined asks about whichever machine may. */
  host?: string;
  /** A person asked, so the back-off does not apply. */
  manual: boolean;
  openRun?: string;
  holdsLease: boolean;
  queuedTasks: number;
  /** What kind of unread message asks for a launch and has not had one. */
  wakingMessage?: "notification" | "broadcast";
  /** When the oldest signal began to wait. */
  signalSince: number;
  alive: boolean;
  paused: "agent" | "bus" | false;
  fruitlessRuns: number;
  backoffUntil: number;
  spent?: { description: string; until: number };
  /** When the last hour's launches stop counting against the limit; unset while under it. */
  breakerUntil?: number;
}

export type LaunchCause =
  | "signal"
  | "other_host"
  | "run_open"
  | "lease_held"
  | "no_signal"
  | "pause"
  | "budget"
  | "backoff"
  | "grace"
  | "loop_breaker";

export interface LaunchDecision {
  verdict: "LAUNCH" | "NOT_HERE" | "BUSY" | "NO_SIGNAL" | "HELD" | "REFUSED";
  cause: LaunchCause;
  /** A clause that can follow the agent's name and a colon. */
  reason: string;
  /** When time alone changes the answer. */
  until?: number;
  /** The iab command, without the program's name, that would change it sooner. */
  remedy?: string;
}

/** The one place that decides on a launch: for the supervisor, `wake`, dry runs and `why` alike. */
export function decideLaunch(facts: LaunchFacts): LaunchDecision {
  const { agent, now, rules } = facts;
  if (rules.host !== undefined && facts.host !== undefined && !sameHost(rules.host, facts.host)) {
    return {
      verdict: "NOT_HERE",
      cause: "other_host",
      reason: `only ${rules.host} launches it, not ${facts.host}`,
    };
  }
  if (facts.openRun) {
    return {
      verdict: "BUSY",
      cause: "run_open",
      reason: `run ${facts.openRun} is open`,
      remedy: `runs ${agent}`,
    };
  }
  if (facts.holdsLease) {
    const remedy = `tasks -a ${agent} --state claimed`;
    return { verdict: "BUSY", cause: "lease_held", reason: "it holds a lease on another task", remedy };
  }
  if (facts.queuedTasks === 0 && !facts.wakingMessage) {
    return { verdict: "NO_SIGNAL", cause: "no_signal", reason: "nothing waits for it" };
  }
  if (facts.spent) {
    const { description: reason, until } = facts.spent;
    return { verdict: "REFUSED", cause: "budget", reason, until, remedy: `budget ${agent} --reset` };
  }
  if (facts.paused) {
    const remedy = facts.paused === "bus" ? "resume" : `resume ${agent}`;
    const reason = `${facts.paused === "bus" ? "all" : "its"} launches are paused`;
    return { verdict: "HELD", cause: "pause", reason, remedy };
  }
  if (!facts.manual && facts.backoffUntil > now) {
    const until = facts.backoffUntil;
    const reason = `it is in back-off until ${iso(until)}, after ${
      plural(facts.fruitlessRuns, "fruitless run")
    }`;
    return { verdict: "HELD", cause: "backoff", reason, until, remedy: `resume ${agent}` };
  }
  const graceEnd = facts.signalSince + toMs(rules.graceSeconds);
  if (facts.alive && graceEnd > now) {
    const reason = `it is alive, and has a grace until ${iso(graceEnd)} to take the work itself`;
    return { verdict: "HELD", cause: "grace", reason, until: graceEnd, remedy: `claim ${agent}` };
  }
  if (facts.breakerUntil !== undefined) {
    const end = iso(facts.breakerUntil);
    const reason = `the loop breaker (max_wakes_per_hour ${rules.maxWakesPerHour} in the roster) holds it` +
      (end ? ` until ${end}` : "");
    return {
      verdict: "REFUSED",
      cause: "loop_breaker",
      reason,
      until: facts.breakerUntil,
      remedy: `runs ${agent}`,
    };
  }
  const signals = [
    facts.queuedTasks > 0 && plural(facts.queuedTasks, "queued task"),
    facts.wakingMessage && `a ${facts.wakingMessage}`,
  ];
  return { verdict: "LAUNCH", cause: "signal", reason: signals.filter(Boolean).join(" and ") };
}
