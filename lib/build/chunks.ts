// Turns esbuild's modules into function bodies, which the built file can compile from text. A chunk that
// another imports is compiled only when one of its exports is first used.
import { basename } from "node:path";
import { compileFunction } from "node:vm";
import { type Metafile, type OutputFile, transform } from "esbuild";
import type { Mark } from "../runtime/stack-traces.ts";
import { marksIn } from "./source-map.ts";

/** What the loader in script.ts passes to each chunk. */
export const CHUNK_PARAMETERS = ["require", "requireLater", "exported", "builtText"];

// The only forms in which esbuild's minified chunks refer to each other and to the runtime's modules.
const BARE_IMPORT = /\bimport"(?:chunk|node):[^"]+";/g;
const EXPORT = /\bexport(\{[\w$, ]*\});(?=\s*(?:$|\/[*/]))/g;
const REQUIRE = /(?:([\w$]+)=)?\brequire\(("(?:chunk|node):[^"]+")\)/g;
const LAZY_IMPORT = /\bimport\(("(?:chunk|node):[^"]+")\)/g;
const BEYOND_ASCII = /[\x80-\uffff]/g;

export interface Chunk {
  name: string;
  /** The body of a function of `CHUNK_PARAMETERS`. Its exports never change. */
  code: string;
  marks: Mark[];
}

interface Edit {
  start: number;
  end: number;
  text: string;
}

export function chunksOf(files: OutputFile[], { outputs }: Metafile): Promise<Chunk[]> {
  const textOf = new Map(files.map(({ path, text }) => [basename(path), text]));
  // A set's loop also visits what is added during it.
  const reached = new Set(["iab.js"]);
  for (const file of reached) {
    for (const { path, external } of outputs[`dist/${file}`]!.imports) {
      if (!external) reached.add(basename(path));
    }
  }
  return Promise.all([...reached].map(async (file) => {
    const name = `chunk:/${file}`;
    const expected = outputs[`dist/${file}`]!.imports
      .filter(({ kind }) => kind === "import-statement" || kind === "dynamic-import").length;
    const { code: text, map, dropped } = await toCommonJs(textOf.get(file)!, textOf.get(`${file}.map`)!);
    const edits = loaderEdits(text);
    const found = edits.length + dropped;
    if (found !== expected) throw new Error(`${name} has ${expected} imports, but ${found} were recognised`);
    edits.push({ start: 0, end: 0, text: '"use strict";' }, ...asciiEdits(text));
    edits.sort((a, b) => a.start - b.start || a.end - b.end);
    const body = edits.reduceRight(
      (code, edit) => code.slice(0, edit.start) + edit.text + code.slice(edit.end),
      text,
    );
    // Stack traces give a chunk this name, by which lib/runtime/stack-traces.ts finds its marks.
    const code = `${body}//# sourceURL=${name}`;
    // Throws on an `import` or `export` statement that the patterns above have missed.
    compileFunction(code, CHUNK_PARAMETERS, { filename: name });
    return { name, code, marks: afterEdits(marksIn(text, map), edits) };
  }));
}

/** In this form each use of an import reads a property, which is what lets the loader wait for the first use. */
async function toCommonJs(module: string, sourceMap: string) {
  // An import that names nothing is dropped: the chunks that need its chunk load it themselves. Spaces take its
  // place, so that the source map still fits.
  const text = module.replace(BARE_IMPORT, (statement) => " ".repeat(statement.length))
    .replace(EXPORT, (_, names: string) => `exported(${names.replace(/([\w$]+) as ([\w$]+)/g, "$2:$1")});`);
  const inlineMap = `//# sourceMappingURL=data:application/json;base64,${
    Buffer.from(sourceMap).toString("base64")
  }`;
  const { code, map } = await transform(`${text}\n${inlineMap}`, {
    format: "cjs",
    target: "es2022",
    sourcemap: "external",
    sourcesContent: false,
    minifyWhitespace: true,
    minifyIdentifiers: true,
  });
  return { code, map, dropped: module.match(BARE_IMPORT)?.length ?? 0 };
}

/** One for each import. */
function loaderEdits(text: string): Edit[] {
  const replace = ({ index, 0: old }: RegExpExecArray, text: string): Edit => ({
    start: index,
    end: index + old.length,
    text,
  });
  return [
    ...[...text.matchAll(REQUIRE)].map((match) => {
      const [whole, variable, target] = match;
      return replace(match, variable ? `${variable}=requireLater(${target})` : whole);
    }),
    ...[...text.matchAll(LAZY_IMPORT)].map((match) =>
      replace(match, `Promise.resolve(${match[1]}).then(require)`)
    ),
  ];
}

/** esbuild escapes everything but regular expressions. */
function asciiEdits(text: string): Edit[] {
  return [...text.matchAll(BEYOND_ASCII)].map(({ index, 0: char }) => ({
    start: index,
    end: index + 1,
    text: ascii(char),
  }));
}

/** One character beyond ASCII would make the runtime hold the whole file at two bytes each. */
export function ascii(text: string): string {
  return text.replace(BEYOND_ASCII, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Moves each mark with its code. One inside replaced text goes to the start of the replacement. */
function afterEdits(marks: Mark[], edits: Edit[]): Mark[] {
  return marks.map((mark) => {
    let { offset } = mark;
    for (const { start, end, text } of edits) {
      if (end <= mark.offset) offset += text.length - (end - start);
      else if (start < mark.offset) offset -= mark.offset - start;
    }
    return { ...mark, offset };
  });
}
