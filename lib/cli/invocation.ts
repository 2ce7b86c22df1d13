import { statSync } from "node:fs";
import { join } from "node:path";
import { BusError } from "../base/errors.ts";
import type { Bus } from "../bus/client.ts";
import { busExists } from "../connect/open.ts";
import { Session, type SessionOptions } from "../connect/session.ts";
import type { Surroundings } from "../project/project.ts";
import { readText, readTextFile } from "../project/text.ts";
import { isTerminal, STDIN, warn } from "./output.ts";

type CommandLineRunner = (argv: string[], program: string) => Promise<number>;

/** What a command has besides its arguments. */
export class Invocation {
  readonly surroundings: Surroundings;
  /** The words beyond the command's own. */
  readonly rest: string[];
  /** Runs another command line in this process, and returns its exit code. */
  readonly runCommandLine: CommandLineRunner;
  /** How many words of `rest` came after `--`. */
  wordsAfterDashes = 0;
  exitCode = 0;
  /** Set when standard output carries a stored text alone. */
  errorsToStderr = false;
  readonly #sessions: Session[] = [];

  constructor(surroundings: Surroundings, rest: string[], runCommandLine: CommandLineRunner) {
    this.runCommandLine = runCommandLine;
    this.surroundings = surroundings;
    this.rest = rest;
  }

  get program(): string {
    return this.surroundings.program;
  }

  /** Opens the project's session, which is closed once the command's reply has been printed. */
  async session(options: Omit<SessionOptions, "warn"> = {}): Promise<Session> {
    const session = await Session.open(this.surroundings, { warn, ...options });
    this.#sessions.push(session);
    return session;
  }

  call: Bus["call"] = async (name, input, signal) =>
    (this.#sessions[0] ?? await this.session()).bus.call(name, input, signal);

  text({ text, file }: { text?: string; file?: string }, maxBytes: number): string {
    if (text !== undefined && file !== undefined) {
      throw new BusError("usage", "give TEXT or --file, not both.");
    }
    const source = file ?? text;
    if (source !== undefined && source !== "-") {
      return file === undefined ? source : readTextFile(file, maxBytes);
    }
    if (source === undefined && isTerminal(STDIN)) {
      throw new BusError("usage", "TEXT is missing. Give it as an argument, with --file, or through a pipe.");
    }
    return readText(STDIN, "standard input", maxBytes);
  }

  /** Aborts at the first of these signals, which then no longer end the process by themselves. */
  signal(...names: ("SIGINT" | "SIGTERM" | "SIGHUP")[]): AbortSignal {
    const controller = new AbortController();
    for (const name of names) process.on(name, () => controller.abort(name));
    return controller.signal;
  }

  /** Aborts on SIGINT or SIGTERM and sets the matching exit code, so the caller can clean up. */
  interruption(): AbortSignal {
    const signal = this.signal("SIGINT", "SIGTERM");
    signal.addEventListener("abort", () => this.exitCode = signal.reason === "SIGINT" ? 130 : 143);
    return signal;
  }

  async close(): Promise<void> {
    for (const session of this.#sessions) await session.close();
    const used = this.#sessions.find((session) => session.hasAnswered && busExists(session.location));
    if (used) await refreshStaleShim(used.project.dataDir);
  }
}

/** Replaces the shim's copy if it is too old for the bus just used. Comparing sizes first keeps commands quick. */
async function refreshStaleShim(dataDir: string): Promise<void> {
  const copy = statSync(join(dataDir, "bin", "iab.mjs"), { throwIfNoEntry: false });
  if (copy && copy.size !== statSync(process.argv[1]!).size) {
    (await import("../runner/shim.ts")).refreshShim(dataDir);
  }
}
