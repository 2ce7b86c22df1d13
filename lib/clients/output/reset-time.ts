// When a limit ends, read from a client's own error message.
import { DAY, HOUR, MINUTE, SECOND } from "../../base/time.ts";

const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const UNITS: Record<string, number> = { d: DAY, h: HOUR, m: MINUTE, s: SECOND };
/** A time this far in the past is a reset that is late, and not one that is due tomorrow. */
const LATE_RESET = 10 * MINUTE;

const CUE = String.raw`\b(?:resets?|try again|retry)`;
const SPAN_PART = /([\d.]+) ?(ms|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])/gi;
/** `try again in 2 days 3 hours`, `reset after 1h2m3s` */
const SPAN = new RegExp(`${CUE} (?:in|after) ((?:${SPAN_PART.source}[, ]*(?:and )?)+)`, "i");
/** `resets 10pm (Europe/Berlin)`, `resets Jan 12, 10:59am`, `try again at Jan 2nd, 2027 10:19 PM` */
const CLOCK = new RegExp(
  String.raw`${CUE} (?:at |on )?` +
    String.raw`(?:(?<month>${
      MONTHS.join("|")
    })\w* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?<year>\d{4}),? )?(?:at )?)?` +
    String.raw`(?<hour>\d\d?)(?::(?<minute>\d\d))?\s?(?<half>[ap]m)(?: \((?<zone>[\w/+-]+)\))?`,
  "i",
);

/** When a limit ends, in ms since 1970. The zone is the message's, else `clientZone`, else this machine's. */
export function resetTimeIn(words: string, clientZone?: string, now = Date.now()): number | undefined {
  const span = SPAN.exec(words)?.[1];
  if (span) return Math.round(now + lengthOf(span)) || undefined;
  const clock = CLOCK.exec(words)?.groups;
  if (!clock) return undefined;
  try {
    const time = nextTime(clock, clock.zone ?? clientZone, now);
    // The message leaves out the seconds, so the reset may come as late as the end of that minute.
    return time !== undefined && time <= now ? time + MINUTE : time;
  } catch {
    // A zone that this runtime does not know.
    return undefined;
  }
}

function lengthOf(span: string): number {
  return [...span.toLowerCase().matchAll(SPAN_PART)]
    .reduce((ms, [, amount, unit]) => ms + Number(amount) * (unit === "ms" ? 1 : UNITS[unit![0]!]!), 0);
}

function nextTime(clock: Record<string, string | undefined>, zone: string | undefined, now: number) {
  const today = new Date(wallClock(now, zone));
  const [year, month, day] = [today.getUTCFullYear(), today.getUTCMonth(), today.getUTCDate()];
  const named = MONTHS.indexOf(clock.month?.toLowerCase() ?? "");
  const dates = named < 0
    ? [-1, 0, 1].map((days) => Date.UTC(year, month, day + days))
    : (clock.year ? [Number(clock.year)] : [year, year + 1]).map((year) =>
      Date.UTC(year, named, Number(clock.day))
    );
  const hour = Number(clock.hour) % 12 + (clock.half!.toLowerCase() === "pm" ? 12 : 0);
  return dates.map((date) => instantOf(date + hour * HOUR + Number(clock.minute ?? 0) * MINUTE, zone))
    .find((time) => time > now - LATE_RESET);
}

/** What the zone's clocks show at `time`, as if that were UTC. */
function wallClock(time: number, timeZone: string | undefined): number {
  // Swedish dates are written as in ISO 8601.
  return Date.parse(`${new Date(time).toLocaleString("sv", { timeZone }).replace(" ", "T")}Z`);
}

function instantOf(wall: number, zone: string | undefined): number {
  // The second step corrects the first where the clocks change in between.
  const guess = wall - (wallClock(wall, zone) - wall);
  return wall - (wallClock(guess, zone) - guess);
}
