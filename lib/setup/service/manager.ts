import { x } from "tinyexec";
import { BusError, messageOf } from "../../base/errors.ts";
import { SECOND, sleep } from "../../base/time.ts";
import type { Environment } from "../../project/folders.ts";
import { findProgram } from "../../project/programs.ts";

/** What a service manager is told. Other users may be able to read all of it, so it holds no secret. */
export interface Service {
  name: string;
  description: string;
  argv: string[];
  /** Where its private files are. */
  folder: string;
  log: string;
}

export type ServicePlace = Pick<Service, "name" | "folder">;

export interface Step {
  args: string[];
  /** Ignore failure, as when already stopped. */
  mayFail?: boolean;
  /** How often to try, for a manager that finishes the step before in the background. */
  tries?: number;
}

export interface Manager {
  /** What it calls a service. */
  noun: string;
  program: string;
  /** Where it keeps a service's output itself: the command that shows it. */
  journal?(name: string): string;
  definitionPath(place: ServicePlace, env: Environment): string;
  definition(service: Service, env: Environment): string;
  encode?(definition: string): Buffer;
  /** Registers the definition and starts it, in place of an earlier one. */
  start(name: string, definitionPath: string): Step[];
  /** Succeeds only if the manager knows the service. What managers print is translated, so it is not read. */
  query(name: string): Step;
  stop(name: string): Step[];
  /** Has it read its definitions again. */
  reload?: Step;
  /** What may still keep it from running unattended. */
  caveat(env: Environment): Promise<string | undefined>;
  /** What may keep it from working in this folder. */
  folderCaveat?(folder: string, env: Environment): string | undefined;
}

const ANSWER_WITHIN_MS = 120_000;

export async function askProgram(name: string, args: string[], env: Environment) {
  const program = findProgram(name, env, ".");
  if (!program) return undefined;
  try {
    const options = { nodePath: false, timeout: ANSWER_WITHIN_MS, nodeOptions: { env } };
    const { exitCode, stdout, stderr } = await x(program, args, options);
    return { succeeded: exitCode === 0, said: (stderr.trim() || stdout.trim()).replace(/\s+/g, " ") };
  } catch (error) {
    return { succeeded: false, said: messageOf(error) };
  }
}

export function requireManager({ program, noun }: Manager, env: Environment): void {
  if (findProgram(program, env, ".")) return;
  throw new BusError(
    "not_found",
    `${program} was not found on PATH, so a ${noun} cannot be managed here. ` +
      "Choose this machine's --platform, or add --print to see what would be done.",
  );
}

export async function perform(manager: Manager, steps: Step[], env: Environment): Promise<void> {
  for (const { args, mayFail, tries = 1 } of steps) {
    let answer = await askProgram(manager.program, args, env);
    for (let tried = 1; !answer?.succeeded && tried < tries; tried++) {
      await sleep(SECOND / 2);
      answer = await askProgram(manager.program, args, env);
    }
    if (answer?.succeeded || mayFail) continue;
    throw new BusError(
      "conflict",
      `"${manager.program} ${args.join(" ")}" failed: ${
        answer?.said.replace(/\.$/, "") || "it gave no reason"
      }. ` +
        "Run this from a login session of your own, without sudo or su.",
    );
  }
}

export function xmlText(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
