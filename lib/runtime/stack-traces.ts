// For IAB_DEBUG=1: makes stack traces name the source, where they would name the built file's minified chunks.
import { brotliDecompressSync } from "node:zlib";

/** Given by the built file's loader: a chunk's code, or the packed source map. */
declare function builtText(name: string): string;

/** The code from `offset` in a chunk up to the next mark comes from this file and line. */
export interface Mark {
  offset: number;
  file: string;
  line: number;
  /** The name in the source of the function or class whose minified name stands at `offset`, or "". */
  name: string;
}

/** A chunk's marks as columns, which compress well. Steps are from the mark before, and "" repeats its file. */
export interface PackedMarks {
  offsetSteps: number[];
  lineSteps: number[];
  files: string[];
  names: string[];
}

// Deno adds ", <anonymous>".
const FRAME = /^(.*) \((chunk:[^,:]+)(?:, <anonymous>)?:(\d+):(\d+)\)$/;
// `Function()` puts these above the body that it is given.
const HEADER_LINES = 2;

let sourceMap: Record<string, PackedMarks> | undefined;

export function mapStackTraces(): void {
  Error.prepareStackTrace = (error, frames) =>
    [String(error), ...frames.map((frame) => `    at ${inSource(String(frame))}`)].join("\n");
}

function inSource(frame: string): string {
  const [, caller, chunk, line, column] = FRAME.exec(frame) ?? [];
  if (!caller || !chunk) return frame;
  const code = builtText(chunk);
  const linesAbove = code.split("\n", Number(line) - 1 - HEADER_LINES);
  const offset = linesAbove.reduce((sum, text) => sum + text.length + 1, Number(column) - 1);
  const earlier = marksOf(chunk).filter((mark) => mark.offset <= offset);
  const here = earlier.at(-1);
  if (!here) return frame;
  // esbuild never reuses a function's short name inside it, so the nearest one before is the right one.
  const sourceName = (short: string) =>
    earlier.findLast(({ name, file, offset }) =>
      name && file === here.file && /^#?[\w$]+/.exec(code.slice(offset))?.[0] === short
    )?.name ?? short;
  // In code that was compiled from text, V8 calls every anonymous function "eval".
  const named = caller.replace(/#?[\w$]+/g, (word) => word === "eval" ? "<anonymous>" : sourceName(word));
  return `${named} (${here.file}:${here.line})`;
}

function marksOf(chunk: string): Mark[] {
  sourceMap ??= JSON.parse(brotliDecompressSync(Buffer.from(builtText("source map"), "base64")).toString());
  const { offsetSteps, lineSteps, files, names } = sourceMap![chunk]!;
  let [offset, line, file] = [0, 0, ""];
  return names.map((name, at) => ({
    offset: offset += offsetSteps[at]!,
    line: line += lineSteps[at]!,
    file: file = files[at] || file,
    name,
  }));
}
