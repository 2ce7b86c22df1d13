// The built file holds the program as chunks of text, and compiles only those that a command reaches:
// parsing all of it takes longer than a claim does.
import { brotliCompressSync, constants } from "node:zlib";
import { ascii, type Chunk, CHUNK_PARAMETERS } from "./chunks.ts";

const LARGE_CHUNK = 15_000;

const HEADER = `#!/usr/bin/env node
// The program is in the comments below, and each part is compiled when it is first needed. Do not minify this file.
// The licences of the packages in it are at the end.`;

// Neither `import` statements nor CommonJS's `require`: the file must run under any name, in any package.
// Importing `node:process` reads each of its own properties, and on reading `title` Node 22 aborts in a Windows
// console that has none. So packages get an object that only inherits them.
const LOADER = `(start => process.getBuiltinModule ? start(process.getBuiltinModule)
  : import("node:module").then(module => start(module.createRequire(process.argv[1]))))(builtIn => {
  const loaded = {}, standIns = {};
  const builtText = name => {
    const source = String(chunks[name]), text = source.slice(source.indexOf("//") + 2, -2);
    if (text[0] !== "#") return text.replaceAll("\\f", "\\n");
    return String(builtIn("node:zlib").brotliDecompressSync(Buffer.from(text.slice(1), "base64")));
  };
  const load = name => {
    if (!name.startsWith("chunk:")) return name === "node:process" ? Object.create(process) : builtIn(name);
    if (!(name in loaded)) {
      Function("${CHUNK_PARAMETERS}", builtText(name))(load, loadLater, exports => loaded[name] = exports, builtText);
    }
    return loaded[name] ??= {};
  };
  // A stand-in loads its module when an export is first read, and inherits from it from then on.
  const unloaded = new Proxy({}, {
    get: (_, key, standIn) => Object.setPrototypeOf(standIn, load(standIn.standsFor))[key],
  });
  const loadLater = name => loaded[name] ?? (standIns[name] ??= { __proto__: unloaded, standsFor: name });
  load("chunk:/iab.js");
});`;

export function script(chunks: Chunk[], sourceMap: string, notices: string): string {
  // A line comment is the text that a parser passes fastest, and a function can be asked for its own source.
  const stored = (name: string, text: string) => `"${name}"(){\n//${packed(text)}\n}`;
  const entries = [...chunks.map(({ name, code }) => stored(name, code)), stored("source map", sourceMap)];
  const footer = notices.split("\n").map((line) => `// ${line}`.trimEnd()).join("\n");
  return ascii(`${HEADER}\nconst chunks = {\n${entries.join(",\n")}\n};\n${LOADER}\n\n${footer}\n`);
}

/**
 * The text on one line, with form feeds for its line ends. Every command reads the whole file, so a large text, which
 * is a library that few need, is compressed instead, and marked by `#`.
 */
function packed(text: string): string {
  if (/[\f\r]/.test(text)) throw new Error("a chunk has a raw form feed or carriage return");
  const line = text.replaceAll("\n", "\f");
  if (text.length < LARGE_CHUNK) return line;
  const brotli = brotliCompressSync(text, { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } }).toString(
    "base64",
  );
  return brotli.length < text.length / 2 ? `#${brotli}` : line;
}
