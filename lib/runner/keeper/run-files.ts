// A run's files on its machine: its log, its prompt, and the scratch file in which the agent writes its result.
import {
  closeSync,
  createReadStream,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Usage } from "../../clients/output/entries.ts";
import { type SessionOptions, SessionState } from "../../clients/output/session-state.ts";
import type { Ending } from "../process/execute.ts";
import type { Bus } from "../../bus/client.ts";
import { deliverUnsent } from "./unsent.ts";
import { type BusLocation, logsFolder } from "../../project/bus-location.ts";
import { kindAt, writePrivateFile } from "../../project/folders.ts";
import { Tail } from "../process/tail.ts";

const HEAD_BYTES = 4 * 1024 * 1024;
const TAIL_BYTES = 1024 * 1024;
const LOGS_KEPT_PER_AGENT = 50;

export function logPath(dataDir: string, location: BusLocation, agent: string, run: string): string {
  return join(logsFolder(dataDir, location), agent, `${run}.log`);
}

/** A log's path comes from the bus and could name any file, so only one that is named after the run is used. */
function isLogOf(path: string, run: string): boolean {
  return basename(path) === `${run}.log`;
}

/** The run's log, if it is on this machine. */
export function findLog(dataDir: string, location: BusLocation, run: Record<"id" | "agent" | "log", string>) {
  return [logPath(dataDir, location, run.agent, run.id), run.log]
    .find((path) => isLogOf(path, run.id) && kindAt(path) === "file");
}

export function promptPath(log: string): string {
  return log.replace(/\.log$/, ".prompt");
}

/** A log that keeps the beginning and the end of the output, however much there is. */
export class RunLog {
  readonly #file: number;
  #written = 0;
  #tail: Tail | undefined;

  constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    this.#file = openSync(path, "a", 0o600);
  }

  write(chunk: Buffer): void {
    const head = chunk.subarray(0, HEAD_BYTES - this.#written);
    this.#written += head.length;
    if (head.length > 0) this.#append(head);
    if (head.length < chunk.length) (this.#tail ??= new Tail(TAIL_BYTES)).add(chunk.subarray(head.length));
  }

  close(lastLine: string): void {
    const skipped = (this.#tail?.total ?? 0) - TAIL_BYTES;
    if (skipped > 0) this.#append(Buffer.from(`\n[iab: ${skipped} bytes of output left out]\n`));
    if (this.#tail) this.#append(this.#tail.bytes());
    this.#append(Buffer.from(`\n[iab: ${lastLine}]\n`));
    closeSync(this.#file);
  }

  #append(bytes: Buffer): void {
    try {
      writeSync(this.#file, bytes);
    } catch {
      // On a full disk the run goes on without its log.
    }
  }
}

/** Records where the agent's scratch file will be, for whoever tidies up if the keeper cannot. */
export function noteScratchFile(log: string, scratchFile: string): void {
  writePrivateFile(notePath(log), dirname(scratchFile));
}

/** The scratch file gets a folder that tells git to ignore it, so that `git add -A` does not commit it. */
export function makeScratchFolder(scratchFile: string): void {
  try {
    writePrivateFile(join(dirname(scratchFile), ".gitignore"), "*\n");
  } catch {
    // An agent in a read-only folder can still publish through MCP.
  }
}

/** Removes the run's temporary files, publishes the results that it could not send, and closes it on the bus. */
export async function closeRun(bus: Bus, run: Record<"id" | "agent" | "log", string>, ending: Ending) {
  if (isLogOf(run.log, run.id)) {
    tidyUp(run.log, run.id);
    await deliverUnsent(bus, dirname(dirname(run.log)), run);
  }
  return bus.call("endRun", { id: run.id, ...ending });
}

function tidyUp(log: string, run: string): void {
  try {
    rmSync(promptPath(log), { force: true });
    const scratch = readFileSync(notePath(log), "utf8");
    rmSync(notePath(log));
    removeOldLogs(log);
    if (basename(scratch) === `.iab-${run}`) rmSync(scratch, { force: true, recursive: true });
  } catch {
    // A file that stays behind must not keep the run open.
  }
}

/** The cost and tokens in a run's log, for a run whose keeper died before it could report them. */
export async function usageInLog(log: string, run: string, options: SessionOptions): Promise<Usage> {
  if (!isLogOf(log, run) || kindAt(log) !== "file") return {};
  const state = new SessionState(options);
  try {
    for await (const chunk of createReadStream(log, { end: HEAD_BYTES + TAIL_BYTES })) {
      state.add(chunk, "stdout");
    }
  } catch {
    // A log that cannot be read must not keep the run open.
  }
  state.finish();
  return state.usage;
}

function notePath(log: string): string {
  return log.replace(/\.log$/, ".scratch");
}

function removeOldLogs(log: string): void {
  const folder = dirname(log);
  const logs = readdirSync(folder).filter((name) => name.endsWith(".log")).map((name) => join(folder, name))
    .map((path) => ({ path, changed: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }));
  for (const { path } of logs.sort((a, b) => b.changed - a.changed).slice(LOGS_KEPT_PER_AGENT)) {
    rmSync(path, { force: true });
  }
}
