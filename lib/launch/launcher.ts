// A copy of iab that stays where it is. The running one may be in npx's cache, which is emptied at will.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../base/shell.ts";
import { realPath, writePrivateFile } from "../project/folders.ts";
import { runtimeArguments } from "../runtime/capability.ts";

export interface Launcher {
  /** The folder to put on PATH. */
  dir: string;
  /** The executable that starts iab with no help from PATH. */
  path: string;
  /** The same as an agent types it in its shell. */
  typed: string;
  /** The capable runtime and the stable script, for starting iab with no shell in between. */
  argv: string[];
}

/** Where the launcher is or would be. Writes nothing. */
export function launcherIn(dataDir: string): Launcher {
  const dir = join(dataDir, "bin");
  const path = join(dir, "iab");
  // Source that runs unbundled cannot be copied alone.
  const script = runningScript().endsWith(".ts") ? runningScript() : join(dir, "iab.mjs");
  return { dir, path, typed: shellWord(path), argv: commandFor(script) };
}

export function installLauncher(dataDir: string): Launcher {
  const launcher = launcherIn(dataDir);
  const script = launcher.argv.at(-1)!;
  if (script !== runningScript()) writePrivateFile(script, readFileSync(runningScript()));
  writePrivateFile(launcher.path, `#!/bin/sh\nexec ${launcher.argv.map(shellWord).join(" ")} "$@"\n`, 0o700);
  return launcher;
}

/** The command that starts this very script on this runtime. */
export function ownCommand(): string[] {
  return commandFor(runningScript());
}

function commandFor(script: string): string[] {
  return [process.execPath, ...runtimeArguments(!!process.versions.deno, script)];
}

function runningScript(): string {
  return realPath(process.argv[1]!);
}
