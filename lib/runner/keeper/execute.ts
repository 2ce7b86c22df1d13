// One command of a run, from its start until every process that it started is gone.
import { aborted, SECOND, sleep } from "../../base/time.ts";
import type { InputOf } from "../../bus/operations.ts";
import type { Secrets } from "../../project/secrets.ts";
import { AwakeTimer } from "../process/awake-timer.ts";
import {
  type Command,
  describeExit,
  endTree,
  type Exit,
  exitOf,
  outputDrained,
  startTree,
} from "../process/process-tree.ts";
import type { RunLock } from "./run-lock.ts";
import { sweeper } from "./small-heap.ts";

/** How long a run that is being stopped gets to save its work. */
const STOP_GRACE = 5 * SECOND;
/** How long the processes that a finished command has left behind get. */
const LEFTOVER_GRACE = SECOND / 2;
/** At a shutdown every process gets SIGTERM, and the command may get its own this much before the keeper. */
const SHUTDOWN_SKEW = SECOND / 2;

export type Ending = Omit<InputOf<"endRun">, "id">;

export interface Execution {
  command: Command;
  input: string;
  timeoutMs: number;
  /** The exit codes by which the command says that its vendor has limited it. */
  limitExitCodes?: number[];
  /** Ends the command early, with this ending. */
  overdue?: Promise<Ending>;
  /** They are masked before `onOutput` sees them, and so before anything cuts one in two. */
  secrets: Secrets;
  onOutput(chunk: Buffer, stream: "stdout" | "stderr"): void;
}

/** Throws only if the command could not be started. */
export async function execute(
  lock: Pick<RunLock, "stopping" | "record">,
  marker: string,
  execution: Execution,
): Promise<Ending> {
  const { command, input, timeoutMs, limitExitCodes, overdue, secrets, onOutput } = execution;
  const stopped = (): Ending => ({ outcome: "stopped", detail: lock.stopping.reason });
  if (lock.stopping.aborted) return stopped();
  const { child, tree } = await startTree(command, marker);
  const sweep = sweeper();
  const filters = (["stdout", "stderr"] as const).map((stream) => {
    const filter = secrets.filter((chunk) => onOutput(chunk, stream));
    child[stream]!.on("data", (chunk: Buffer) => {
      filter.write(chunk);
      sweep(chunk.length);
    });
    return filter;
  });
  const over = new AbortController();
  const timer = new AwakeTimer(timeoutMs, over.signal);
  // An agent gets its prompt only once its pid is on record, or the bus has failed to take it.
  lock.record(tree, timer).then(() => child.stdin!.end(input));
  try {
    let exit: Exit | undefined;
    const ending = await Promise.race<Ending>([
      exitOf(child).then((own) => endingOf(exit = own, limitExitCodes)),
      timer.elapsed.then(() => ({ outcome: "timeout", detail: `timed out after ${timeoutMs / SECOND} s` })),
      aborted(lock.stopping, over.signal).then(stopped),
      ...overdue ? [overdue] : [],
    ]);
    const ownExit = exit;
    await endTree(tree, ownExit ? LEFTOVER_GRACE : STOP_GRACE);
    await outputDrained(child);
    for (const filter of filters) filter.end();
    if (ownExit) await allowForShutdown(ownExit, lock.stopping);
    return ownExit && lock.stopping.aborted ? stopped() : ending;
  } finally {
    over.abort();
  }
}

export function endingOf(exit: Exit, limitExitCodes: number[] = []): Ending {
  const outcome = exit.code === 0 ? "ok" : limitExitCodes.includes(exit.code!) ? "limited" : "failed";
  return { outcome, detail: describeExit(exit) };
}

/** Gives `stop` the time to follow, if the command died of SIGTERM. A shell reports that as exit 143. */
export async function allowForShutdown({ code, signal }: Exit, stop: AbortSignal): Promise<void> {
  if (signal === "SIGTERM" || code === 143) await sleep(SHUTDOWN_SKEW, stop);
}
