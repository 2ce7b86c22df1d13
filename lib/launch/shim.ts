// A copy of iab that stays where it is. The running one may be in npx's cache, which is emptied at will.
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { hasCode } from "../base/errors.ts";
import { shellWord, windowsWord } from "../base/shell.ts";
import { kindAt, realPath, writePrivateFile } from "../project/folders.ts";
import { runtimeArguments } from "../runtime/capability.ts";
import { buildAt, isNewer, keptCopyIn, OWN_BUILD, shimCopyIn } from "./upgrade/builds.ts";
import { requireShimCopyIsFree, UpgradeWaits } from "./upgrade/obstacles.ts";

export interface Shim {
  /** The folder to put on PATH. */
  dir: string;
  /** The executable that starts iab with no help from PATH. */
  path: string;
  /** The same as an agent types it in its shell. */
  typed: string;
  /** The capable runtime and the stable script, for starting iab with no shell in between. */
  argv: string[];
}

/** Where the shim is or would be. Writes nothing. */
export function shimIn(dataDir: string): Shim {
  const dir = join(dataDir, "bin");
  const path = join(dir, "iab");
  // Source that runs unbundled cannot be copied alone.
  const script = runningScript().endsWith(".ts") ? runningScript() : shimCopyIn(dataDir);
  const argv = commandFor(script);
  if (process.platform !== "win32") return { dir, path, typed: shellWord(path), argv };
  // With no ending, cmd and PowerShell find iab.cmd, and Git Bash the sh script. A run has the folder on PATH.
  return { dir, path: `${path}.cmd`, typed: windowsWord(path) ?? "iab", argv };
}

/** Throws `upgrade_waits`, and writes nothing, while runs of an older iab use the copy that is there. */
export function installShim(dataDir: string): Shim {
  const shim = shimIn(dataDir);
  replaceCopy(dataDir);
  const onWindows = process.platform === "win32";
  const words = shim.argv.map((word) => shellWord(onWindows ? word.replaceAll("\\", "/") : word));
  writePrivateFile(join(shim.dir, "iab"), `#!/bin/sh\nexec ${words.join(" ")} "$@"\n`, 0o700);
  if (onWindows) writePrivateFile(shim.path, batchFile(shim), 0o700);
  return shim;
}

/**
 * Replaces a copy that cannot open this build's buses, as soon as no run uses it. Clients and hooks start that
 * copy, and an older iab may have put it back.
 */
export function refreshShim(dataDir: string): void {
  if ((buildAt(shimCopyIn(dataDir)) ?? OWN_BUILD).format >= OWN_BUILD.format) return;
  try {
    replaceCopy(dataDir);
  } catch (error) {
    if (!hasCode(error, "upgrade_waits")) throw error;
  }
}

function replaceCopy(dataDir: string): void {
  const script = shimIn(dataDir).argv.at(-1)!;
  if (realPath(script) === runningScript()) return;
  const present = buildAt(script);
  if (present && isNewer(present, OWN_BUILD)) return;
  if (present && present.format < OWN_BUILD.format) {
    requireShimCopyIsFree(
      dataDir,
      (runs) => new UpgradeWaits(present.format, `the upgrade of the launcher waits for ${runs}`),
    );
    writePrivateFile(keptCopyIn(dataDir, present.format), readFileSync(script));
  }
  writePrivateFile(script, readFileSync(runningScript()));
}

/** cmd reads a batch file in the console's code page, whichever that is, so this one is all ASCII. */
function batchFile({ dir, argv }: Shim): string {
  const isAscii = (text: string) => /^[ -~]*$/.test(text);
  const literal = (text: string) => text.replaceAll("%", "%%");
  const spell = (word: string): string => {
    if (isAscii(word)) return `"${literal(word)}"`;
    // The accents are usually in the user's name, and so in the path of the file's own folder too.
    const nearby = relative(dir, word);
    if (isAscii(nearby)) return `"%~dp0${literal(nearby)}"`;
    return word === process.execPath ? spell(runtimeCopyIn(dir)) : `"${literal(word)}"`;
  };
  const start = `${argv.map(spell).join(" ")} %*`;
  return ["@echo off", "setlocal DisableDelayedExpansion", start, "exit /b %errorlevel%", ""].join("\r\n");
}

/** One for each version, since Windows cannot replace a program that is running. */
function runtimeCopyIn(dir: string): string {
  const { deno, node } = process.versions;
  const copy = join(dir, "runtimes", deno ? `deno-${deno}.exe` : `node-${node}.exe`);
  if (!kindAt(copy)) writePrivateFile(copy, readFileSync(process.execPath), 0o700);
  return copy;
}

/** The command that starts this very script on this runtime. */
export function ownCommand(): string[] {
  return commandFor(runningScript());
}

/** The command that starts a built file on this runtime. */
export function commandFor(script: string): string[] {
  return [process.execPath, ...runtimeArguments(!!process.versions.deno, script)];
}

function runningScript(): string {
  return realPath(process.argv[1]!);
}
