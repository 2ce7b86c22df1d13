// Times of day are in the browser's zone.
import * as words from "../../status/wording/display.ts";
import { type Child, html } from "./dom.ts";

export const SPANS = [
  ["900", "Last 15 minutes"],
  ["3600", "Last hour"],
  ["43200", "Last 12 hours"],
  ["86400", "Last 24 hours"],
  ["604800", "Last 7 days"],
  ["2592000", "Last 30 days"],
];

const DATE = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

export function dateOf(time: number): string {
  return DATE.format(time);
}

export function timeOfDay(time: number, withSeconds = false): string {
  return new Date(time).toTimeString().slice(0, withSeconds ? 8 : 5);
}

/** The date is left out for today. */
export function clock(time: string, now: number): string {
  const at = Date.parse(time);
  return `${dateOf(at) === dateOf(now) ? "" : `${dateOf(at)}, `}${timeOfDay(at, true)}`;
}

export function ago(time: string, now: number): Child {
  return html("time.dim", { datetime: time }, words.relative(time, now));
}

export function lengthOf(
  { started_at, ended_at }: { started_at: string; ended_at: string | null },
  now: number,
) {
  return words.span((ended_at ? Date.parse(ended_at) : now) - Date.parse(started_at));
}
