// A copy of iab that stays where it is. The running one may be in npx's cache, which is emptied at will.
import { readFileSync } from "node:fs";
import { join, win32 } from "node:path";
import { shellWord, windowsWord } from "../base/shell.ts";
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
  const argv = commandFor(script);
  if (process.platform !== "win32") return { dir, path, typed: shellWord(path), argv };
  // With no ending, cmd and PowerShell find iab.cmd, and Git Bash the sh script. A run has the folder on PATH.
  return { dir, path: `${path}.cmd`, typed: windowsWord(path) ?? "iab", argv };
}

export function installLauncher(dataDir: string): Launcher {
  const launcher = launcherIn(dataDir);
  const script = launcher.argv.at(-1)!;
  if (script !== runningScript()) writePrivateFile(script, readFileSync(runningScript()));
  const onWindows = process.platform === "win32";
  const words = launcher.argv.map((word) => shellWord(onWindows ? word.replaceAll("\\", "/") : word));
  writePrivateFile(join(launcher.dir, "iab"), `#!/bin/sh\nexec ${words.join(" ")} "$@"\n`, 0o700);
  if (onWindows) writePrivateFile(launcher.path, batchFile(launcher), 0o700);
  return launcher;
}

/**
 * cmd reads a batch file in the console's code page. So a path with accents is given from the file's own
 * folder, which usually has the same ones, and only failing that is the code page changed to read it.
 */
export function batchFile({ dir, argv }: Pick<Launcher, "dir" | "argv">): string {
  const isAscii = (text: string) => /^[ -~]*$/.test(text);
  const literal = (text: string) => text.replaceAll("%", "%%");
  const command = argv.map((word) => {
    const nearby = isAscii(word) ? word : win32.relative(dir, word);
    return nearby !== word && isAscii(nearby) && !win32.isAbsolute(nearby)
      ? `"%~dp0${literal(nearby)}"`
      : `"${literal(word)}"`;
  }).join(" ");
  // A line is read whole before any of it runs, so the code page is back before iab starts.
  const start = isAscii(command) ? [`${command} %*`] : [
    `for /f "tokens=2 delims=:." %%p in ('"%SystemRoot%\\System32\\chcp.com" ^<nul') do set "iab_page=%%p"`,
    '"%SystemRoot%\\System32\\chcp.com" 65001 <nul >nul',
    `"%SystemRoot%\\System32\\chcp.com" %iab_page% <nul >nul & ${command} %*`,
  ];
  return ["@echo off", "setlocal DisableDelayedExpansion", ...start, "exit /b %errorlevel%", ""].join("\r\n");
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
