// One lane an agent: its claims as bars, over a thin line for each run.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { BUS_NAME } from "../../../base/names.ts";
import { SECOND } from "../../../base/time.ts";
import { plural } from "../../../base/words.ts";
import * as words from "../../../reply/display.ts";
import type { ReplyOf } from "../../../reply/replies.ts";
import type { Answers } from "../../reads/reads.ts";
import { type Address, hrefOf, taskLink } from "../address.ts";
import { usePage } from "../context.ts";
import { badge, type Child, html, note, section, select } from "../dom.ts";
import { useRead, whenRead } from "../requests.ts";
import { clock, lengthOf, SPANS } from "../times.ts";
import { type Scale, ticksOf, xOf } from "./time-scale.ts";

const [BAR, ROW, RUN_LINE, MARGIN] = [20, 23, 4, 5];
const MOST_ROWS = 4;
const SHORTEST_RANGE = 5 * SECOND;
const CHAR_WIDTH = 7.3;
const NAME_WIDTH = 150;
/** On a narrower page an agent's name goes above its lane. */
const NARROW = 600;

type Work = Pick<ReplyOf<"timeline">, "claims" | "runs">;
type Interval = { agent: string; started_at: string; ended_at: string | null };

export function Timeline(): Child {
  const { overview, now } = usePage();
  const [since, setSince] = useState("");
  const [isListed, setListed] = useState(false);
  const [frame, width] = useWidth();
  const reading = useRead("timeline", { since }, overview.seq);
  const view = (found: Answers["timeline"]) => {
    const work: Work = found ?? overview.activity!;
    const scale = scaleFor(work, Number(since) * SECOND, now, width < NARROW ? width : width - NAME_WIDTH);
    const notice = !found
      ? "The hub is too old to give more than its latest work."
      : found.earlier && Date.parse(found.since) > (since ? scale.from : 0) &&
        `Work from before ${clock(found.since, now)} is not drawn.`;
    if (work.claims.length + work.runs.length === 0) return note("Claims and runs will appear here.");
    const legend = ["claimed", "done", "failed", "expired", "cancelled", "run"];
    return [
      lanes(work, scale, now),
      html("p.legend", {}, legend.map((word) => html(`span.light.${word}`, {}, word)), notice),
      html(
        "details",
        { onToggle: (event: Event) => setListed((event.target as HTMLDetailsElement).open) },
        html(
          "summary",
          {},
          `List ${plural(work.claims.length, "claim")} and ${plural(work.runs.length, "run")}`,
        ),
        isListed && workList(work, now),
      ),
    ];
  };
  return section(
    "timeline",
    "Timeline",
    select("Time shown", since, [["", "Fit"], ...SPANS], setSince),
    html(width < NARROW ? "div.narrow" : "div", { ref: frame }, whenRead(reading, view)),
  );
}

function useWidth() {
  const [frame, [width, setWidth]] = [useRef<HTMLElement>(null), useState(NARROW)];
  useLayoutEffect(
    () => new ResizeObserver(() => setWidth(frame.current!.clientWidth)).observe(frame.current!),
    [],
  );
  return [frame, width] as const;
}

/** Without a range it fits all the work, and leaves out the quiet hours since. */
function scaleFor({ claims, runs }: Work, range: number, now: number, width: number): Scale {
  if (range > 0) return { from: now - range, to: now, width };
  const times = [...claims, ...runs].flatMap((item) => [Date.parse(item.started_at), endOf(item, now)]);
  const to = Math.max(...times);
  return { from: to - Math.max((to - Math.min(...times)) * 1.02, SHORTEST_RANGE), to, width };
}

function endOf({ ended_at }: Interval, now: number): number {
  return ended_at ? Date.parse(ended_at) : now;
}

function lanes(work: Work, scale: Scale, now: number): Child {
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

function workList({ claims, runs }: Work, now: number): Child {
  const items = [
    ...claims.map((claim) => ({
      ...claim,
      link: taskLink(claim.task_id),
      key: claim.task_id + claim.started_at,
    })),
    ...runs.map((run) => ({
      ...run,
      link: html("a.id", { href: hrefOf({ run: run.id }) }, `run ${run.id}`),
      key: run.id,
    })),
  ];
  const rows = items.sort((a, b) => b.started_at.localeCompare(a.started_at)).map((item) =>
    html(
      "li",
      { key: item.key },
      badge(item.outcome),
      html("span.grows", {}, item.link, " ", html("span.dim", {}, `${item.agent}, ${lengthOf(item, now)}`)),
      html("time.dim", {}, clock(item.started_at, now)),
    )
  );
  return html("ul.rows.scrolls", {}, rows);
}
