// The sentences and commands in the bus's replies, derived from their data. They are added where the database
// is, inside the call's transaction.
import { MORE_LINES } from "../../base/words.ts";
import type { Wording } from "../../bus/dispatcher.ts";
import type { JournalEvent } from "../../bus/journal.ts";
import type { CallName, OutputOf, Worded } from "../../bus/operations.ts";
import { planReplies } from "../../plans/operations.ts";
import type { Concern } from "../attention.ts";
import type { Why } from "../../bus/tasks/why.ts";
import { commandFor, commandLine } from "../../bus/wording/actions.ts";
import { wordAlert } from "../alerts/wording.ts";
import { describeConcern } from "./concerns.ts";
import { describeEvent } from "./events.ts";
import { describeCap, EXACT_TIMES } from "../../bus/wording/phrases.ts";
import { runReplies, wordRun } from "../../bus/wording/replies.ts";
import { describeWhy } from "./why.ts";

const statusReplies = {
  push: withWarning<OutputOf<"push">>,
  requeue: withWarning<OutputOf<"requeue">>,
  show: ({ task_id, agent, status, ...task }: OutputOf<"show">, program: string) => ({
    task_id,
    agent,
    status,
    why: whyAndNext(task.explanation, program),
    next: commandLine(task.explanation.action, program),
    ...task,
    history: task.history.map(wordEvent),
    runs: task.runs.map(wordRun),
  }),
  takeAlert: ({ alert, ...rest }: OutputOf<"takeAlert">, program: string) => ({
    ...rest,
    alert: alert && { id: alert.id, content: wordAlert(alert.about, program) },
  }),
  events: wordEvents,
  waitEvents: wordEvents,
  overview: (overview: OutputOf<"overview">, program: string) => ({
    ...overview,
    attention: overview.attention.map((concern) => wordConcern(concern, program)),
    agents: overview.agents.map((agent) => ({ ...agent, run: agent.run && wordRun(agent.run) })),
  }),
};

declare module "../../bus/operations.ts" {
  interface Replies extends Worded<typeof statusReplies> {}
}

const REPLIES = { ...runReplies, ...planReplies, ...statusReplies };

export const wording: Wording = {
  reply(name, output, program) {
    const table: Partial<Record<CallName, (output: never, program: string) => unknown>> = REPLIES;
    return table[name]?.(output as never, program) ?? output;
  },
  refusal({ cause, facts }, program) {
    if (cause === "budget_spent") {
      const reset = commandFor({ kind: "reset_budget", agent: facts.agent });
      return `${facts.agent} may not claim: ${describeCap(facts.cap, EXACT_TIMES)}. ` +
        `The operator can raise the cap in the roster, or run: ${program} ${reset}`;
    }
    if (cause === "cost_unknown") {
      return `${facts.agent} has a cap, and what this run has cost is known only when it ends, so it may take no ` +
        "further task. Stop now; the next run takes the rest.";
    }
    const problem = cause === "no_result" ? `has no result (${facts.state})` : "cannot be claimed";
    return `${facts.task_id} ${problem}. ${whyAndNext(facts.why, program)}`;
  },
};

export function wordConcern(concern: Concern, program: string) {
  return {
    ...concern,
    problem: describeConcern(concern, EXACT_TIMES),
    next: commandLine(concern.action, program),
  };
}

function whyAndNext(why: Why, program: string): string {
  return `${describeWhy(why, EXACT_TIMES)}. Next: ${commandLine(why.action, program)}`;
}

function withWarning<Receipt extends { obstacle: Why | null }>(receipt: Receipt, program: string) {
  return { ...receipt, warning: receipt.obstacle && whyAndNext(receipt.obstacle, program) };
}

/** Nothing is marked as cut, since `data` has all of it. */
function wordEvent(event: JournalEvent): JournalEvent {
  return { ...event, detail: describeEvent(event, EXACT_TIMES).replace(MORE_LINES, "") };
}

function wordEvents(found: OutputOf<"events">) {
  return { ...found, items: found.items.map(wordEvent) };
}
