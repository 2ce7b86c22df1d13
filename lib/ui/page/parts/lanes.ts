// One lane an agent: its claims as bars, over a thin line for each run.
import { BUS_NAME } from "../../../base/names.ts";
import * as words from "../../../status/wording/display.ts";
import type { ReplyOf } from "../../../bus/operations.ts";
import { type Address, hrefOf } from "../address.ts";
import { type Child, html } from "../dom.ts";
import { type Scale, ticksOf, xOf } from "./time-scale.ts";

const [BAR, ROW, RUN_LINE, MARGIN] = [20, 23, 4, 5];
const MOST_ROWS = 4;
const CHAR_WIDTH = 7.3;

export type Work = Pick<ReplyOf<"timeline">, "claims" | "runs">;
type Interval = { agent: string; started_at: string; ended_at: string | null };

export function endOf({ ended_at }: Interval, now: number): number {
  return ended_at ? Date.parse(ended_at) : now;
}

export function lanes(work: Work, scale: Scale, now: number): Child {
  const agents = [...new Set([...work.claims, ...work.runs].map(({ agent }) => agent))].sort();
  const ticks = ticksOf(scale).map(({ time, label }) => ({ x: xOf(time, scale), label }));
  const labels = ticks.filter(({ x }) => x > 36 && x < scale.width - 36)
    .map(({ x, label }) => html("text.tick", { x, y: 14 }, label));
  return [
    agents.map((agent) =>
      html(
        "div.lane",
        { key: agent },
        html("span", {}, agent === BUS_NAME ? "tests and merges" : agent),
        lane(work, agent, scale, now, ticks.map(({ x }) => x)),
      )
    ),
    html("div.lane.axis", {}, html("span", {}), html("svg", { width: scale.width, height: 18 }, labels)),
  ];
}

function lane({ claims, runs }: Work, agent: string, scale: Scale, now: number, grid: number[]): Child {
  const place = <Item extends Interval>(items: Item[]) =>
    items.filter((item) => item.agent === agent && endOf(item, now) >= scale.from).map((item) => {
      const [start, end] = [Date.parse(item.started_at), endOf(item, now)];
      const x = Math.min(xOf(start, scale), scale.width - 4);
      return { ...item, start, end, x, width: Math.max(xOf(end, scale) - x - 1, 3) };
    }).sort((a, b) => a.start - b.start);
  const busyUntil: number[] = [];
  // The list under the drawing reaches all of these by keyboard; hundreds of bars would only be in the way.
  const link = (selector: string, address: Address, title: string, ...shapes: Child[]) =>
    html(selector, { href: hrefOf(address), tabindex: -1 }, html("title", {}, title), ...shapes);
  const bars = place(claims).map(({ task_id, outcome, start, end, x, width }) => {
    const free = busyUntil.findIndex((until) => until <= start);
    const row = free >= 0 ? free : Math.min(busyUntil.length, MOST_ROWS - 1);
    busyUntil[row] = Math.max(end, busyUntil[row] ?? 0);
    const y = MARGIN + row * ROW;
    return link(
      `a.bar.${outcome}`,
      { task: task_id },
      `${task_id}: ${outcome}, ${words.span(end - start)}`,
      html("rect", { x, y, width, height: BAR, rx: 3 }),
      outcome === "expired" && html("rect.mark", { x: x + width - 3, y: y - 2, width: 3, height: BAR + 4 }),
      html("text", { x: x + 6, y: y + 14 }, endOfName(task_id, Math.floor((width - 12) / CHAR_WIDTH))),
    );
  });
  const y = MARGIN + Math.max(busyUntil.length, 1) * ROW;
  const height = y + RUN_LINE + MARGIN;
  const lines = place(runs).map(({ id, outcome, x, width }) =>
    link(
      `a.run.${outcome}`,
      { run: id },
      `run ${id}: ${outcome}`,
      html("rect", { x, y, width, height: RUN_LINE, rx: 2 }),
    )
  );
  const rules = grid.map((x) => html("path.grid", { d: `M${x - 0.5} 0v${height}` }));
  return html("svg", { width: scale.width, height }, rules, lines, bars);
}

/** SVG text does not clip itself. */
function endOfName(name: string, room: number): string {
  const chars = [...name];
  if (chars.length <= room) return name;
  const lastPart = name.slice(name.lastIndexOf("/") + 1);
  if (lastPart !== name && lastPart !== "") return endOfName(lastPart, room);
  return room < 5 ? "" : `…${chars.slice(1 - room).join("")}`;
}
