// `iab worker`: claims an agent's tasks one by one, and publishes what a command prints for each.
import { hasCode, messageOf } from "../../base/errors.ts";
import { iso, monotonicMs, SECOND, sleep } from "../../base/time.ts";
import { plural } from "../../base/words.ts";
import { backoffMs } from "../../bus/runs/backoff.ts";
import type { Usage } from "../../clients/output/entries.ts";
import { type Bus, journalEnd, persistently, untilAvailable } from "../../bus/client.ts";
import { EXACT_TIMES } from "../../bus/wording/phrases.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { describeLimit } from "../../bus/wording/runs.ts";
import { requireProgram } from "../process/process-tree.ts";
import { type Claim, type TaskOptions, type Work, workOn } from "./worker-task.ts";

interface ServeOptions extends TaskOptions {
  /** Turns what the command printed into the result. */
  check?(output: string): string;
  onPublished(receipt: ReplyOf<"publish">): void;
  warn(message: string): void;
}

interface WorkerOptions extends ServeOptions {
  /** `once` takes one task, and `empty` ends with the queue; `stopped` waits for more. */
  until: "once" | "empty" | "stopped";
  /** After this many failures in a row it backs off, or gives up if it would not wait. */
  maxFailures: number;
  /** How suggested commands begin. */
  program: string;
  pollSeconds?: number;
  /** Makes the agent known to the bus, and may return a warning. */
  enrol?(): Promise<string | undefined>;
}

interface Pause {
  pauseMs: number;
  seq: number;
}

type WorkerEnd = "ok" | "no_task" | "failed";

/** Serves one agent's queue through a command. */
export async function work(bus: Bus, options: WorkerOptions): Promise<WorkerEnd> {
  const { stop, until, warn } = options;
  // Checked first, so that a typo in the command fails no task.
  requireProgram(options.command);
  const look = async () => {
    const warning = await options.enrol?.();
    if (warning) warn(warning);
    return bus.call("signals", { agent: options.agent }, stop);
  };
  const { agent } =
    await (until === "once" ? look() : untilAvailable(look, stop, retryOptions(options).onOutage));
  let failures = 0;
  const unreported: Usage = {};
  while (!stop.aborted) {
    const claim = await nextClaim(bus, agent, options);
    if (!claim) return until === "once" ? "no_task" : "ok";
    const status = await serve(bus, claim, unreported, { ...options, agent });
    if (until === "once") return status === "done" ? "ok" : "failed";
    if (typeof status === "object") {
      if (until === "empty") return "failed";
      await backOff(bus, agent, status, stop);
      continue;
    }
    if (status !== "dropped") failures = status === "failed" ? failures + 1 : 0;
    if (status !== "failed" || failures < options.maxFailures) continue;
    if (until === "empty") {
      warn(`${plural(failures, "task")} failed in a row, so the rest stay queued.`);
      return "failed";
    }
    const pauseMs = backoffMs(failures - options.maxFailures + 1);
    const seq = await persistently(() => journalEnd(bus), retryOptions(options));
    warn(
      `${plural(failures, "task")} failed in a row, so the next waits ${pauseMs / SECOND} s. ` +
        `To go on now: ${options.program} resume ${agent}`,
    );
    await backOff(bus, agent, { pauseMs, seq }, stop);
  }
  return "ok";
}

/** Waits out the pause, unless someone resumes the agent after the event `seq`. */
async function backOff(bus: Bus, agent: string, { pauseMs, seq }: Pause, stop: AbortSignal): Promise<void> {
  const end = monotonicMs() + pauseMs;
  while (!stop.aborted && monotonicMs() < end) {
    const timeout_seconds = Math.max(end - monotonicMs(), 0) / SECOND;
    const news = await bus.call("waitEvents", { since_seq: seq, timeout_seconds }, stop)
      .catch((error) => hasCode(error, "newer_format") ? Promise.reject(error) : sleep(SECOND, stop));
    const items = news?.items ?? [];
    if (items.some((item) => item.event === "resume" && (item.agent ?? agent) === agent)) return;
    seq = items.at(-1)?.seq ?? news?.seq ?? seq;
  }
}

async function nextClaim(bus: Bus, agent: string, options: WorkerOptions): Promise<Claim | null> {
  const { stop, until, leaseSeconds } = options;
  const claim = () => bus.call("claim", { agent, lease_seconds: leaseSeconds });
  if (until === "once") return claim();
  // Wait to be told of a task before claiming: at its budget cap, every claim would be an error.
  const signalledClaim = async () => {
    const timeout_seconds = until === "empty" ? 0 : 3600;
    const { signalled } = await bus.call("waitSignal", {
      agent,
      on: "task",
      timeout_seconds,
      interval_seconds: options.pollSeconds,
    }, stop);
    return signalled && !stop.aborted ? claim() : null;
  };
  while (!stop.aborted) {
    const claimed = await persistently(signalledClaim, retryOptions(options));
    if (claimed || until === "empty") return claimed;
  }
  return null;
}

/**
 * Works on one task and reports it. Returns a pause if the command has hit a usage limit. The cost of a task that was
 * taken away cannot be reported with it, so it stays in `unreported` and is added to the next one.
 */
export async function serve(
  bus: Bus,
  claim: Claim,
  unreported: Usage,
  options: ServeOptions,
): Promise<"done" | "failed" | "dropped" | Pause> {
  const work = await workOn(bus, claim, options);
  for (const key of ["cost_usd", "tokens"] as const) {
    if (work.usage[key] !== undefined) unreported[key] = (unreported[key] ?? 0) + work.usage[key];
  }
  if ("dropped" in work && work.dropped === "void") {
    options.warn(`${claim.task_id} was cancelled or taken away, so its command was ended.`);
    return "dropped";
  }
  try {
    const status = await report(bus, claim, { ...work, usage: unreported }, options);
    unreported.cost_usd = unreported.tokens = undefined;
    return status;
  } catch (error) {
    if (!hasCode(error, "stale")) throw error;
    options.warn(error.message);
    return "dropped";
  }
}

async function report(bus: Bus, { task_id, attempts: attempt }: Claim, work: Work, options: ServeOptions) {
  const { cost_usd, tokens } = work.usage;
  if ("content" in work) {
    const content = options.check?.(work.content) ?? work.content;
    const result = { task_id, attempt, agent: options.agent, content, cost_usd, tokens };
    const receipt = await persistently(() => bus.call("publish", result), retryOptions(options));
    options.onPublished(receipt);
    return receipt.status;
  }
  const limit = "limit" in work ? work.limit : undefined;
  const release = () =>
    bus.call("release", { task_id, attempt, count_attempt: false, cost_usd, tokens, limit });
  const { retry_ms } = await persistently(release, retryOptions(options));
  if (!limit) return "dropped";
  const pauseMs = retry_ms ?? 0;
  const seq = await persistently(() => journalEnd(bus), retryOptions(options));
  const hold = { kind: limit.kind, words: limit.words ?? null, until: iso(Date.now() + pauseMs) };
  options.warn(`${options.agent} gave ${task_id} back: ${describeLimit(hold, EXACT_TIMES)}.`);
  return { pauseMs, seq };
}

function retryOptions({ stop, warn }: ServeOptions) {
  return { signal: stop, onOutage: (error: unknown) => warn(`${messageOf(error)} The worker keeps trying.`) };
}
