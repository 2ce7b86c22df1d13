// Turns one output stream into entries as it arrives, in bounded memory.
import { jsonIn } from "../../project/json.ts";
import { claudeOutput } from "./claude.ts";
import { clipStrings, MAX_MESSAGE_BYTES } from "./clip.ts";
import { codexOutput } from "./codex.ts";
import { SessionTotals } from "./common.ts";
import type { Entry } from "./entries.ts";
import type { Reader, ReaderContext } from "./format.ts";
import { geminiOutput } from "./gemini.ts";
import { opencodeOutput } from "./opencode.ts";

const FORMATS = [claudeOutput, codexOutput, geminiOutput, opencodeOutput];
const MARKER = new RegExp(FORMATS.map(({ marker }) => marker.source).join("|"));
/** A longer line or document is plain text. */
const MAX_EVENT_BYTES = 4 * 1024 * 1024;
/** A line that may be an event, or the first or last line of a pretty-printed one. */
const BRACKETED_LINE = /(?<![^\n])[{}[\]][^\n]*\n/g;
const PIECE_BYTES = 32 * 1024;
const NEWLINE = 10;

/** What a client's log says in these lines of standard error. */
export function readLog(lines: string): Entry | undefined {
  return FORMATS.map((format) => format.readLog?.(lines)).find(Boolean);
}

export class OutputReader {
  readonly #readers: (Reader & { marker: RegExp })[];
  readonly #emit: (entry: Entry) => void;
  /** An unfinished line. */
  readonly #pending = Buffer.allocUnsafe(MAX_EVENT_BYTES);
  readonly #decoder = new TextDecoder();
  #length = 0;
  #lineIsTooLong = false;
  /** An unfinished pretty-printed document. */
  #document: string | undefined;
  /** Whether the last plain line was a Markdown fence. An event there is one that an agent quotes. */
  #quoting = false;

  constructor(
    emit: (entry: Entry) => void,
    context: ReaderContext = { totals: new SessionTotals() },
  ) {
    this.#readers = FORMATS.map(({ marker, createReader }) => ({ marker, ...createReader(context) }));
    this.#emit = emit;
  }

  add(chunk: Buffer): void {
    const firstEnd = chunk.indexOf(NEWLINE) + 1;
    if (firstEnd === 0) return this.#continueLine(chunk);
    const lastEnd = chunk.lastIndexOf(NEWLINE) + 1;
    this.#continueLine(chunk.subarray(0, firstEnd));
    if (!this.#lineIsTooLong) this.#readLine(this.#pending.subarray(0, this.#length));
    [this.#length, this.#lineIsTooLong] = [0, false];
    this.#read(chunk.toString("utf8", firstEnd, lastEnd));
    this.#continueLine(chunk.subarray(lastEnd));
  }

  /** Reads what is left when the stream ends. */
  finish(): void {
    if (this.#length > 0) this.add(Buffer.from("\n"));
    this.#abandonDocument();
    for (const reader of this.#readers) {
      const usage = reader.unreported?.();
      if (usage) this.#emit({ kind: "usage", usage });
    }
  }

  #continueLine(bytes: Buffer): void {
    if (!this.#lineIsTooLong && this.#length + bytes.length <= MAX_EVENT_BYTES) {
      this.#length += bytes.copy(this.#pending, this.#length);
      return;
    }
    this.#lineIsTooLong = true;
    this.#plainInPieces(this.#pending.subarray(0, this.#length));
    this.#length = 0;
    this.#plainInPieces(bytes);
  }

  #readLine(line: Buffer): void {
    if (line.length <= MAX_MESSAGE_BYTES) this.#read(line.toString());
    else if (/^\s*[{["]/.test(line.toString("utf8", 0, 100))) {
      this.#read(clipStrings(line, MAX_MESSAGE_BYTES));
    } else this.#plainInPieces(line);
  }

  #plainInPieces(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
      this.#plain(this.#decoder.decode(bytes.subarray(at, at + PIECE_BYTES), { stream: true }));
    }
  }

  #read(lines: string): void {
    let from = 0;
    for (const { 0: line, index } of lines.matchAll(BRACKETED_LINE)) {
      const bare = line.trimEnd();
      if (bare.length > 1 && !MARKER.test(bare)) continue;
      this.#between(lines.slice(from, index));
      from = index + line.length;
      if (this.#document !== undefined && (bare === "}" || bare === "]")) {
        const json = this.#document + line;
        this.#document = undefined;
        this.#readEvents(json);
        continue;
      }
      this.#abandonDocument();
      if (bare === "{" || bare === "[") this.#document = line;
      else this.#readEvents(line);
    }
    this.#between(lines.slice(from));
  }

  #between(lines: string): void {
    if (lines === "") return;
    if (this.#document === undefined) return this.#plain(lines);
    this.#document += lines;
    if (this.#document.length > MAX_EVENT_BYTES) this.#abandonDocument();
  }

  #abandonDocument(): void {
    if (this.#document !== undefined) this.#plain(this.#document);
    this.#document = undefined;
  }

  #plain(text: string): void {
    this.#quoting = /```\w*\s*$/.test(text.slice(-20));
    this.#emit({ kind: "plain", text });
  }

  #readEvents(json: string): void {
    const value = this.#quoting ? undefined : jsonIn(json);
    const entries = Array.isArray(value) ? this.#entriesOfList(value, json) : this.#entriesOf(value, json);
    for (const entry of entries ?? [{ kind: "plain", text: json }]) this.#emit(entry);
  }

  /** A list of events is printed all at once, so that session did not stream. */
  #entriesOfList(events: unknown[], json: string): Entry[] | undefined {
    const entries = MARKER.test(json) ? events.flatMap((event) => this.#entriesOf(event) ?? []) : [];
    return entries.length > 0 ? entries.filter(({ kind }) => kind !== "start") : undefined;
  }

  /** The first client that recognises an event reads it, whichever program printed it. */
  #entriesOf(event: unknown, json?: string): Entry[] | undefined {
    for (const { marker, read } of this.#readers) {
      const entries = event && (json === undefined || marker.test(json)) ? read(event) : undefined;
      if (entries) return entries;
    }
  }
}
