// Reads what a run cost from its client's JSON output.
import type { Reading, Usage } from "../../clients/client.ts";
import { CLIENTS } from "../../clients/list.ts";

export type { Usage };

const MAX_LINE_BYTES = 4 * 1024 * 1024;
const FORMATS = CLIENTS.flatMap(({ output }) => output ?? []);
const MARKER = new RegExp(FORMATS.map(({ marker }) => marker.source).join("|"));
const ONE_LINE = /^[{[].*[}\]]/gm;
/** The first or last line of a pretty-printed document. */
const DOCUMENT_EDGE = /^[{}[\]]$/gm;
const NEWLINE = 10;

export class UsageMeter {
  readonly #readers = FORMATS.map((format) => format.createReader());
  readonly #usage: Usage = {};
  /** An unfinished line. */
  readonly #pending = Buffer.allocUnsafe(MAX_LINE_BYTES);
  #length = 0;
  /** An unfinished pretty-printed document. */
  #document: string | undefined;

  add(chunk: Buffer): void {
    if (this.#length + chunk.length > MAX_LINE_BYTES) this.#length = 0;
    this.#length += chunk.copy(this.#pending, this.#length);
    if (!chunk.includes(NEWLINE)) return;
    const end = this.#length - chunk.length + chunk.lastIndexOf(NEWLINE) + 1;
    this.#read(this.#pending.toString("utf8", 0, end));
    this.#pending.copyWithin(0, end, this.#length);
    this.#length -= end;
  }

  finish(): Usage {
    this.#read(`${this.#pending.toString("utf8", 0, this.#length)}\n`);
    const { cost_usd, tokens } = this.#usage;
    return { cost_usd: cost_usd && Math.min(cost_usd, 1e9), tokens: tokens && Math.round(tokens) };
  }

  /** Lines are read as they come, so that a flood never piles up in memory. */
  #read(lines: string): void {
    if (MARKER.test(lines)) lines.match(ONE_LINE)?.forEach((json) => this.#countAll(json));
    let from = 0;
    for (const { 0: line, index } of lines.matchAll(DOCUMENT_EDGE)) {
      if (/[{[]/.test(line)) [this.#document, from] = ["", index];
      else if (this.#document !== undefined) {
        this.#countAll(this.#document + lines.slice(from, index + line.length));
        this.#document = undefined;
      }
    }
    if (this.#document === undefined) return;
    this.#document = this.#document.length > MAX_LINE_BYTES ? undefined : this.#document + lines.slice(from);
  }

  #countAll(json: string): void {
    if (MARKER.test(json)) parsed(json).forEach((event) => this.#count(event));
  }

  /** The first client that recognises an event reads it, whichever program printed it. */
  #count(event: unknown): void {
    for (const read of this.#readers) {
      const reading = read(event);
      if (reading) return this.#apply(reading);
    }
  }

  #apply({ total, step = {} }: Reading): void {
    const usage = Object.assign(this.#usage, total);
    for (const key of ["cost_usd", "tokens"] as const) {
      if (step[key] !== undefined) usage[key] = (usage[key] ?? 0) + step[key];
    }
  }
}

function parsed(json: string): unknown[] {
  try {
    return [JSON.parse(json)].flat();
  } catch {
    return [];
  }
}
