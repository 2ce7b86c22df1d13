// Formats times in the browser's time zone, and places them on the timeline's axis.
import { DAY, HOUR, MINUTE, SECOND } from "../../base/time.ts";
import * as words from "../../status/wording/display.ts";

/** The choices in a menu of time ranges: seconds, and a label. */
export const RANGES = [
  ["900", "Last 15 minutes"],
  ["3600", "Last hour"],
  ["43200", "Last 12 hours"],
  ["86400", "Last 24 hours"],
  ["604800", "Last 7 days"],
  ["2592000", "Last 30 days"],
];

const dateOf = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" }).format;

function timeOfDay(time: number, withSeconds = false): string {
  return new Date(time).toTimeString().slice(0, withSeconds ? 8 : 5);
}

/** A time of day, with its date unless that is today. */
export function clock(time: string, now: number): string {
  const at = Date.parse(time);
  return `${dateOf(at) === dateOf(now) ? "" : `${dateOf(at)}, `}${timeOfDay(at, true)}`;
}

export type Interval = { started_at: string; ended_at: string | null };

export function endOf({ ended_at }: Interval, now: number): number {
  return ended_at ? Date.parse(ended_at) : now;
}

export function duration(interval: Interval, now: number): string {
  return words.span(endOf(interval, now) - Date.parse(interval.started_at));
}

const TICK_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((n) => [n * SECOND, n * MINUTE]),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
].sort((a, b) => a - b);
const LABEL_WIDTH = 100;

/** Maps a range of time to a width in pixels. */
export interface Scale {
  from: number;
  to: number;
  width: number;
}

export function xOf(time: number, { from, to, width }: Scale): number {
  return Math.round(Math.min(Math.max((time - from) / (to - from), 0), 1) * width);
}

/** The marks on the axis, at round times. Labels gain seconds or a date where they would otherwise repeat. */
export function ticksOf({ from, to, width }: Scale): { time: number; label: string }[] {
  const least = (to - from) / Math.max(width / LABEL_WIDTH, 2);
  const step = TICK_STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
  const zone = new Date(to).getTimezoneOffset() * MINUTE;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time <= to; time += step) {
    const hour = timeOfDay(time, step < MINUTE);
    const label = step >= DAY ? dateOf(time) : to - from >= DAY ? `${dateOf(time)} ${hour}` : hour;
    ticks.push({ time, label });
  }
  return ticks;
}
