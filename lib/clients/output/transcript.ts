// A run's log as the entries that a person would read.
import type { Entry } from "./entries.ts";
import { OutputReader } from "./output-reader.ts";

export type TranscriptEntry = Exclude<Entry, { kind: "start" | "usage" }>;

/**
 * Reads a log that may still be growing. Each call returns the entries that its bytes complete. The pieces of a
 * text are joined, and a final message that repeats the last text is left out.
 */
export class Transcript {
  readonly #reader = new OutputReader((entry) => this.#take(entry));
  readonly #entries: TranscriptEntry[] = [];
  #lastText = "";

  add(chunk: Buffer): TranscriptEntry[] {
    this.#reader.add(chunk);
    return this.#entries.splice(0);
  }

  finish(): TranscriptEntry[] {
    this.#reader.finish();
    return this.#entries.splice(0);
  }

  #take(entry: Entry): void {
    if (entry.kind === "start" || entry.kind === "usage") return;
    const last = this.#entries.at(-1);
    if (entry.kind === "text") this.#lastText = entry.text;
    if (entry.kind === "text" && entry.piece && last?.kind === "text" && last.piece) last.text += entry.text;
    else if (entry.kind === "end" && entry.message === this.#lastText) {
      this.#entries.push({ ...entry, message: undefined });
    } else this.#entries.push(entry);
  }
}
