// The timeline's axis.
import { DAY, HOUR, MINUTE, SECOND } from "../../../base/time.ts";
import { dateOf, timeOfDay } from "../times.ts";

const STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((n) => [n * SECOND, n * MINUTE]),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
].sort((a, b) => a - b);
const ROOM_FOR_LABEL = 100;

export interface Scale {
  from: number;
  to: number;
  width: number;
}

export function xOf(time: number, { from, to, width }: Scale): number {
  return Math.round(Math.min(Math.max((time - from) / (to - from), 0), 1) * width);
}

/** At round times of day. A label says as much as it takes to differ from the others. */
export function ticksOf({ from, to, width }: Scale): { time: number; label: string }[] {
  const least = (to - from) / Math.max(width / ROOM_FOR_LABEL, 2);
  const step = STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
  const zone = new Date(to).getTimezoneOffset() * MINUTE;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time <= to; time += step) {
    const hour = timeOfDay(time, step < MINUTE);
    ticks.push({
      time,
      label: step >= DAY ? dateOf(time) : to - from >= DAY ? `${dateOf(time)} ${hour}` : hour,
    });
  }
  return ticks;
}
