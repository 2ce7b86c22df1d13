// The launcher's parts on Windows: a batch file, and a copy of a runtime that cannot be started where it is.
import { readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { kindAt, writePrivateFile } from "../project/folders.ts";
import { isInVersionedFolder } from "./finder.ts";

/** Tells iab that the shim has started it: see runner/windows-shim.ts. */
export const VIA_SHIM = "IAB_VIA_SHIM";

/** cmd reads a batch file in the console's code page, whichever that is, so this one is all ASCII. */
export function batchFile(dir: string, argv: string[]): string {
  const spell = (word: string) => `"${inAscii(word, dir) ?? word.replaceAll("%", "%%")}"`;
  return [
    "@echo off",
    "setlocal DisableDelayedExpansion",
    `set ${VIA_SHIM}=1`,
    // Without this variable, which a client may have dropped, Node cannot start.
    `if not defined SystemRoot set "SystemRoot=${process.env.SystemRoot ?? "C:\\Windows"}"`,
    `${argv.map(spell).join(" ")} %*`,
    "exit /b %errorlevel%",
    "",
  ].join("\r\n");
}

/** A path as a batch file in `dir` can spell it. Accents are usually in the user's name, and so in `dir` too. */
function inAscii(path: string, dir: string): string | undefined {
  const literal = (text: string) => /^[ -~]*$/.test(text) ? text.replaceAll("%", "%%") : undefined;
  const nearby = literal(relative(dir, path));
  return literal(path) ?? (nearby && `%~dp0${nearby}`);
}

/** Whether to copy the runtime. On Windows it is started by a fixed path, with no script to find another. */
export function needsRuntimeCopy(dir: string): boolean {
  return process.platform === "win32" &&
    (isInVersionedFolder(process.execPath) || !inAscii(process.execPath, dir));
}

export function runtimeCopyIn(dir: string): string {
  return join(dir, "runtimes", process.versions.deno ? "deno.exe" : "node.exe");
}

export function copyRuntime(dir: string): void {
  const copy = runtimeCopyIn(dir);
  if (statSync(copy, { throwIfNoEntry: false })?.size === statSync(process.execPath).size) return;
  try {
    writePrivateFile(copy, readFileSync(process.execPath), 0o700);
  } catch (error) {
    // Windows cannot replace a program that is running, and that one is capable too.
    if (!kindAt(copy)) throw error;
  }
}
