// Reads a user's text from a file or a pipe, with a limit on its size.
import { closeSync, openSync, readSync } from "node:fs";
import { BusError, messageOf, systemCode } from "../base/errors.ts";
import { tooLarge } from "../bus/schemas.ts";

const CHUNK = 256 * 1024;

export function readTextFile(path: string, maxBytes: number): string {
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    return readText(file, path, maxBytes);
  } catch (error) {
    if (error instanceof BusError) throw error;
    const cause = { ENOENT: "there is no such file", EISDIR: "it is a folder" }[systemCode(error) ?? ""];
    throw new BusError("invalid", `cannot read ${path}: ${cause ?? messageOf(error)}. Check the path.`);
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** Reads to the end, but gives up on an endless input as soon as it cannot fit in `maxBytes` of UTF-8. */
export function readText(file: number, name: string, maxBytes: number): string {
  // UTF-16 takes up to twice the bytes, after its mark.
  const mostBytes = 2 * maxBytes + 2;
  const chunks: Buffer[] = [];
  const buffer = Buffer.allocUnsafe(CHUNK);
  for (let total = 0, count; (count = readSome(file, buffer)) > 0;) {
    chunks.push(Buffer.from(buffer.subarray(0, count)));
    if ((total += count) > mostBytes) throw new BusError("invalid", `${name} ${tooLarge(maxBytes)}.`);
  }
  const text = decodeText(Buffer.concat(chunks), name);
  if (Buffer.byteLength(text) > maxBytes) throw new BusError("invalid", `${name} ${tooLarge(maxBytes)}.`);
  return text;
}

/** A byte-order mark selects the encoding and is dropped; without one the text has to be UTF-8. */
export function decodeText(bytes: Buffer, name: string): string {
  const mark = bytes.length >= 2 ? bytes.readUInt16BE(0) : 0;
  const encoding = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8";
  let text;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new BusError(
      "invalid",
      `${name} is not valid ${encoding.toUpperCase()}: it is probably binary, cut short, or in a Windows code ` +
        "page. Save it as UTF-8 (in PowerShell, -Encoding UTF8).",
    );
  }
  if (!text.includes("\0")) return text;
  throw new BusError(
    "invalid",
    `${name} contains NUL: it is probably binary, or UTF-16 without a byte-order mark. Save it as UTF-8.`,
  );
}

/** Blocks for a millisecond, before another try at a pipe that its other end has made non-blocking. */
export function pauseBriefly(): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
}

function readSome(file: number, buffer: Buffer): number {
  for (;;) {
    try {
      return readSync(file, buffer, 0, buffer.length, null);
    } catch (error) {
      // Windows reports the end of a pipe as an error.
      if (systemCode(error) === "EOF") return 0;
      if (systemCode(error) !== "EAGAIN") throw error;
      pauseBriefly();
    }
  }
}
