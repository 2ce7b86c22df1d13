import { hasCode, messageOf } from "../../base/errors.ts";
import { SECOND, sleep } from "../../base/time.ts";
import { plural } from "../../base/words.ts";
import { backoffMs } from "../../bus/runs/backoff.ts";
import { type Bus, journalEnd, persistently, untilAvailable } from "../../connect/bus.ts";
import type { ReplyOf } from "../../reply/replies.ts";
import { requireProgram } from "../process/process-tree.ts";
import { type Claim, type TaskOptions, workOn } from "./worker-task.ts";

export interface WorkerOptions extends TaskOptions {
  /** `once` takes one task, and `empty` ends with the queue; `stopped` waits for more. */
  until: "once" | "empty" | "stopped";
  /** After this many failures in a row it backs off, or gives up if it would not wait. */
  maxFailures: number;
  /** How suggested commands begin. */
  program: string;
  onPublished(receipt: ReplyOf<"publish">): void;
  warn(message: string): void;
}

interface Pause {
  pauseMs: number;
  seq: number;
}

export type WorkerEnd = "ok" | "no_task" | "failed";

/** Serves one agent's queue through a command. */
export async function work(bus: Bus, options: WorkerOptions): Promise<WorkerEnd> {
  const { stop, until, warn } = options;
  // Checked first, so that a typo in the command fails no task.
  requireProgram(options.command);
  const look = () => bus.call("signals", { agent: options.agent }, stop);
  const { agent } =
    await (until === "once" ? look() : untilAvailable(look, stop, patience(options).onOutage));
  let failures = 0;
  while (!stop.aborted) {
    const claim = await nextClaim(bus, agent, options);
    if (!claim) return until === "once" ? "no_task" : "ok";
    const status = await serve(bus, claim, { ...options, agent });
    if (until === "once") return status === "done" ? "ok" : "failed";
    if (status !== "dropped") failures = status === "failed" ? failures + 1 : 0;
    if (status !== "failed" || failures < options.maxFailures) continue;
    if (until === "empty") {
      warn(`${plural(failures, "task")} failed in a row, so the rest stay queued.`);
      return "failed";
    }
    const pauseMs = backoffMs(failures - options.maxFailures + 1);
    const seq = await persistently(() => journalEnd(bus), patience(options));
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
  const end = performance.now() + pauseMs;
  while (!stop.aborted && performance.now() < end) {
    const timeout_seconds = Math.max(end - performance.now(), 0) / SECOND;
    const news = await bus.call("waitEvents", { since_seq: seq, timeout_seconds }, stop)
      .catch((error) => hasCode(error, "newer_format") ? Promise.reject(error) : sleep(SECOND, stop));
    const items = news?.items ?? [];
    if (items.some((item) => item.event === "resume" && (item.agent ?? agent) === agent)) return;
    seq = items.at(-1)?.seq ?? seq;
  }
}

async function nextClaim(bus: Bus, agent: string, options: WorkerOptions): Promise<Claim | null> {
  const { stop, until, leaseSeconds } = options;
  const claim = () => bus.call("claim", { agent, lease_seconds: leaseSeconds });
  if (until === "once") return claim();
  // Claiming only on a signal keeps a worker quiet at its cap, where a claim is an error.
  const signalledClaim = async () => {
    const timeout_seconds = until === "empty" ? 0 : 3600;
    const { signalled } = await bus.call("waitSignal", { agent, on: "task", timeout_seconds }, stop);
    return signalled && !stop.aborted ? claim() : null;
  };
  while (!stop.aborted) {
    const claimed = await persistently(signalledClaim, patience(options));
    if (claimed || until === "empty") return claimed;
  }
  return null;
}

async function serve(bus: Bus, claim: Claim, options: WorkerOptions): Promise<"done" | "failed" | "dropped"> {
  const ticket = { task_id: claim.task_id, attempt: claim.attempts };
  const outcome = await workOn(bus, claim, options);
  try {
    if ("content" in outcome) {
      const publish = () =>
        bus.call("publish", { ...ticket, agent: options.agent, content: outcome.content });
      const receipt = await persistently(publish, patience(options));
      options.onPublished(receipt);
      return receipt.status;
    }
    if (outcome.dropped === "stopped") await bus.call("release", ticket);
    else options.warn(`${claim.task_id} was cancelled or taken away, so its command was ended.`);
  } catch (error) {
    if (!hasCode(error, "stale")) throw error;
    options.warn(error.message);
  }
  return "dropped";
}

function patience({ stop, warn }: WorkerOptions) {
  return { signal: stop, onOutage: (error: unknown) => warn(`${messageOf(error)} The worker keeps trying.`) };
}
