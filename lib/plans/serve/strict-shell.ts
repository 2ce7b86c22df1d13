// Starts a plan's command so that it fails if any of its lines, or any part of a pipe, does.
import { spawnSync } from "node:child_process";
import type { Environment } from "../../project/folders.ts";
import { systemProgram } from "../../project/programs.ts";
import type { Command } from "../../runner/process/process-tree.ts";
import { Unsound } from "./other-code.ts";

/** Older versions of dash, which is Debian's `sh`, have no `pipefail`. */
const SHELLS = [["/bin/sh"], ["bash", "--posix", "--norc", "-O", "xpg_echo"]];

/** `-e` overlooks a failure before `&&` or after `!`, so a call of this function fails again in its place. */
const again = (pipefail: string) => `iab_again() { set -- $?; ${pipefail}; return $1; }; ${pipefail}; `;
const ADDITIONS: [place: RegExp, text: string][] = [
  [/(?<![\\;])(?=;|[ \t]#|$)/gm, "; iab_again"],
  // `! tests | grep FAIL` would otherwise pass because the tests failed.
  [/(?<=(^|;|&&|\bif)[ \t]*)(?=! (?!.*&&\s*.*\|))/gm, "set +o pipefail && "],
];

let withPipefail: string[] | undefined;

export function inStrictShell(command: string, cwd: string, env: Environment): Command {
  const isWindows = process.platform === "win32";
  withPipefail ??= isWindows
    ? undefined
    : SHELLS.find((shell) => accepts([...shell, "-c", "set -o pipefail"]));
  if (!withPipefail && /(?<![|\\^])\|(?!\|)/.test(command.replace(/"[^"]*"|'[^']*'/g, ""))) {
    throw new Unsound(
      "conflict",
      "a command of the plan has a pipe, and this machine's shell overlooks a failure before one. " +
        (isWindows ? "Write to a file instead." : "Install bash, or write to a file instead."),
    );
  }
  if (isWindows) {
    const line = command.split("\n").filter((part) => part.trim()).join(" && ");
    // With /s, cmd drops the outer quotes and reads the rest as it was typed.
    return { argv: [systemProgram("cmd.exe"), "/d", "/s", "/c", `"${line}"`], cwd, env, isVerbatim: true };
  }
  const shell = withPipefail ?? ["/bin/sh"];
  const script = again(withPipefail ? "set -o pipefail" : ":") + withChecks(command, shell);
  return { argv: [...shell, "-ec", script], cwd, env };
}

/** The shell's own parser says where an addition is code, and not part of a quotation, comment or heredoc. */
function withChecks(command: string, shell: string[]): string {
  if (!/&&|! /.test(command)) return command;
  const insert = (script: string, at: number, text: string) => script.slice(0, at) + text + script.slice(at);
  const parses = (at: number, text: string) => accepts([...shell, "-nc", insert(command, at, text)]);
  return ADDITIONS.flatMap(([place, text]) =>
    [...command.matchAll(place)].map(({ index }) => ({ index, text }))
  )
    .filter(({ index, text }) => parses(index, text) && !parses(index, "; | | "))
    .sort((a, b) => b.index - a.index)
    .reduce((script, { index, text }) => insert(script, index, text), command);
}

/** A shell that was killed has given no answer, and taking that for one could drop a check. */
function accepts([program, ...args]: string[]): boolean {
  const { status, signal } = spawnSync(program!, args, { stdio: "ignore" });
  if (signal) throw new Error(`${program} was ended by ${signal}`);
  return status === 0;
}
