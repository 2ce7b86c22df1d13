// What needs a person, in one sentence without its full stop.
import { failureIn, firstLine } from "../../base/markers.ts";
import { listSome, MORE_LINES, plural } from "../../base/words.ts";
import type { Concern, ConcernCauses } from "../attention.ts";
import { describeFormerBus, describeStuckRun, describeWaitingEdits } from "../../bus/wording/guards.ts";
import { describeCap, phrase, type Phrases, type Times } from "../../bus/wording/phrases.ts";
import { summariseNeed } from "../../plans/wording.ts";
import { describeLaunch, describeLimit } from "../../bus/wording/runs.ts";
import { describeWhy } from "./why.ts";

const PROBLEMS: Phrases<ConcernCauses> = {
  dead: ({ task_id, agent, attempts, error }) =>
    `${task_id} is dead: ${plural(attempts, "attempt")} by ${agent} ended with no result${lastRun(error)}`,
  failed: ({ task_id, opening }) =>
    [`${task_id} failed`, summariseFailure(opening)].filter(Boolean).join(": "),
  holds_others({ task_id, state, waiting }) {
    const fate = state === "failed" ? "failed" : state === "dead" ? "is dead" : "was cancelled";
    return `${listSome(waiting, 3)} ${wait(waiting.length)} for ${task_id}, which ${fate}`;
  },
  self_review: ({ task_id, agent }) => `${task_id} reviews ${agent}'s own work, so ${agent} may not take it`,
  declined: ({ task_id, by }) => `${task_id} was declined by every agent that could take it: ${listSome(by)}`,
  more: ({ state }) => `More tasks are ${state}`,
  breaker: ({ agent, reason }, times) => `${agent} is not launched: ${describeLaunch(reason, times)}`,
  unserved: ({ tasks, why, error }, times) =>
    describeWhy(why, times, `${plural(tasks, "task")} ${wait(tasks)}`) + lastRun(error),
  signed_out: ({ agent, limit, sign_in }, times) =>
    `${agent} is not launched: ${describeLimit(limit, times)}. ` +
    (sign_in?.replace(/\.$/, "") ?? "Sign in to its client, or check its key and credit"),
  unreachable: ({ agent, limit }, times) =>
    `${agent} waits out an outage: ${describeLimit(limit, times)}. ` +
    "It goes on by itself once the server answers",
  silent: ({ agent, run, stalls_at }, times) =>
    `${agent}'s run ${run} has long printed nothing; if that lasts, it is ended ${times.at(stalls_at)}`,
  stuck_run: ({ stuck }, times) => `${stuck.facts.agent} is stuck: ${describeStuckRun(stuck, times)}`,
  edit_waits: ({ edits }) => describeWaitingEdits(edits).replace(/^a/, "A"),
  former_bus: (former) => describeFormerBus(former).replace(/^t/, "T"),
  broken_roster: ({ problem }) => problem.replace(/\.$/, ""),
  plan: ({ plan, task_id, need }, times) => `${task_id ?? plan}: ${summariseNeed(need, times)}`,
  budget_spent: ({ agent, cap }, times) => `${agent} takes no more work: ${describeCap(cap, times)}`,
};

export function describeConcern(concern: Concern, times: Times): string {
  return phrase(PROBLEMS, concern, times);
}

/** The first line of a failed task's result, with a mark if more follow. */
export function summariseFailure(opening: string): string {
  const reason = failureIn(opening) ?? firstLine(opening);
  return opening.trim().includes("\n") ? (reason + MORE_LINES).trim() : reason;
}

function lastRun(error: string | null): string {
  return error ? `. Last run: ${error.replace(/\.$/, "")}` : "";
}

function wait(count: number): string {
  return count === 1 ? "waits" : "wait";
}
