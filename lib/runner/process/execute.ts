// Runs one command, from its start until every process that it started is gone.
import type { Writable } from "node:stream";
import { messageOf } from "../../base/errors.ts";
import { aborted, SECOND, sleep } from "../../base/time.ts";
import type { InputOf } from "../../bus/operations.ts";
import type { Secrets } from "../../project/secrets.ts";
import { AwakeTimer } from "./awake-timer.ts";
import {
  type Command,
  describeExit,
  endTree,
  type Exit,
  exitOf,
  outputDrained,
  startTree,
  type Tree,
} from "./process-tree.ts";

/** The time between SIGTERM and SIGKILL for a command that is being stopped. */
const STOP_GRACE = 5 * SECOND;
/** The same for the processes that a finished command has left behind. */
const LEFTOVER_GRACE = SECOND / 2;
/** When the machine shuts down, the command may get its SIGTERM this long before this process does. */
const SHUTDOWN_SKEW = SECOND / 2;

/** How a command ended, in the form that the bus records. */
export type Ending = Omit<InputOf<"endRun">, "id">;

/** Whoever answers for a command: a keeper's lock, or a worker. */
export interface Owner {
  /** Aborts, with the reason in words, when the command is to stop. */
  stopping: AbortSignal;
  /** Sees to it that the new process is ended if this one is killed. */
  record(tree: Tree, timer: AwakeTimer): Promise<void> | void;
}

export interface Execution {
  command: Command;
  input: string | AsyncIterable<string>;
  timeoutMs: number;
  stopGraceMs?: number;
  /** The exit codes by which the command says that it has hit its vendor's usage limit. */
  limitExitCodes?: number[];
  /** If this resolves first, the command is ended with that ending. */
  overdue?: Promise<Ending>;
  /** They are masked before `onOutput` sees the output. */
  secrets: Secrets;
  onOutput(chunk: Buffer, stream: "stdout" | "stderr"): void;
}

/** `marker` is a `NAME=value` of the command's environment. Throws only if the command could not be started. */
export async function execute(owner: Owner, marker: string, execution: Execution): Promise<Ending> {
  const { command, input, timeoutMs, stopGraceMs = STOP_GRACE, overdue, secrets, onOutput } = execution;
  const stopped = (): Ending => ({ outcome: "stopped", detail: owner.stopping.reason });
  if (owner.stopping.aborted) return stopped();
  const { child, tree } = await startTree(command, marker);
  const filters = (["stdout", "stderr"] as const).map((stream) => {
    const filter = secrets.filter((chunk) => onOutput(chunk, stream));
    child[stream]!.on("data", filter.write);
    return filter;
  });
  const over = new AbortController();
  const timer = new AwakeTimer(timeoutMs, over.signal);
  // An agent gets its prompt only once it is on record, so that it never works where nobody could end it.
  const inputFailed = new Promise<Ending>((resolve) => {
    Promise.resolve(owner.record(tree, timer)).then(() => writeInput(child.stdin!, input))
      .catch((error) =>
        resolve({ outcome: "failed", detail: `an input could not be read: ${messageOf(error)}` })
      );
  });
  try {
    let exit: Exit | undefined;
    const ending = await Promise.race<Ending>([
      exitOf(child).then((own) => endingOf(exit = own, execution.limitExitCodes)),
      timer.elapsed.then(() => ({ outcome: "timeout", detail: `timed out after ${timeoutMs / SECOND} s` })),
      aborted(owner.stopping, over.signal).then(stopped),
      inputFailed,
      ...overdue ? [overdue] : [],
    ]);
    const ownExit = exit;
    await endTree(tree, ownExit ? LEFTOVER_GRACE : stopGraceMs);
    await outputDrained(child);
    for (const filter of filters) filter.end();
    // A shutdown is no failure of the command. A shell reports SIGTERM as exit 143.
    if (ownExit?.signal === "SIGTERM" || ownExit?.code === 143) await sleep(SHUTDOWN_SKEW, owner.stopping);
    return ownExit && owner.stopping.aborted ? stopped() : ending;
  } finally {
    over.abort();
  }
}

async function writeInput(stdin: Writable, input: Execution["input"]): Promise<void> {
  for await (const text of typeof input === "string" ? [input] : input) {
    // A write fails if the command has closed its input, which it is free to do.
    if (text && await new Promise((resolve) => stdin.write(text, resolve))) return;
  }
  stdin.end();
}

function endingOf(exit: Exit, limitExitCodes: number[] = []): Ending {
  const outcome = exit.code === 0 ? "ok" : limitExitCodes.includes(exit.code!) ? "limited" : "failed";
  return { outcome, detail: describeExit(exit) };
}
