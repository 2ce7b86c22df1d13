// What the two demos share.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { BusError } from "../../base/errors.ts";
import { SECOND } from "../../base/time.ts";
import type { JournalEvent } from "../../bus/journal.ts";
import type { Session } from "../../connect/session.ts";
import { ownCommand } from "../../runner/shim.ts";
import type { Surroundings } from "../../project/project.ts";
import { say } from "../output.ts";

export const GIVE_UP_AFTER = 120 * SECOND;

export interface Demo {
  taskCount: number;
  /** The files of its project. `agent` is the command that starts a scripted agent. */
  files(agent: string[]): Record<string, string>;
  /** Returns once it is over and all that it started has ended, also when it is interrupted. */
  play(session: Session, interruption: AbortSignal): Promise<void>;
}

export function startIab({ env, cwd }: Surroundings, ...words: string[]) {
  const [runtime, ...args] = ownCommand();
  const child = spawn(runtime!, [...args, ...words], { env, cwd, stdio: "ignore", windowsHide: true });
  return { child, ended: once(child, "exit") };
}

export function sayAt(event: JournalEvent, startedAt: number, who: string, line: string): void {
  say(`${((Date.parse(event.at) - startedAt) / SECOND).toFixed(2).padStart(5)} s  ${who.padEnd(9)}  ${line}`);
}

export function demoFailed(what: string): BusError {
  return new BusError("conflict", `the demo ${what}. Try: iab doctor`);
}
