// What the readers of several clients are built from.
import * as v from "valibot";
import type { Entry, Failure, Usage } from "./entries.ts";

const SESSIONS_REMEMBERED = 1000;
/** The keys that say most about a tool call, in the clients' own tools. */
const TELLING_KEYS = ["command", "file_path", "filePath", "pattern", "path", "url", "query", "description"];
const OUTAGE = [
  /\b(ENOTFOUND|EAI_AGAIN|ECONN(REFUSED|RESET)|ETIMEDOUT|E(HOST|NET)UNREACH)\b/,
  /(unable to|cannot|can't|couldn't) (connect|reach)|connection (error|failed|refused|reset|lost|closed)/i,
  /fetch failed|error sending request|network error|request timed out|(socket|stream) (hang up|closed)/i,
  /internal (server )?error|bad gateway|gateway time|service (is currently )?unavailable/i,
];

export const dollars = v.pipe(v.number(), v.minValue(0), v.maxValue(1e9));
export const tokens = v.pipe(v.number(), v.minValue(0), v.maxValue(1e12));
/** A number of tokens that is 0 when missing. */
export const count = v.nullish(tokens, 0);

/** A part that may be missing, or change its shape in a later version, without voiding the whole event. */
export function maybe<Schema extends v.GenericSchema>(schema: Schema) {
  return v.fallback(v.optional(schema), undefined);
}

/** A reader of the events that match `schema`. */
export function reading<Schema extends v.GenericSchema>(
  schema: Schema,
  read: (event: v.InferOutput<Schema>) => Entry[],
) {
  return (event: unknown): Entry[] | undefined => {
    const parsed = v.safeParse(schema, event, { abortEarly: true });
    return parsed.success ? read(parsed.output) : undefined;
  };
}

export function describeInput(input: unknown): string {
  if (typeof input !== "object" || input === null) return "";
  const telling = TELLING_KEYS.map((key) => (input as Record<string, unknown>)[key]);
  return telling.find((value) => typeof value === "string") ?? JSON.stringify(input);
}

/** By the HTTP status of the vendor's answer, or else by the client's words. */
export function kindOfError(status: number | undefined, words: string): Failure["kind"] {
  if (status === 401 || status === 402) return "signed_out";
  if (status === 429 || status === 503 || status === 529) return "limited";
  const isOutage = status ? status === 408 || status >= 500 : OUTAGE.some((pattern) => pattern.test(words));
  return isOutage ? "unreachable" : "failed";
}

/** Turns a session's running totals, which survive a resume, into increments. */
export class SessionTotals {
  readonly #totals = new Map<string, Usage & { report?: string }>();
  readonly #resumed: Usage | undefined;

  /** `resumed` is what the session had used before this run, if the run resumes one. */
  constructor(resumed?: Usage) {
    this.#resumed = resumed;
  }

  /** The session's total as its client last reported it. */
  of(session: string): Usage {
    const { cost_usd, tokens } = this.#totals.get(session) ?? this.#resumed ?? {};
    return { cost_usd, tokens };
  }

  /** `report` is the report's own id, if it has one. */
  added(session: string | undefined, total: Usage, report?: string): Usage {
    if (session === undefined) return total;
    const earlier = this.#totals.get(session) ?? (this.#resumed && { ...this.#resumed, report: undefined });
    if (this.#totals.size >= SESSIONS_REMEMBERED) this.#totals.clear();
    this.#totals.set(session, { ...total, report });
    const size = ({ cost_usd, tokens }: Usage) => cost_usd || tokens || 0;
    // A total that has not grown was counted afresh, unless a further report of the session repeats it.
    const goesOn = earlier &&
      (size(total) > size(earlier) || (size(total) === size(earlier) && report !== earlier.report));
    if (!goesOn) return total;
    const added = (key: "cost_usd" | "tokens") => total[key] && Math.max(total[key] - (earlier[key] ?? 0), 0);
    return { ...total, cost_usd: added("cost_usd"), tokens: added("tokens") };
  }
}
