// `iab report`.
import { BusError } from "../../../base/errors.ts";
import type { TaskStatus } from "../../../bus/tasks/rows.ts";
import type { Invocation } from "../../invocation.ts";
import { present } from "../../views/present.ts";
import { type Canvas, fit, type Line, tinted, wrap } from "../../views/screen.ts";
import type { Session } from "../../../connect/session.ts";
import { reportOf } from "../../../plans/report.ts";
import { problemOf } from "../../../status/wording/display.ts";
import {
  outlineReport,
  reportAsMarkdown,
  type ReportSection,
  type SpanReport,
  type TaskGroup,
} from "../../../status/wording/report.ts";

const TASKS_LISTED = 100;

export async function printReport(
  invocation: Invocation,
  { since = 12 * 3600, markdown, json }: { since?: number; markdown: boolean; json: boolean },
) {
  if (markdown && json) throw new BusError("usage", "give --markdown or --json, not both.");
  const report = await gather(await invocation.session(), since);
  return markdown
    ? reportAsMarkdown(report)
    : present(report, reportView, { json, program: invocation.program });
}

async function gather(session: Session, since_seconds: number): Promise<SpanReport> {
  const { bus } = session;
  const { since, ...cost } = await bus.call("costs", { since_seconds });
  const { now, attention } = await bus.call("overview", { activity: false });
  const plans = [];
  for (const { name, state, updated_at } of await bus.call("plans", {})) {
    const isOver = state === "done" || state === "cancelled";
    if (!isOver || updated_at >= since) plans.push(await reportOf(session, name));
  }
  async function list(states: TaskStatus[], span?: { since_seconds: number }): Promise<TaskGroup> {
    const group: TaskGroup = { total: 0, items: [] };
    for (const state of states) {
      const filter = { state, ...span, outside_plans: true, count: true, limit: TASKS_LISTED };
      const { items, total } = await bus.call("tasks", filter);
      group.items.push(...items);
      group.total += total!;
    }
    return group;
  }
  return {
    since,
    now,
    cost,
    attention,
    plans,
    finished: await list(["done"], { since_seconds }),
    failed: await list(["failed", "dead"], { since_seconds }),
    cancelled: await list(["cancelled"], { since_seconds }),
    waiting: await list(["claimed", "queued", "blocked"]),
    failed_alerts: await bus.call("failedAlerts", {}),
  };
}

function reportView(report: SpanReport, { width, program }: Canvas): Line[] {
  const { headline, remarks, sections } = outlineReport(report);
  const now = Date.parse(report.now);
  const needs = report.attention.flatMap((concern): Line[] => [
    ...wrap(["  "], problemOf(concern, now), width),
    ["    ", ["$ ", "dim"], [concern.next, "cyan"]],
  ]);
  const sectionLines = ({ title, remark, rows }: ReportSection): Line[] => [
    [],
    ...wrap([], [title, "bold"], width),
    ...remark ? wrap(["  "], [remark, "dim"], width) : [],
    ...rows.flatMap(({ status, id, text, by, cost }) => [
      ...wrap(["  ", ...fit(tinted(status, status.replace("_", " ")), 11)], `${id}: ${text}`, width),
      ...by || cost ? wrap([" ".repeat(13)], [[by, cost].filter(Boolean).join(" · "), "dim"], width) : [],
    ]),
  ];
  return [
    ...wrap([], [headline, "bold"], width),
    ...remarks.flatMap((remark) => wrap([], [remark, "dim"], width)),
    ...needs.length > 0 ? [[], [["Needs you", "bold"]] as Line, ...needs] : [],
    ...sections.flatMap(sectionLines),
    ...sections.length === 0 ? [[`For a longer span: ${program} report --since 7d`]] : [],
  ];
}
