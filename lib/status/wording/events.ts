// The journal in words.
import { plural } from "../../base/words.ts";
import type { Reason, ReturnCause } from "../../bus/causes.ts";
import type { EventData, JournalEvent } from "../../bus/journal.ts";
import { describeEdits, describeWaitingEdits } from "../../bus/wording/guards.ts";
import { describeCap, phrase, type Phrases, type Times } from "../../bus/wording/phrases.ts";
import { describeStep } from "../../plans/wording.ts";
import {
  describeLaunch,
  describeLimit,
  describeSignal,
  describeStop,
  describeTally,
} from "../../bus/wording/runs.ts";

const DETAILS: Phrases<EventData> = {
  register: ({ updated }) => updated ? "updated" : "",
  push: ({ sender, replaces }) =>
    [sender && `from ${sender}`, replaces && `replaces ${replaces}`].filter(Boolean).join(", "),
  unblock: ({ done }) => done ? `${done} is done` : "its delay is over",
  replace: (data) =>
    "needs" in data ? `needs ${data.needs} instead of ${data.instead_of}` : `replaced by ${data.replaced_by}`,
  claim: ({ attempt, run }) => `attempt ${attempt}${run ? ` in run ${run}` : ""}`,
  extend: ({ attempt, until }, times) => `attempt ${attempt} ${times.until(until)}`,
  expire: (data, times) =>
    [
      `attempt ${data.attempt}: ${describeReturn(data)}`,
      data.uncounted && "it does not count",
      data.not_before && `the next waits ${times.until(data.not_before)}`,
    ].filter(Boolean).join("; "),
  decline: ({ by, reason }) => `by ${by}: ${reason}`,
  rename: ({ was }) => `was ${was}`,
  dead: ({ attempts }) => `after ${plural(attempts, "attempt")}`,
  publish: ({ status, attempt }) => `${status}, ${attempt === null ? "forced" : `attempt ${attempt}`}`,
  cancel: ({ was, replaced_by }) => replaced_by ? `replaced by ${replaced_by}` : `was ${was}`,
  requeue: ({ was, from }) => `was ${was}${from ? ` for ${from}` : ""}`,
  handover: ({ from, limit }) =>
    `from ${from}, ${
      limit
        ? `which is ${limit === "unreachable" ? "cut off from its model" : limit.replace("_", " ")}`
        : "whose budget is spent"
    }`,
  notify: ({ message, author }) => `message ${message} from ${author}`,
  broadcast: ({ broadcast_id, recipients }) => `broadcast ${broadcast_id} to ${plural(recipients, "agent")}`,
  announce: ({ announcement }) => `announcement ${announcement}`,
  unread: ({ messages }) => `${plural(messages, "message")} unread again`,
  wake(data, times) {
    if (data.phase === "start") {
      return `start run ${data.run} on ${data.host} for ${describeSignal(data.signal)}`;
    }
    if (data.phase === "end") return `end run ${data.run} ${data.outcome}: ${describeTally(data.tally)}`;
    return `refused because ${describeLaunch(data.reason, times)}`;
  },
  budget(data, times) {
    if (data.change === "reset") return `reset at $${data.spent_usd ?? "unknown"}`;
    if ("edits" in data) {
      return data.change === "accepted"
        ? `accepted ${describeEdits(data.edits)}`
        : describeWaitingEdits(data.edits);
    }
    if (data.change === "spent") return describeCap(data.cap, times);
    if (data.change === "renewed") return "it has budget again";
    const cap = data.cap_usd === null ? "no cap" : `cap $${data.cap_usd} (${data.period})`;
    return `${cap}, ${data.fallback ? `fallback ${data.fallback}` : "no fallback"}`;
  },
  limit: (data, times) => data.change === "held" ? describeLimit(data.limit, times) : "it may be tried again",
  plan: ({ name, change }) => `${name} is ${change}`,
  step: describeStep,
  pause: () => "",
  resume: () => "",
  stop: (data) => `run ${data.run}: ${describeStop(data)}`,
  bind: ({ machine }) => `to ${machine}`,
  pair: ({ machine, role }) => `${machine} as ${role}`,
  revoke: ({ machine }) => machine,
  import: ({ agents, tasks, messages }) => `agents ${agents}, tasks ${tasks}, messages ${messages}`,
  prune: ({ tasks, messages, runs, events }) =>
    `tasks ${tasks}, messages ${messages}, runs ${runs}, events ${events}`,
};

/** An event from format 1 has only the sentence that it came with. */
export function describeEvent({ event, data, detail }: JournalEvent, times: Times): string {
  if (!data || !(event in DETAILS)) return detail;
  return phrase(DETAILS, { cause: event, facts: data } as Reason<EventData>, times);
}

function describeReturn(ended: ReturnCause): string {
  if (ended.cause === "run_ended") return `run ${ended.run} ended`;
  return ended.cause === "released" ? "its holder gave it back" : "the lease ran out";
}
