// Starting the user's git, so that no hook, setting or variable of theirs changes what a call does.
import { execFile } from "node:child_process";
import { BusError, ProblemError } from "../base/errors.ts";
import type { Environment } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";

/** `merge-tree --write-tree` came with this version. */
const OLDEST = [2, 38] as const;

export const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.sparseCheckout=false",
  "core.splitIndex=false",
  "core.untrackedCache=false",
  "core.ignoreStat=false",
  "core.safecrlf=false",
  "core.quotePath=false",
  "core.longpaths=true",
  "submodule.recurse=false",
  "i18n.commitEncoding=UTF-8",
  // The bus records a commit durably, so git has to as well.
  "core.fsync=committed",
].flatMap((setting) => ["-c", setting]);

export interface GitCall {
  cwd: string;
  env: Environment;
  input?: string | Buffer;
  /** The exit codes, besides 0, that are an answer and not a failure. */
  answers?: number[];
}

/** A signal ended git, so its failure says nothing about the repository. */
export class GitKilled extends BusError {}

/** For `catch`, where a failure of git is an answer, such as "this is no checkout". */
export function rethrowIfKilled(error: unknown): undefined {
  if (error instanceof GitKilled) throw error;
}

/** The path of a git that is new enough. */
export async function findGit(env: Environment, cwd: string): Promise<string> {
  const fix = `Install git ${OLDEST.join(".")} or later. Only plans need it.`;
  const program = findProgram("git", env, cwd);
  if (!program) throw new ProblemError("invalid", { cause: "git was not found on PATH", fix });
  const version = String((await runGit(program, ["version"], { cwd, env })).output).trim();
  const [major = 0, minor = 0] = (/(\d+)\.(\d+)/.exec(version) ?? []).slice(1).map(Number);
  if (major > OLDEST[0] || (major === OLDEST[0] && minor >= OLDEST[1])) return program;
  throw new ProblemError("invalid", { cause: `${program} is too old (${version})`, fix });
}

export function runGit(program: string, args: string[], { cwd, env, input, answers = [] }: GitCall) {
  return new Promise<{ code: number; output: Buffer }>((resolve, reject) => {
    const options = {
      cwd,
      encoding: "buffer",
      maxBuffer: Infinity,
      windowsHide: true,
      env: { ...env, GIT_OPTIONAL_LOCKS: "0", GIT_TERMINAL_PROMPT: "0" },
    } as const;
    const child = execFile(program, [...SETTINGS, ...args], options, (error, output, complaint) => {
      const code = Number(error ? error.code ?? NaN : 0);
      if (!error || answers.includes(code)) return resolve({ code, output });
      const cause = error.signal || String(complaint).trim().slice(-1000).replace(/\.$/, "") || error.code;
      const message = `git ${args.find((word) => !word.startsWith("-"))} failed: ${cause}.`;
      reject(new (error.signal ? GitKilled : BusError)("conflict", message));
    });
    child.stdin?.on("error", () => {}).end(input);
  });
}

/** The items of output that was asked for with `-z`. */
export function splitAtNul(output: string): string[] {
  return output.split("\0").slice(0, -1);
}

/** A path is read with one character for each byte, so that a name that is not UTF-8 goes back to git as it came. */
export function decodePath(raw: string): string {
  return Buffer.from(raw, "latin1").toString();
}

/** Such paths, as the input of a command that takes `-z`. */
export function joinWithNul(raw: string[]): Buffer {
  return Buffer.from(raw.map((item) => `${item}\0`).join(""), "latin1");
}
