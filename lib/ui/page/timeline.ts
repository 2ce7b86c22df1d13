// One lane an agent: its claims as bars, over a thin line for each run.
import { DAY, HOUR, SECOND } from "../../base/time.ts";
import { span } from "../../reply/display.ts";
import { type Child, html, note, svg, taskHref } from "./dom.ts";
import type { Activity } from "./panels.ts";

const [BAR, ROW, RUN_LINE, MARGIN] = [20, 23, 4, 5];
const MOST_ROWS = 4;
const SHORTEST_RANGE = 5 * SECOND;
const CHAR_WIDTH = 7.3;
const TICK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200].map((s) =>
  s * SECOND
);

interface Interval {
  started_at: string;
  ended_at: string | null;
}

interface Scale {
  now: number;
  range: number;
  width: number;
  ticks: number[];
}

/** A `range` of 0 fits the latest hour of work, so that older claims do not squeeze it. */
export function timelinePanel(
  activity: Activity,
  agents: string[],
  now: number,
  range: number,
  width: number,
): Child {
  const intervals = [...activity.claims, ...activity.runs];
  if (intervals.length === 0) return note("Claims and runs will appear here.");
  const endOf = ({ ended_at }: Interval) => ended_at ? Date.parse(ended_at) : now;
  const lastEnd = Math.max(...intervals.map(endOf));
  const latest = intervals.filter((interval) => endOf(interval) > lastEnd - HOUR);
  const earliest = Math.min(...latest.map((interval) => Date.parse(interval.started_at)));
  range ||= Math.max((now - earliest) * 1.03, SHORTEST_RANGE);
  const labelWidth = width < 600 ? 84 : 150;
  const leastStep = range / Math.max((width - labelWidth) / 130, 2);
  const step = TICK_STEPS.find((step) => step >= leastStep) ?? Math.ceil(leastStep / DAY) * DAY;
  const ticks = Array.from({ length: Math.ceil(range / step) }, (_, index) => index * step);
  const scale = { now, range, width: width - labelWidth, ticks };
  const labels = ticks.filter((ago) => xOf(now - ago, scale) > 50).map((ago) =>
    svg("text.tick", { x: xOf(now - ago, scale), y: 14 }, ago === 0 ? "now" : `${span(ago)} ago`)
  );
  const legend = ["claimed", "done", "failed", "expired", "cancelled"];
  return [
    agents.map((agent) =>
      html("div.lane", {}, html("span.clipped", { title: agent }, agent), lane(activity, agent, scale))
    ),
    html("div.lane.axis", {}, html("span", {}), svg("svg", { width: scale.width, height: 18 }, labels)),
    html(
      "p.legend",
      {},
      legend.map((word) => html(`span.light.${word}`, {}, word)),
      html("span.light.run", {}, "run"),
    ),
  ];
}

function xOf(time: number, { now, range, width }: Scale): number {
  return Math.round(Math.min(Math.max(1 - (now - time) / range, 0), 1) * width);
}

function place<Item extends Interval & { agent: string }>(items: Item[], agent: string, scale: Scale) {
  return items.filter((item) => item.agent === agent).flatMap((item) => {
    const [start, end] = [Date.parse(item.started_at), item.ended_at ? Date.parse(item.ended_at) : scale.now];
    if (end < scale.now - scale.range) return [];
    const x = Math.min(xOf(start, scale), scale.width - 3);
    return [{ ...item, start, end, x, width: Math.max(xOf(end, scale) - x - 1, 3) }];
  }).sort((a, b) => a.start - b.start);
}

function lane({ claims, runs }: Activity, agent: string, scale: Scale): Element {
  const busyUntil: number[] = [];
  const bars = place(claims, agent, scale).map(({ task_id, outcome, start, end, x, width }) => {
    const free = busyUntil.findIndex((until) => until <= start);
    const row = free >= 0 ? free : Math.min(busyUntil.length, MOST_ROWS - 1);
    busyUntil[row] = Math.max(end, busyUntil[row] ?? 0);
    const y = MARGIN + row * ROW;
    const title = `${task_id}: ${outcome}, ${span(end - start)}`;
    const label = shortened(task_id, (width - 14) / CHAR_WIDTH);
    // The task list reaches every task by keyboard; hundreds of bars would only be in the way.
    return svg(
      `a.bar.${outcome}`,
      { href: taskHref(task_id), tabindex: -1, "aria-label": title },
      svg("title", {}, title),
      svg("rect", { x, y, width, height: BAR, rx: 3 }),
      outcome === "expired" && svg("rect.mark", { x: x + width - 3, y: y - 2, width: 3, height: BAR + 4 }),
      svg("text", { x: x + 6, y: y + 14 }, label),
    );
  });
  const y = MARGIN + Math.max(busyUntil.length, 1) * ROW;
  const height = y + RUN_LINE + MARGIN;
  const lines = place(runs, agent, scale).map(({ id, outcome, reason, detail, x, width }) =>
    svg(
      `rect.run.${outcome}`,
      { x, y, width, height: RUN_LINE, rx: 2 },
      svg("title", {}, `run ${id} for ${reason}: ${outcome}${detail ? `, ${detail}` : ""}`),
    )
  );
  const grid = scale.ticks.map((ago) =>
    svg("path.grid", { d: `M${xOf(scale.now - ago, scale) - 0.5} 0v${height}` })
  );
  return svg("svg", { width: scale.width, height }, grid, lines, bars);
}

/** SVG text does not clip itself. */
export function shortened(text: string, room: number): string {
  const chars = [...text];
  if (chars.length <= room) return text;
  return room < 4 ? "" : `${chars.slice(0, Math.floor(room) - 1).join("")}…`;
}
