// Launches and runs in words. Each is a clause that can follow the agent's name and a colon.
import { listSome, plural } from "../../base/words.ts";
import type {
  LaunchCauses,
  LaunchReason,
  LaunchSignal,
  RunTally,
  StopCause,
  VendorLimit,
} from "../causes.ts";
import { describePlace } from "./guards.ts";
import { describeCap, phrase, type Phrases, type Times } from "./phrases.ts";

const LAUNCH: Phrases<LaunchCauses> = {
  signal: describeSignal,
  other_host: ({ host, asker }) => `only ${host} launches it, not ${asker}`,
  other_roster: (place) =>
    `only the roster in ${describePlace(place)} launches it, since it was registered there`,
  edit_waits: () => "its launch block was added or changed while a run was open, and waits for the operator",
  machine_full: ({ host, max_runs }) => `it waits its turn, since ${host} is at its max_runs of ${max_runs}`,
  launch_fault: ({ problem }) => `its launch failed: ${problem.replace(/\.$/, "")}`,
  run_open: ({ run }) => `run ${run} is open`,
  lease_held: () => "it holds a lease on another task",
  plans_turn: () => "a step of a plan goes first",
  no_signal: () => "nothing waits for it",
  too_early: ({ until }, times) => `after_seconds leaves its tasks to open sessions ${times.until(until)}`,
  budget: describeCap,
  budget_reserved: ({ cap_usd }) => `open runs are expected to use up its budget of $${cap_usd}`,
  vendor_limit: describeLimit,
  pause: ({ whole_bus }) => `${whole_bus ? "all" : "its"} launches are paused`,
  backoff: ({ until, fruitless_runs }, times) =>
    `it is in back-off ${times.until(until)}, after ${plural(fruitless_runs, "fruitless run")}`,
  grace: ({ until }, times) => `it is alive, and has a grace ${times.until(until)} to take the work itself`,
  loop_breaker: ({ limit, until, maker }, times) =>
    `the loop breaker (max_wakes_per_hour ${limit} ${
      maker ? `of ${maker}, whose run registered it` : "in the roster"
    }) holds it${until ? ` ${times.until(until)}` : ""}`,
};

const REFUSALS: Record<VendorLimit["kind"], string> = {
  limited: "its vendor has limited it",
  signed_out: "it is signed out",
  unreachable: "its model's server cannot be reached",
};

export function describeLaunch(reason: LaunchReason, times: Times): string {
  return phrase(LAUNCH, reason, times);
}

export function describeSignal({ tasks, message, step }: LaunchSignal): string {
  if (step) return `a plan's ${step} step`;
  return [tasks > 0 && plural(tasks, "queued task"), message && `a ${message}`].filter(Boolean).join(" and ");
}

export function describeLimit({ kind, words, until }: VendorLimit, times: Times): string {
  return `${REFUSALS[kind]}${words ? ` (${words})` : ""}${
    until ? `, so it is held ${times.until(until)}` : ""
  }`;
}

export function describeStop(stop: StopCause): string {
  if (stop.cause === "asked") return stop.reason;
  return stop.cause === "operator" ? "the operator stopped it" : `${stop.task_id} was ${stop.cause}`;
}

export function describeTally(
  { report, words, denied = [], host, settled, left, work_waits, step }: RunTally,
): string {
  return [
    report ?? `its keeper on ${host} stayed silent past the timeout`,
    words,
    denied.length > 0 && `denied ${listSome(denied)}`,
    step
      ? `${step.kind} of ${step.task_id}`
      : settled > 0
      ? `settled ${plural(settled, "task")}`
      : `settled nothing${work_waits ? " while a task waits" : ""}`,
    left.length > 0 && `left ${listSome(left)} unfinished`,
  ].filter(Boolean).join("; ");
}
