// Turns esbuild's modules into function bodies, which the built file can compile from text.
import { basename } from "node:path";
import { compileFunction } from "node:vm";
import type { Metafile, OutputFile } from "esbuild";
import type { Mark } from "../runtime/stack-traces.ts";
import { marksIn } from "./source-map.ts";

// The only forms in which esbuild's minified chunks refer to each other and to the runtime's modules.
const IMPORT = /\bimport(?: ?([\w$]+|\*\s?as [\w$]+)[ ,])?(\{[\w$, ]*\})?(?:from)?"((?:chunk|node):[^"]+)";/g;
const LAZY_IMPORT = /\bimport\(("(?:chunk|node):[^"]+")\)/g;
const EXPORT = /\bexport(\{[\w$, ]*\});(?=\s*(?:$|\/[*/]))/g;

export interface Chunk {
  name: string;
  /** The body of a function that takes `require` and returns the exports, which never change. */
  code: string;
  marks: Mark[];
}

interface Edit {
  start: number;
  end: number;
  text: string;
}

export function chunksOf(files: OutputFile[], metafile: Metafile): Chunk[] {
  return files.filter(({ path }) => path.endsWith(".js")).map(({ path, text }) => {
    const name = `chunk:/${basename(path)}`;
    const edits = editsToFunctionBody(name, text, metafile.outputs[`dist/${basename(path)}`]!);
    const body = edits.reduceRight(
      (code, edit) => code.slice(0, edit.start) + edit.text + code.slice(edit.end),
      text,
    );
    // Stack traces give a chunk this name, by which lib/runtime/stack-traces.ts finds its marks.
    const code = `${body}//# sourceURL=${name}`;
    // Throws on an `import` or `export` statement that the patterns above have missed.
    compileFunction(code, ["require"], { filename: name });
    const sourceMap = files.find((file) => file.path === `${path}.map`)!;
    return { name, code, marks: afterEdits(marksIn(text, sourceMap.text), edits) };
  });
}

/** In the order of their places in the text. */
function editsToFunctionBody(name: string, text: string, output: Metafile["outputs"][string]): Edit[] {
  const [imports, lazyImports] = [[...text.matchAll(IMPORT)], [...text.matchAll(LAZY_IMPORT)]];
  const expected = output.imports
    .filter(({ kind }) => kind === "import-statement" || kind === "dynamic-import").length;
  const found = imports.length + lazyImports.length;
  if (found !== expected) throw new Error(`${name} has ${expected} imports, but ${found} were recognised`);
  // An import that names nothing is dropped: the chunks that need its chunk load it themselves.
  const requires = imports.flatMap(([, whole = "", names = "", from]) =>
    [whole.replace(/^\*\s?as /, ""), names.replaceAll(" as ", ":")].filter(Boolean)
      .map((target) => `var ${target}=require("${from}");`)
  );
  const replace = ({ index, 0: old }: RegExpExecArray, text: string): Edit => ({
    start: index,
    end: index + old.length,
    text,
  });
  return [
    { start: 0, end: 0, text: `"use strict";${requires.join("")}` },
    ...imports.map((match) => replace(match, "")),
    ...lazyImports.map((match) => replace(match, `Promise.resolve(${match[1]}).then(require)`)),
    ...[...text.matchAll(EXPORT)].map((match) =>
      replace(match, `return${match[1]!.replace(/([\w$]+) as ([\w$]+)/g, "$2:$1")};`)
    ),
  ].sort((a, b) => a.start - b.start);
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
