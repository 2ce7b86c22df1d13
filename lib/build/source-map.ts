// Cuts esbuild's source maps down to what a stack trace needs. Every command reads the whole built file,
// and the full maps would nearly double it.
import { brotliCompressSync } from "node:zlib";
import { decode } from "@jridgewell/sourcemap-codec";
import type { Mark, PackedMarks } from "../runtime/stack-traces.ts";

const DECLARES_NEXT = /\b(?:function|class)[ *]$/;
const PRIVATE_METHOD = /^#[\w$]+\(/;
const IS_GIVEN_A_FUNCTION = /^#?[\w$]+=(?:async\b|function\b|class\b|\(|[\w$]+=>)/;

/** A mark wherever a minified chunk moves on to another line of source, or names a function or class. */
export function marksIn(code: string, sourceMap: string): Mark[] {
  const { mappings, sources, names } = JSON.parse(sourceMap);
  const [marks, lines] = [[] as Mark[], code.split("\n")];
  let lineStart = 0;
  for (const [index, segments] of decode(mappings).entries()) {
    const text = lines[index]!;
    for (const [column, source, sourceLine, , nameIndex] of segments) {
      if (source === undefined || sourceLine === undefined) continue;
      const name = nameIndex !== undefined && namesFunction(text, column) ? names[nameIndex] : "";
      // The map gives paths from dist/.
      const [file, line] = [sources[source].replace(/^(\.\.\/)+/, ""), sourceLine + 1];
      const last = marks.at(-1);
      if (name || file !== last?.file || line !== last?.line) {
        marks.push({ offset: lineStart + column, file, line, name });
      }
    }
    lineStart += text.length + 1;
  }
  return marks;
}

function namesFunction(text: string, column: number): boolean {
  const [before, after] = [text.slice(0, column).slice(-10), text.slice(column)];
  return DECLARES_NEXT.test(before) || IS_GIVEN_A_FUNCTION.test(after) || PRIVATE_METHOD.test(after);
}

/** The text that lib/runtime/stack-traces.ts unpacks. */
export function packSourceMap(chunks: { name: string; marks: Mark[] }[]): string {
  const steps = (values: number[]) => values.map((value, at) => value - (values[at - 1] ?? 0));
  const packed = chunks.map(({ name, marks }): [string, PackedMarks] => [name, {
    offsetSteps: steps(marks.map(({ offset }) => offset)),
    lineSteps: steps(marks.map(({ line }) => line)),
    files: marks.map(({ file }, at) => file === marks[at - 1]?.file ? "" : file),
    names: marks.map(({ name }) => name),
  }]);
  return brotliCompressSync(JSON.stringify(Object.fromEntries(packed))).toString("base64");
}
