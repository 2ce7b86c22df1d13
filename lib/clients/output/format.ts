// What reads one client's output.
import type { Environment } from "../../project/folders.ts";
import type { Price } from "../../project/roster-schema.ts";
import type { SessionTotals } from "./common.ts";
import type { Entry, Usage } from "./entries.ts";

/** The JSON that a client prints. It is recognised by its shape, since people wrap clients in scripts. */
export interface OutputFormat {
  /** Matches the text of every event that the reader wants, so that other output is never parsed. No flags. */
  marker: RegExp;
  /** Called once for each stream. */
  createReader(context: ReaderContext): Reader;
  /** Finds what the client tells only in its log, among lines of standard error. */
  readLog?(lines: string): Entry | undefined;
}

export interface ReaderContext {
  /** The client's, for its time zone and its files. */
  env?: Environment;
  totals: SessionTotals;
  /** The roster's price for tokens. Null if they are to have none. */
  price?: Price | null;
}

export interface Reader {
  /** Returns undefined for an event that is not this client's. */
  read(event: unknown): Entry[] | undefined;
  /** When the output has ended: what a session that was cut short had used and not reported. */
  unreported?(): Usage | undefined;
}
