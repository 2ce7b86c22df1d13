// Follows a command's output while it runs, notices when it should be ended, and says how it ended.
import { HOUR, MINUTE, SECOND } from "../../base/time.ts";
import { clientOf, costReporter } from "../../clients/list.ts";
import { kindOfError } from "../../clients/output/common.ts";
import type { Stream } from "../../clients/output/entries.ts";
import { type SessionOptions, SessionState } from "../../clients/output/session-state.ts";
import { AwakeTimer } from "../process/awake-timer.ts";
import type { Command } from "../process/process-tree.ts";
import type { Ending } from "../process/execute.ts";
import type { Progress } from "./run-lock.ts";

// How long a client may print nothing: normally, while a tool runs, after its vendor refused it, and after its answer.
const IDLE_TIMEOUT = 30 * MINUTE;
const TOOL_TIMEOUT = 2 * HOUR;
/** Over a minute, so that the client can wait out a per-minute rate limit by itself. */
const REFUSAL_TIMEOUT = 75 * SECOND;
const LINGER_TIMEOUT = 8 * SECOND;

export class ClientWatch {
  readonly state: SessionState;
  /** Resolves when the client has stalled, or has not exited after its final message. */
  readonly overdue: Promise<Ending>;
  readonly #idleTimeoutMs: number;
  readonly #isClient: boolean;
  /** True in a step or a worker, where a clean exit counts as finished work. Other agents publish their results. */
  readonly #endMeansDone: boolean;
  readonly #timer: AwakeTimer;
  readonly #over = new AbortController();
  /** Whether the command line asks the client for JSON output, and none has come yet. */
  #owesOutput: boolean;
  /** What the timer was last set to. */
  #allowedMs = Infinity;
  #timedPhase: SessionState["phase"] | undefined;

  constructor({ argv, env }: Command, idleTimeoutMs = IDLE_TIMEOUT, options: SessionOptions = {}) {
    const client = clientOf(argv);
    this.state = new SessionState({ ...options, env, streams: client?.output?.streams.test(argv.join(" ")) });
    this.state.costIsLate = !!costReporter(argv)?.output?.costIsLate;
    [this.#idleTimeoutMs, this.#isClient] = [idleTimeoutMs, !!client];
    this.#endMeansDone = !!env.IAB_TASK_ID;
    this.#owesOutput = !!client?.output && argv.some((word) => /^([\w-]+[=-])?json$/.test(word));
    this.#timer = new AwakeTimer(Infinity, this.#over.signal);
    this.#setTimer();
    this.overdue = this.#timer.elapsed.then(() =>
      this.#timedPhase === "ended" || this.#timedPhase === "pending"
        ? { outcome: "ok", detail: "ended after its final message" }
        : { outcome: "stalled", detail: `printed nothing for ${this.#allowedMs / SECOND} s` }
    );
  }

  add(chunk: Buffer, stream: Stream): void {
    this.state.add(chunk, stream);
    if (stream === "stdout" && chunk.length > 0) this.#owesOutput = false;
    this.#setTimer();
  }

  progress(): Progress {
    const { usage, costIsLate, activity, phase } = this.state;
    const stalls_in_ms = phase === "streaming" ? this.#timer.remainingMs : undefined;
    const silent_ms = stalls_in_ms === undefined ? undefined : Math.max(this.#allowedMs - stalls_in_ms, 0);
    return { ...usage, cost_lags: costIsLate || undefined, activity, silent_ms, stalls_in_ms };
  }

  /** Stops watching, and reads the rest of the output. */
  close(): void {
    this.#over.abort();
    this.state.finish();
  }

  /** The process's own ending, corrected and completed by what it printed. */
  explain(ending: Ending): Ending {
    const { usage, failure, lastErrorLine } = this.state;
    const denied = this.state.denied.size > 0 ? [...this.state.denied] : undefined;
    const known = { ...ending, ...usage, denied };
    if (ending.outcome === "stopped") return known;
    // Ignore an earlier error after a clean exit, unless the client gave it as its final result: it has retried.
    const isOutdated = ending.outcome === "ok" && !this.#timer.hasElapsed &&
      (!failure?.isFinal || failure.stream === "stderr");
    if (!failure || isOutdated) {
      // Another program's error may be about any server, such as the one that its tests start.
      const isOutage = this.#isClient && ending.outcome === "failed" && !this.state.isOpen &&
        kindOfError(undefined, lastErrorLine ?? "") === "unreachable";
      if (isOutage) return { ...known, outcome: "unreachable", words: lastErrorLine };
      if (ending.outcome !== "ok") return { ...known, words: lastErrorLine };
      const cause = this.#endMeansDone && this.#whyCutOff();
      return cause ? { ...known, outcome: "failed", words: `it was cut off ${cause}` } : known;
    }
    const { kind, words, resets_at, sign_in } = failure;
    if (kind === "signed_out") return { ...known, outcome: kind, words, sign_in };
    if (kind !== "failed") return { ...known, outcome: kind, words, resets_at: wholeTime(resets_at) };
    return { ...known, outcome: ending.outcome === "ok" ? "failed" : ending.outcome, words };
  }

  #whyCutOff(): string | undefined {
    const { phase, streamed, isOpen } = this.state;
    if (phase === "pending") return "while a job ran in the background";
    const lacksResult = (streamed && isOpen) || this.#owesOutput;
    return lacksResult ? "before its client reported a result" : undefined;
  }

  #setTimer(): void {
    const { phase } = this.state;
    // Output after the final message does not restart the timer.
    if (this.#timer.hasElapsed || (phase === "ended" && this.#timedPhase === "ended")) return;
    [this.#timedPhase, this.#allowedMs] = [phase, this.#silenceAllowed()];
    this.#timer.restart(this.#allowedMs);
  }

  #silenceAllowed(): number {
    const { phase, streamed, toolIsOpen } = this.state;
    switch (phase) {
      case "streaming":
        return toolIsOpen ? Math.max(TOOL_TIMEOUT, this.#idleTimeoutMs) : this.#idleTimeoutMs;
      case "refused":
        return Math.min(REFUSAL_TIMEOUT, this.#idleTimeoutMs);
      case "pending":
        return this.#idleTimeoutMs;
      case "ended":
        // A script may start its client again, and without streaming it prints nothing until that has finished.
        return streamed || this.#isClient ? LINGER_TIMEOUT : Infinity;
      case "other":
        return Infinity;
    }
  }
}

/** A time that the bus accepts, whatever the client printed. */
function wholeTime(time: number | undefined): number | undefined {
  return time !== undefined && time > 0 && time < Number.MAX_SAFE_INTEGER ? Math.ceil(time) : undefined;
}
