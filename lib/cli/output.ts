import { fstatSync, writeSync } from "node:fs";
import { systemCode } from "../base/errors.ts";
import { pauseBriefly } from "../project/text.ts";
import { printable } from "../base/printable.ts";

export const [STDIN, STDOUT, STDERR] = [0, 1, 2] as const;

/** Thrown when whoever read the output has gone, as `head` does. It is no fault. */
export const READER_GONE = new Error("the output was closed");

let redirected: ((text: string) => void) | undefined;

/** Sends both streams to `write` from now on, for a process whose output nobody collects. */
export function redirectOutput(write: (text: string) => void): void {
  redirected = write;
}

export function isTerminal(stream: 0 | 1 | 2): boolean {
  try {
    // Files and pipes are ruled out first, since the tty module is slow to load.
    return fstatSync(stream).isCharacterDevice() && process.getBuiltinModule("node:tty").isatty(stream);
  } catch {
    return false;
  }
}

/** A line for people or scripts, made safe for a terminal. */
export function say(line: string): void {
  writeExactly(STDOUT, `${printable(line)}\n`);
}

export function sayJson(value: unknown): void {
  say(JSON.stringify(value, null, isTerminal(STDOUT) ? 2 : undefined));
}

/** A stored text: byte for byte, unless it goes to a terminal. */
export function sayRaw(text: string): void {
  if (isTerminal(STDOUT)) say(text.replace(/\r?\n$/, ""));
  else writeExactly(STDOUT, text);
}

export function sayOnStderr(line: string): void {
  try {
    writeExactly(STDERR, `${printable(line)}\n`);
  } catch {
    // There is nowhere left to complain.
  }
}

export function warn(message: string): void {
  sayOnStderr(`warning: ${message}`);
}

/** Writes unfiltered text, so pass only iab's own or what `printable` returned. Synchronous, so an exit loses none. */
export function writeExactly(stream: 1 | 2, text: string | Buffer): void {
  if (redirected) return redirected(String(text));
  // A Windows console wants UTF-16, which only the stream knows how to give it.
  if (process.platform === "win32" && isTerminal(stream)) {
    return void (stream === STDOUT ? process.stdout : process.stderr).write(text);
  }
  const bytes = Buffer.from(text);
  for (let written = 0; written < bytes.length;) {
    try {
      written += writeSync(stream, bytes, written);
    } catch (error) {
      if (systemCode(error) === "EPIPE" || systemCode(error) === "EOF") throw READER_GONE;
      if (systemCode(error) !== "EAGAIN") throw error;
      pauseBriefly();
    }
  }
}
