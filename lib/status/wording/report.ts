// What finished, failed and waits in a span of time, as an outline that a terminal and Markdown both show.
import { plural } from "../../base/words.ts";
import { describeFailedAlerts } from "../alerts/wording.ts";
import { summariseFailure } from "./concerns.ts";
import { costCaveats, costText, count, type Overview, problemOf, span } from "./display.ts";
import { costOfEntry, costOfPlan, storyOf } from "./plan-story.ts";
import type { ReplyOf } from "../../bus/operations.ts";

export interface TaskGroup {
  total: number;
  items: ReplyOf<"tasks">["items"];
}

/** The four groups have the tasks outside plans. `waiting` is of any age. */
export interface SpanReport extends Record<"finished" | "failed" | "cancelled" | "waiting", TaskGroup> {
  since: string;
  now: string;
  cost: Omit<ReplyOf<"costs">, "since">;
  attention: Overview["attention"];
  plans: ReplyOf<"showPlan">[];
  failed_alerts: ReplyOf<"failedAlerts">;
}

export interface ReportSection {
  title: string;
  remark?: string;
  rows: { status: string; id: string; text: string; by: string; cost: string }[];
}

export function outlineReport(report: SpanReport) {
  const { since, cost, plans, finished, failed, waiting, cancelled, failed_alerts } = report;
  const now = Date.parse(report.now);
  const entries = plans.flatMap((plan) => plan.tasks);
  const merged = entries.filter(({ status, ended_at }) => status === "merged" && ended_at! >= since).length;
  const open = entries.filter(({ status }) => status !== "merged" && status !== "cancelled").length;
  const spent = cost.agents.length === 0 ? "nothing spent" : `cost ${costText(cost)}`;
  const groups = Object.entries({
    Finished: finished,
    Failed: failed,
    Waiting: waiting,
    Cancelled: cancelled,
  });
  return {
    headline: `The last ${span(now - Date.parse(since))}: ${count(finished.total + merged)} finished, ` +
      `${count(failed.total)} failed, ${count(waiting.total + open)} waiting; ${spent}`,
    remarks: [
      ...cost.agents.length > 1
        ? [`${cost.agents.map((each) => `${each.agent} ${costText(each)}`).join(", ")}.`]
        : [],
      ...costCaveats(cost),
      ...failed_alerts ? [describeFailedAlerts(failed_alerts)] : [],
    ],
    sections: [
      ...plans.map((plan) => planSection(plan, now)),
      ...groups.filter(([, group]) => group.total > 0).map(([title, group]) => groupSection(title, group)),
    ],
  };
}

/** Agents' text is escaped, and commands are left out, since they name this machine's paths. */
export function reportAsMarkdown(report: SpanReport): string {
  const { headline, remarks, sections } = outlineReport(report);
  const now = Date.parse(report.now);
  const needs = report.attention.map((concern) => `- ${escaped(problemOf(concern, now))}`);
  return [
    `## ${headline}`,
    escaped(remarks.join(" ")),
    ...needs.length > 0 ? ["### Needs you", needs.join("\n")] : [],
    ...sections.flatMap((
      { title, remark = "", rows },
    ) => [`### ${escaped(title)}`, escaped(remark), tableOf(rows)]),
  ].filter(Boolean).join("\n\n");
}

function tableOf(rows: ReportSection["rows"]): string {
  const lines = rows.map(({ id, status, text, by, cost }) => {
    const cells = [
      `\`${id}\``,
      status.replace("_", " "),
      escaped(text),
      escaped(by),
      cost.replace(/[~<]/, "\\$&"),
    ];
    return `| ${cells.join(" | ")} |`;
  });
  return ["| Task | State | What | Who | Cost |", "|---|---|---|---|--:|", ...lines].join("\n");
}

function planSection(plan: ReplyOf<"showPlan">, now: number): ReportSection {
  const { name, state, merged, total, branch, tasks } = plan;
  return {
    title: `Plan ${name}: ${state.replace("_", " ")}`,
    remark: `${merged} of ${plural(total, "task")} merged into ${branch}; cost in all ${costOfPlan(plan)}.`,
    rows: tasks.map((task) => ({
      status: task.status,
      id: task.id,
      text: task.title,
      by: storyOf(task, now),
      cost: task.cost_usd === null ? "" : costOfEntry(task),
    })),
  };
}

function groupSection(title: string, { total, items }: TaskGroup): ReportSection {
  return {
    title: `${title} (${count(total)})`,
    remark: items.length < total ? `These are the latest ${items.length}.` : undefined,
    rows: items.map((task) => ({
      status: task.status,
      id: task.task_id,
      by: task.agent,
      text: task.error === null ? task.summary : summariseFailure(task.error),
      cost: task.cost_usd === null ? "" : costText(task),
    })),
  };
}

function escaped(text: string): string {
  return text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>|~&#!]/g, "\\$&");
}
