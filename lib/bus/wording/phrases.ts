// Helpers for putting the bus's reasons into words.
import type { Reason, SpentCap } from "../causes.ts";

/** How a sentence says "until" and "at" a time. */
export interface Times {
  until(time: string): string;
  at(time: string): string;
}

/** Absolute times, since a reply may be read much later. */
export const EXACT_TIMES: Times = { until: (time) => `until ${time}`, at: (time) => `at ${time}` };

/** One function for each cause, from its facts to words. */
export type Phrases<Facts> = { [Cause in keyof Facts]: (facts: Facts[Cause], times: Times) => string };

/** Puts a reason into words, by the table's function for its cause. */
export function phrase<Facts>(
  phrases: Phrases<Facts>,
  { cause, facts }: Reason<Facts>,
  times: Times,
): string {
  return phrases[cause](facts, times);
}

export function describeCap({ cap_usd, until }: SpentCap, times: Times): string {
  return `its budget of $${cap_usd} is spent${until ? ` ${times.until(until)}` : ""}`;
}
