// The timeline. Each agent has a lane, with a bar for each task it claimed, above a thin line for each run.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { BUS_NAME } from "../../../base/names.ts";
import { MINUTE, SECOND } from "../../../base/time.ts";
import { plural } from "../../../base/words.ts";
import * as words from "../../../status/wording/display.ts";
import type { Answers } from "../../reads/reads.ts";
import { hrefOf } from "../address.ts";
import { usePage } from "../connection.ts";
import { useRead, whenRead } from "../requests.tsx";
import { clock, duration, endOf, type Interval, RANGES, type Scale, ticksOf, xOf } from "../times.ts";
import { Badge, Section, Select } from "../widgets/elements.tsx";

const SHORTEST_RANGE = 5 * SECOND;
const MOST_ROWS = 4;
const LEGEND = ["claimed", "done", "failed", "expired", "cancelled", "run"];
// Sizes in pixels.
const [BAR_HEIGHT, ROW_HEIGHT, RUN_HEIGHT, MARGIN] = [20, 23, 4, 5];
const [NAME_WIDTH, CHAR_WIDTH] = [150, 7.3];
/** Below this width an agent's name goes above its lane. */
const NARROW = 600;

type Work = Answers["timeline"];

export function Timeline() {
  const [since, setSince] = useState("");
  const [width, setWidth] = useState(NARROW);
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    new ResizeObserver(() => setWidth(frame.current!.clientWidth)).observe(frame.current!);
  }, []);
  const { overview, now } = usePage();
  const isNarrow = width < NARROW;
  const chart = whenRead(useRead("timeline", { since }, overview.seq), (work) => {
    if (work.claims.length + work.runs.length === 0) {
      return (
        <p class="dim">{work.earlier ? "Nothing ran in this time." : "Claims and runs will appear here."}</p>
      );
    }
    const range = since ? { from: now - Number(since) * SECOND, to: now } : rangeToFit(work, now);
    return <Chart work={work} scale={{ ...range, width: isNarrow ? width : width - NAME_WIDTH }} />;
  });
  const ranges = [["", "Fit"], ...RANGES];
  const menu = <Select label="Time shown" value={since} options={ranges} onChoose={setSince} />;
  return (
    <Section id="timeline" title="Timeline" control={menu}>
      <div class={isNarrow ? "narrow" : ""} ref={frame}>{chart}</div>
    </Section>
  );
}

/** The range from just before the first piece of work to the end of the last. */
function rangeToFit({ claims, runs }: Work, now: number) {
  const times = [...claims, ...runs].flatMap((item) => [Date.parse(item.started_at), endOf(item, now)]);
  const to = Math.max(...times);
  return { from: to - Math.max((to - Math.min(...times)) * 1.02, SHORTEST_RANGE), to };
}

function Chart({ work, scale }: { work: Work; scale: Scale }) {
  const { now } = usePage();
  const [isListed, setListed] = useState(false);
  const agents = [...new Set([...work.claims, ...work.runs].map(({ agent }) => agent))].sort();
  const ticks = ticksOf(scale).map(({ time, label }) => ({ x: xOf(time, scale), label }));
  const labels = ticks.filter(({ x }) => x > 36 && x < scale.width - 36)
    .map(({ x, label }) => <text class="tick" x={x} y={14} key={label}>{label}</text>);
  const grid = ticks.map(({ x }) => x);
  // The bus returns a limited number of events, which may not reach back to the start of the range.
  const isCut = Date.parse(work.since) > scale.from + MINUTE;
  return (
    <>
      {agents.map((agent) => <Lane work={work} agent={agent} scale={scale} grid={grid} key={agent} />)}
      <div class="lane axis">
        <span />
        <svg width={scale.width} height={18}>{labels}</svg>
      </div>
      <p class="legend">
        {LEGEND.map((word) => <span class={`dot ${word}`} key={word}>{word}</span>)}
        {work.earlier &&
          `${isCut ? `Work from before ${clock(work.since, now)}` : "Earlier work"} is not drawn.`}
      </p>
      <details onToggle={(event) => setListed(event.currentTarget.open)}>
        <summary>List {plural(work.claims.length, "claim")} and {plural(work.runs.length, "run")}</summary>
        {isListed && <WorkList work={work} />}
      </details>
    </>
  );
}

/** One agent's lane. Claims that overlap go in separate rows. The Tab key skips its links: `WorkList` has them. */
function Lane({ work, agent, scale, grid }: { work: Work; agent: string; scale: Scale; grid: number[] }) {
  const { now } = usePage();
  const place = <Item extends Interval & { agent: string }>(items: Item[]) =>
    items.filter((item) => item.agent === agent && endOf(item, now) >= scale.from).map((item) => {
      const [start, end] = [Date.parse(item.started_at), endOf(item, now)];
      const x = Math.min(xOf(start, scale), scale.width - 4);
      return { ...item, start, end, x, width: Math.max(xOf(end, scale) - x - 1, 3) };
    }).sort((a, b) => a.start - b.start);
  const rowEnds: number[] = [];
  const bars = place(work.claims).map(({ task_id, outcome, start, end, x, width }, index) => {
    const free = rowEnds.findIndex((rowEnd) => rowEnd <= start);
    const row = free >= 0 ? free : Math.min(rowEnds.length, MOST_ROWS - 1);
    rowEnds[row] = Math.max(end, rowEnds[row] ?? 0);
    const y = MARGIN + row * ROW_HEIGHT;
    return (
      <a class={`bar ${outcome}`} href={hrefOf({ task: task_id })} tabindex={-1} key={index}>
        <title>{task_id}: {outcome}, {words.span(end - start)}</title>
        <rect x={x} y={y} width={width} height={BAR_HEIGHT} rx={3} />
        {outcome === "expired" && (
          <rect class="mark" x={x + width - 3} y={y - 2} width={3} height={BAR_HEIGHT + 4} />
        )}
        <text x={x + 6} y={y + 14}>{shorten(task_id, Math.floor((width - 12) / CHAR_WIDTH))}</text>
      </a>
    );
  });
  const y = MARGIN + Math.max(rowEnds.length, 1) * ROW_HEIGHT;
  const height = y + RUN_HEIGHT + MARGIN;
  const lines = place(work.runs).map(({ id, outcome, x, width }) => (
    <a class={`run ${outcome}`} href={hrefOf({ run: id })} tabindex={-1} key={id}>
      <title>run {id}: {outcome}</title>
      <rect x={x} y={y} width={width} height={RUN_HEIGHT} rx={2} />
    </a>
  ));
  const gridLines = <path class="grid" d={grid.map((x) => `M${x - 0.5} 0v${height}`).join("")} />;
  return (
    <div class="lane">
      <span>{agent === BUS_NAME ? "tests and merges" : agent}</span>
      <svg width={scale.width} height={height}>{gridLines}{lines}{bars}</svg>
    </div>
  );
}

/** The end of a name, in at most `room` characters. SVG cannot cut text with an ellipsis as CSS does. */
function shorten(name: string, room: number): string {
  const chars = [...name];
  if (chars.length <= room) return name;
  const lastPart = name.slice(name.lastIndexOf("/") + 1);
  if (lastPart !== name && lastPart !== "") return shorten(lastPart, room);
  return room < 5 ? "" : `…${chars.slice(1 - room).join("")}`;
}

/** The chart's claims and runs as a list, newest first. */
function WorkList({ work: { claims, runs } }: { work: Work }) {
  const { now } = usePage();
  const items = [
    ...claims.map((claim) => ({ ...claim, name: claim.task_id, href: hrefOf({ task: claim.task_id }) })),
    ...runs.map((run) => ({ ...run, name: `run ${run.id}`, href: hrefOf({ run: run.id }) })),
  ];
  const rows = items.sort((a, b) => b.started_at.localeCompare(a.started_at)).map((item) => (
    <li key={item.name + item.started_at}>
      <Badge word={item.outcome} />
      <span class="grows">
        <a class="id" href={item.href}>{item.name}</a>{" "}
        <span class="dim">{item.agent}, {duration(item, now)}</span>
      </span>
      <time class="dim">{clock(item.started_at, now)}</time>
    </li>
  ));
  return <ul class="rows scrolls">{rows}</ul>;
}
