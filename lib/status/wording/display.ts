// How times, money and agents read, the same in the terminal and on the page. It runs in the browser too.
import { DAY, HOUR, MINUTE, SECOND } from "../../base/time.ts";
import { plural } from "../../base/words.ts";
import type { JournalEvent } from "../../bus/journal.ts";
import type { Cost, TaskCost } from "../costs.ts";
import type { RunReport } from "../../bus/runs/rows.ts";
import { describeConcern } from "./concerns.ts";
import { describeEvent } from "./events.ts";
import type { Times } from "../../bus/wording/phrases.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { describeLimit } from "../../bus/wording/runs.ts";
import { describeWhy } from "./why.ts";

export type Overview = ReplyOf<"overview">;
export type AgentView = Overview["agents"][number];
export type Budget = AgentView["budget"];

const NOTABLE_SILENCE = 2 * MINUTE;

/** `45s`, `12m`, `3h` or `9d`. */
export function span(ms: number): string {
  const size = Math.abs(ms);
  if (size < 90 * SECOND) return `${Math.round(size / SECOND)}s`;
  if (size < 90 * MINUTE) return `${Math.round(size / MINUTE)}m`;
  return size < 36 * HOUR ? `${Math.round(size / HOUR)}h` : `${Math.round(size / DAY)}d`;
}

export function relative(time: string | null, now: number): string {
  if (time === null) return "never";
  const ahead = Date.parse(time) - now;
  if (Math.abs(ahead) < SECOND) return "now";
  return ahead > 0 ? `in ${span(ahead)}` : `${span(ahead)} ago`;
}

export function relativeTimes(now: number): Times {
  return {
    at: (time) => relative(time, now),
    until: (time) =>
      Date.parse(time) > now ? `for another ${span(Date.parse(time) - now)}` : `until ${relative(time, now)}`,
  };
}

/** An unknown cost is not zero. */
export function money(usd: number | null): string {
  if (usd === null) return "unknown";
  return usd > 0 && usd < 0.005 ? "<$0.01" : `$${usd.toFixed(2)}`;
}

/** A plus says that some runs' costs are not known, and a tilde marks an estimate or a share of a run. */
export function costText(
  { cost_usd, unpriced_runs = 0, cost_is_shared, cost_is_estimate }:
    & Pick<Cost, "cost_usd">
    & Partial<TaskCost>,
): string {
  if (cost_usd === null) return money(null);
  return `${cost_is_shared || cost_is_estimate ? "~" : ""}${money(cost_usd)}${unpriced_runs > 0 ? "+" : ""}`;
}

/** What a reader has to know to trust the total of a span. */
export function costCaveats(
  { unpriced_runs, outside_runs_usd, cost_is_estimate }: Omit<ReplyOf<"costs">, "since">,
): string[] {
  return [
    cost_is_estimate && "A ~ marks an estimate, as for a model whose price iab does not know.",
    unpriced_runs > 0 && `No cost is known for ${plural(unpriced_runs, "run")}.`,
    outside_runs_usd > 0 &&
    `${money(outside_runs_usd)} of it was published outside runs, which is counted by whole UTC days.`,
  ].filter((caveat) => typeof caveat === "string");
}

export function count(amount: number): string {
  return amount.toLocaleString("en");
}

export function spending({ spent_usd, cap_usd, unknown_cost_runs, cost_is_estimate }: Budget): string {
  const spent = costText({ cost_usd: spent_usd, unpriced_runs: unknown_cost_runs, cost_is_estimate });
  return cap_usd === null ? spent : `${spent} of ${money(cap_usd)}`;
}

export function presenceWord(
  { status, listening, run }: Pick<AgentView, "status" | "listening"> & { run?: unknown },
) {
  return run ? "running" : listening ? "listening" : status;
}

/** The run, lease and holds of an agent, as short phrases. */
export function doings({ run, paused, backoff_until, limit, unread }: AgentView, now: number): string[] {
  return [
    ...run ? runPhrases(run, now) : [],
    paused && "paused",
    backoff_until && `backs off for ${span(Date.parse(backoff_until) - now)}`,
    limit && describeLimit(limit, relativeTimes(now)),
    unread > 0 && `${count(unread)} unread`,
  ].filter((phrase) => typeof phrase === "string");
}

function runPhrases(
  { id, host, started_at, cost_usd, cost_is_estimate, tokens, data }: RunReport,
  now: number,
) {
  const { activity, active_at } = data?.progress ?? {};
  const silence = active_at ? now - Date.parse(active_at) : 0;
  return [
    `run ${id} on ${host}, for ${span(now - Date.parse(started_at))}`,
    cost_usd !== null
      ? `${costText({ cost_usd, cost_is_estimate })} so far`
      : !!tokens && `${count(tokens)} tokens so far`,
    activity,
    silence >= NOTABLE_SILENCE && `silent for ${span(silence)}`,
  ];
}

export function leaseOf({ attempt, lease_deadline, run }: AgentView["holding"][number], now: number): string {
  return `attempt ${attempt}, lease ends ${run ? "with the run" : relative(lease_deadline, now)}`;
}

export function supervision({ supervisors, paused }: Overview): string {
  const who = supervisors.length > 0
    ? `Supervisor up on ${supervisors.join(", ")}`
    : "No supervisor is running";
  return paused ? `${who}; all launches are paused` : who;
}

/** `[command, what it does]` for a bus that has no task yet; otherwise nothing. */
export function firstSteps({ agents, totals }: Overview, program: string): [string, string][] {
  if (Object.values(totals).some((amount) => amount > 0)) return [];
  const [first] = agents;
  if (first) return [[`${program} push ${first.agent} first-task "Say hello"`, "queue a task"]];
  return [
    [`${program} demo`, "watch scripted agents work through a plan"],
    [`${program} init`, "write a roster for the clients on this machine"],
    [`${program} register NAME`, "or add an agent by hand"],
  ];
}

/** Where a task came from, where it is, and what it has cost. */
export function factsOf(task: Omit<ReplyOf<"show">, "payload" | "results">, now: number): string[] {
  const { created_at, sender, pushed_to, agent } = task;
  return [
    `pushed ${relative(created_at, now)}${sender ? ` by ${sender}` : ""} for ${pushed_to}`,
    ...agent === pushed_to ? [] : [`moved to ${agent}`],
    `priority ${task.priority}`,
    `attempts: ${task.attempts} made, ${task.attempts_left} left`,
    ...task.cost_usd === null ? [] : [`cost ${costText(task)}`],
  ];
}

/** The command for a task's whole history, if `show` gave only its end. */
export function earlierHistory(
  { task_id, history }: Pick<ReplyOf<"show">, "task_id" | "history">,
  program: string,
) {
  return history[0]?.event !== "push" && `${program} log ${task_id} -n 10000`;
}

/** The command for all the tasks of a run, if it names only its latest. */
export function earlierTasks({ agent, data }: RunReport, program: string) {
  return data.earlier_tasks && `${program} log -a ${agent} -n 10000`;
}

export function reasonOf({ explanation }: Pick<ReplyOf<"show">, "explanation">, now: number): string {
  return `${describeWhy(explanation, relativeTimes(now))}.`;
}

export function problemOf(concern: Overview["attention"][number], now: number): string {
  return describeConcern(concern, relativeTimes(now));
}

export function detailOf(event: JournalEvent): string {
  return describeEvent(event, relativeTimes(Date.parse(event.at)));
}
