// The inputs that operations share, with their limits.
import * as v from "valibot";
import { BusError } from "../base/errors.ts";
import { nameProblem, normalName } from "../base/names.ts";
import { quoted } from "../base/words.ts";

export const MAX_TEXT_BYTES = 8 * 1024 * 1024;
export const MAX_MESSAGE_BYTES = 64 * 1024;
export const MAX_DEPENDENCIES = 1000;
export const MAX_SECONDS = 30 * 86400;

export const agentName = v.pipe(
  v.string("must be an agent's name"),
  v.transform(normalName),
  v.check((name) => !nameProblem(name), ({ input }) => `${quoted(input)} is refused: ${nameProblem(input)}`),
);

export const taskId = v.pipe(
  v.string("must be a task id"),
  v.check(
    (id) => /^[\p{L}\p{Nd}][\p{L}\p{M}\p{Nd}._:/@+=-]{0,127}$/u.test(id),
    ({ input }) =>
      `${quoted(input)} is refused: an id is up to 128 letters, digits and ._:/@+=- ` +
      "and starts with a letter or digit",
  ),
);

export const taskIds = v.pipe(
  v.array(taskId, "must be a list of task ids"),
  v.maxLength(MAX_DEPENDENCIES, `names more than ${MAX_DEPENDENCIES} tasks; put a task in between`),
);

/** Text that both engines store and return exactly. */
export function text(maxBytes: number) {
  return v.pipe(
    v.string("must be text"),
    v.check((value) => Buffer.byteLength(value) <= maxBytes, tooLarge(maxBytes)),
    v.check(
      (value) => !value.includes("\0"),
      "contains NUL, so it is binary or UTF-16 without a byte-order mark; send UTF-8 text",
    ),
    v.check(
      (value) => value.isWellFormed(),
      "contains half of a surrogate pair; it was cut inside a character",
    ),
  );
}

export function filledText(maxBytes: number) {
  return v.pipe(text(maxBytes), v.check((value) => /\S/.test(value), "is empty; give some text"));
}

export function tooLarge(maxBytes: number): string {
  const size = maxBytes >= 2 ** 20 ? `${maxBytes / 2 ** 20} MiB` : `${maxBytes / 1024} KiB`;
  return `is over the limit of ${size}; shorten it, or put it in a file and send the path`;
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER) {
  const rule = `must be a whole number from ${least}${
    most < Number.MAX_SAFE_INTEGER ? ` to ${most}` : " up"
  }`;
  return v.pipe(v.number(rule), v.integer(rule), v.minValue(least, rule), v.maxValue(most, rule));
}

export function parseCapabilities(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new BusError("invalid", 'capabilities is not JSON. Give an object such as {"languages": ["go"]}.');
  }
}

function secondsFrom(least: number, rule: string) {
  return v.pipe(v.number(rule), v.minValue(least, rule), v.maxValue(MAX_SECONDS, rule));
}

export const label = filledText(1024);
export const message = filledText(MAX_MESSAGE_BYTES);
export const flag = v.optional(v.boolean("must be true or false"), false);
export const positive = wholeNumber(1);
export const sequence = wholeNumber(0);
export const leaseSeconds = secondsFrom(0.001, "must be a time in seconds, above 0 and at most 30 days");
export const waitSeconds = secondsFrom(0, "must be a time in seconds, from 0 to 30 days");

const DOLLARS = "must be an amount in dollars, from 0 to 1000000000";
export const dollars = v.pipe(v.number(DOLLARS), v.minValue(0, DOLLARS), v.maxValue(1e9, DOLLARS));
export const tokenCount = wholeNumber(0, 1e12);
