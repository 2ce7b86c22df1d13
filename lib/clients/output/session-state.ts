// What a command's output has said so far. A script may run several sessions, whose usage adds up.
import { clipMiddle, MAX_MESSAGE_BYTES, oneLine } from "./clip.ts";
import { SessionTotals } from "./common.ts";
import type { Entry, Failure, Stream, Usage } from "./entries.ts";
import type { ReaderContext } from "./format.ts";
import { OutputReader, readLog } from "./output-reader.ts";

const MAX_NAMES = 100;
const ACTIVITY_LENGTH = 100;
const WORDS_LENGTH = 400;

export interface SessionOptions extends Omit<ReaderContext, "totals"> {
  /** The command is known to stream before it has printed anything. */
  streams?: boolean;
  /** The `session.usage` of the earlier run that this one resumes. It is not counted again. */
  resumedUsage?: Usage;
}

export class SessionState {
  /**
   * - `streaming`: a client is at work, and prints each step.
   * - `refused`: it waits for a vendor that has turned it away.
   * - `pending`: it has given its final message, but waits for a job in the background.
   * - `ended`: it has given its final message, and nothing has followed.
   * - `other`: anything else, in which silence means nothing.
   */
  phase: "streaming" | "refused" | "pending" | "ended" | "other";
  /** Whether any session has streamed. */
  streamed: boolean;
  /** Whether the client reports dollars only when a session ends. */
  costIsLate = false;
  /** Whether a session has begun and not ended. */
  isOpen = false;
  /** What the latest session ended with, or is trying to get past. */
  failure: (Failure & { isFinal: boolean; stream: Stream }) | undefined;
  lastErrorLine: string | undefined;
  /** Whether standard output had anything besides events. */
  printedText = false;
  readonly denied = new Set<string>();
  readonly #openTools = new Set<string>();
  readonly #usage: Usage = {};
  readonly #readers: Record<Stream, OutputReader>;
  readonly #totals: SessionTotals;
  #sessionId: string | undefined;
  #message: string | undefined;
  #activity: string | undefined;
  #printedEvent = false;

  constructor({ env, price, streams = false, resumedUsage }: SessionOptions = {}) {
    this.#totals = new SessionTotals(resumedUsage);
    [this.phase, this.streamed] = [streams ? "streaming" : "other", streams];
    this.#readers = {
      stdout: new OutputReader((entry) => this.#apply(entry), { env, price, totals: this.#totals }),
      stderr: new OutputReader((entry) => this.#applyError(entry), { env, totals: new SessionTotals() }),
    };
  }

  add(chunk: Buffer, stream: Stream): void {
    this.#readers[stream].add(chunk);
  }

  finish(): void {
    for (const reader of Object.values(this.#readers)) reader.finish();
  }

  get usage(): Usage {
    const { cost_usd, tokens } = this.#usage;
    return {
      ...this.#usage,
      cost_usd: cost_usd && Math.min(cost_usd, 1e9),
      tokens: tokens && Math.min(Math.round(tokens), 1e12),
    };
  }

  /** The latest session. `usage` is empty for a client that reports each run's own figures. */
  get session(): { id: string; usage: Usage } | undefined {
    return this.#sessionId ? { id: this.#sessionId, usage: this.#totals.of(this.#sessionId) } : undefined;
  }

  get activity(): string | undefined {
    return this.#activity && oneLine(this.#activity, ACTIVITY_LENGTH);
  }

  get toolIsOpen(): boolean {
    return this.#openTools.size > 0;
  }

  /** The agent's words since its last tool call, or what its client named as the final message. */
  get message(): string | undefined {
    return this.#message && clipMiddle(this.#message, MAX_MESSAGE_BYTES);
  }

  /** Whether standard output is in events. A script under a client's name may take its flags and print plain text. */
  get outputIsEvents(): boolean {
    return this.streamed && (this.#printedEvent || !this.printedText);
  }

  #apply(entry: Entry): void {
    if (entry.kind !== "plain") this.#printedEvent = true;
    switch (entry.kind) {
      case "start":
        this.#sessionId = entry.session;
        [this.streamed, this.#message] = [true, undefined];
        return this.#goOn(this.#activity);
      case "text":
        this.#message = (entry.piece ? this.#message ?? "" : "") + entry.text;
        if (this.#message.length > 2 * MAX_MESSAGE_BYTES) this.#message = this.message;
        return this.#goOn(this.#message);
      case "tool":
        if (this.#openTools.size < MAX_NAMES) this.#openTools.add(entry.id);
        this.#message = undefined;
        return this.#goOn(`${entry.name} ${entry.input}`);
      case "tool_result":
        this.#openTools.delete(entry.id);
        return;
      case "denied":
        if (this.denied.size < MAX_NAMES) this.denied.add(oneLine(entry.name, ACTIVITY_LENGTH) || "a tool");
        return;
      case "notice":
        return this.#notice(entry, "stdout");
      case "usage":
        this.costIsLate ||= !!entry.late;
        if (entry.usage.cost_is_estimate) this.#usage.cost_is_estimate = true;
        for (const key of ["cost_usd", "tokens"] as const) {
          if (entry.usage[key] !== undefined) this.#usage[key] = (this.#usage[key] ?? 0) + entry.usage[key];
        }
        return;
      case "end":
        return this.#end(entry, "stdout");
      case "plain":
        // An event that no reader knows is still the client's.
        if (!/^\s*[^\s{]/.test(entry.text)) return;
        this.printedText = true;
        // The client has left, and the script around it is doing something else.
        if (this.phase === "ended") this.phase = "other";
    }
  }

  /** Standard error carries whatever the agent's tools print, so only a client's reports of failure count there. */
  #applyError(entry: Entry): void {
    if (entry.kind === "end" && entry.failure) this.#end(entry, "stderr");
    if (entry.kind !== "plain") return;
    const logged = readLog(entry.text);
    if (logged?.kind === "notice") this.#notice(logged, "stderr");
    const line = entry.text.trimEnd().slice(-4096).split(/[\r\n]/).at(-1)!;
    this.lastErrorLine = oneLine(line, WORDS_LENGTH) || this.lastErrorLine;
  }

  #goOn(activity: string | undefined): void {
    [this.phase, this.isOpen, this.failure] = [this.streamed ? "streaming" : "other", true, undefined];
    this.#activity = activity;
  }

  #notice({ text, failure, waits }: Entry & { kind: "notice" }, stream: Stream): void {
    this.#activity = text;
    if (!failure || this.phase === "ended") return;
    this.#fail(failure, false, stream);
    if (waits) this.phase = "refused";
  }

  #end({ message, failure, pending }: Entry & { kind: "end" }, stream: Stream): void {
    [this.phase, this.isOpen, this.failure] = [pending ? "pending" : "ended", false, undefined];
    this.#message = message ?? this.#message;
    this.#openTools.clear();
    if (failure) this.#fail(failure, true, stream);
  }

  #fail(failure: Failure, isFinal: boolean, stream: Stream): void {
    this.failure = { ...failure, words: oneLine(failure.words, WORDS_LENGTH), isFinal, stream };
  }
}
