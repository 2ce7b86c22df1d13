// Why a task is where it is, in one sentence without its full stop.
import { BUS_NAME } from "../../base/names.ts";
import { listSome, plural } from "../../base/words.ts";
import type { Fallback } from "../../bus/budgets/fallback.ts";
import type { OtherCauses, QueuedCauses, Why } from "../../bus/tasks/why.ts";
import { describePlace, describeStuckRun } from "../../bus/wording/guards.ts";
import { describeCap, phrase, type Phrases, type Times } from "../../bus/wording/phrases.ts";
import { describeHolds, summariseNeed } from "../../plans/wording.ts";
import { describeLaunch, describeLimit } from "../../bus/wording/runs.ts";

const NOBODY = "nobody is listening and";

/** Each follows "It is queued for AGENT," and then "but" if the task is stalled, or else "which". */
const QUEUED: Phrases<QueuedCauses> = {
  delayed: ({ until, stopping }, times) =>
    stopping
      ? `takes it once run ${stopping}, which held it, has stopped`
      : `takes other work first: after a failed attempt the task is delayed ${times.until(until)}`,
  vendor_limit: ({ limit, fallback }, times) =>
    `${describeLimit(limit, times)}, and ${describeFallback(fallback)}`,
  budget_spent: ({ cap, fallback }, times) => `${describeCap(cap, times)} and ${describeFallback(fallback)}`,
  listening: ({ grace }, times) => `is listening${grace ? `: ${describeLaunch(grace, times)}` : ""}`,
  busy: ({ reason }, times) => `is busy: ${describeLaunch(reason, times)}`,
  not_taken: () => "it has not taken the work, although it is listening",
  behind_stuck_run: ({ stuck }, times) => describeStuckRun(stuck, times),
  other_roster: ({ supervised, ...place }) =>
    supervised
      ? `the supervisor of the roster in ${describePlace(place)} looks after`
      : `it was registered under the roster in ${describePlace(place)}, whose supervisor is not running`,
  launch_fault: ({ problem, supervised, host }, times) =>
    describeLaunch({ cause: "launch_fault", facts: { problem } }, times) +
    (supervised ? "" : `; also, ${noSupervisor(host)}`),
  declined: ({ by, others }) =>
    others.length === 0
      ? `every agent that could take it has declined it (${listSome(by)})`
      : `${listSome(by)} declined it, and no other agent is listening`,
  launches_later: ({ until }, times) =>
    `is launched ${times.at(until)} unless an open session takes the task first`,
  broken_entry: () => `${NOBODY} its roster entry is broken`,
  no_launch_block: ({ has_roster }) =>
    `${NOBODY} it has no launch block ${has_roster ? "in the roster" : "(no roster can be read here)"}`,
  launch_held: ({ reason, supervised, host }, times) =>
    `${NOBODY} ${describeLaunch(reason, times)}${supervised ? "" : `; also, ${noSupervisor(host)}`}`,
  no_supervisor: ({ host }) => `${NOBODY} ${noSupervisor(host)}`,
  launching: ({ host }) => `the supervisor${host ? ` on ${host}` : ""} is about to launch`,
};

const OTHER: Phrases<OtherCauses> = {
  plan_need: ({ need }, times) => summariseNeed(need, times),
  plan_step({ step, round, holder, holds }, times) {
    if (holder) {
      return `Its ${step} step of round ${round} is running${holder === BUS_NAME ? "" : `, by ${holder}`}`;
    }
    return `It waits for its ${step} step of round ${round}${
      holds.length > 0 ? `: ${describeHolds(holds, times)}` : ""
    }`;
  },
  done: () => "It is done",
  failed: ({ replaced_by }) =>
    `It failed, and ${replaced_by ? `was replaced by ${replaced_by}` : "its result says why"}`,
  cancelled: ({ replaced_by }) => `It was cancelled${replaced_by ? ` and replaced by ${replaced_by}` : ""}`,
  dead: ({ attempts, last_run }) =>
    `It is dead: ${plural(attempts, "attempt")} ended with no result` +
    (last_run ? `; the last run's log is ${last_run.log} on ${last_run.host}` : ""),
  claimed: ({ holder, attempt, until, run }, times) =>
    `It is claimed by ${holder} (attempt ${attempt}) ` +
    (run ? `until run ${run} ends, which times out ${times.at(until)}` : times.until(until)),
  in_stuck_run: ({ holder, stuck }, times) =>
    `It is claimed by ${holder}, but ${describeStuckRun(stuck, times)}`,
  self_review: ({ agent, work }) => `It is blocked because ${agent} wrote ${work} and may not review it`,
  waiting: ({ needs, count }) =>
    `It is blocked on ${needs.map(({ task_id, state }) => `${task_id} (${state})`).join(", ")}` +
    (count > needs.length ? ` and ${count - needs.length} more` : ""),
  stuck_upstream: ({ task_id, state, is_direct }) =>
    `It is blocked on ${task_id}${is_direct ? "" : ", further upstream"}, which is ` +
    (state === "blocked" ? "a review in its author's queue" : state),
};

/** `subject` stands for the task where it is queued, as in "3 tasks wait". */
export function describeWhy(why: Why, times: Times, subject = "It is queued"): string {
  if (!isQueued(why)) return phrase(OTHER, why, times);
  return `${subject} for ${why.facts.agent}, ${why.stalled ? "but" : "which"} ${phrase(QUEUED, why, times)}`;
}

/** To follow a sentence that has already said where the task is queued. */
export function describeObstacle(why: Why, times: Times): string {
  return isQueued(why) ? `But ${phrase(QUEUED, why, times)}` : describeWhy(why, times);
}

function isQueued(why: Why): why is Extract<Why, { cause: keyof QueuedCauses }> {
  return why.cause in QUEUED;
}

function noSupervisor(host: string | undefined): string {
  return host ? `only ${host} launches it, where no supervisor is running` : "no supervisor is running";
}

function describeFallback(fallback: Fallback): string {
  if (fallback.state === "none") return "it has no fallback";
  const { state, name } = fallback;
  // A fallback that is ready has taken every task that it may.
  if (state === "ready") return `handing it to ${name} would be a self-review`;
  if (state === "refuses") return `its fallback ${name} does not accept work from that sender`;
  if (state === "limited") return `its fallback ${name} is held too`;
  if (state === "unknown") return `its fallback ${name} names no single agent`;
  return `its fallback ${name} is spent too${state === "cycle" ? ", and the fallbacks form a cycle" : ""}`;
}
