// The built file holds the program as chunks of text, and compiles only those that a command reaches:
// parsing all of it takes longer than a claim does.
import { brotliCompressSync, constants } from "node:zlib";
import { type Chunk, CHUNK_PARAMETERS } from "./chunks.ts";

const LARGE_CHUNK = 15_000;

const HEADER = `#!/usr/bin/env node
// The program is in the comments below, and each part is compiled when it is first needed. Do not minify this file.
// The licences of the packages in it are at the end.`;

// Neither `import` statements nor CommonJS's `require`: the file must run under any name, in any package.
const LOADER = `(start => process.getBuiltinModule ? start(process.getBuiltinModule)
  : import("node:module").then(module => start(module.createRequire(process.argv[1]))))(builtIn => {
  const loaded = {};
  const builtText = name => {
    const text = String(chunks[name]), stored = JSON.parse(text.slice(text.indexOf("//") + 2, -1));
    return stored.brotli ? String(builtIn("node:zlib").brotliDecompressSync(Buffer.from(stored.brotli, "base64"))) : stored;
  };
  const load = name => {
    if (!name.startsWith("chunk:")) return builtIn(name);
    if (!(name in loaded)) {
      Function("${CHUNK_PARAMETERS}", builtText(name))(load, loadLater, exports => loaded[name] = exports, builtText);
    }
    return loaded[name] ??= {};
  };
  // Stands in for a chunk until one of its exports is read, and then has itself replaced by the chunk.
  const loadLater = (name, replace) => loaded[name] ?? new Proxy({}, { get: (_, key) => replace(load(name))[key] });
  load("chunk:/iab.js");
});`;

export function script(chunks: Chunk[], sourceMap: string, notices: string): string {
  // A line comment is the text that a parser passes fastest, and a function can be asked for its own source.
  const stored = (name: string, text: string) => `"${name}"(){\n//${JSON.stringify(packed(text))}\n}`;
  const entries = [...chunks.map(({ name, code }) => stored(name, code)), stored("source map", sourceMap)];
  const footer = notices.split("\n").map((line) => `// ${line}`.trimEnd()).join("\n");
  return ascii(`${HEADER}\nconst chunks = {\n${entries.join(",\n")}\n};\n${LOADER}\n\n${footer}\n`);
}

/** Every command reads the whole file, so the large chunks, which are libraries that few need, are compressed. */
function packed(text: string): string | { brotli: string } {
  if (text.length < LARGE_CHUNK) return text;
  const brotli = brotliCompressSync(text, { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } }).toString(
    "base64",
  );
  return brotli.length < text.length / 2 ? { brotli } : text;
}

/** One character beyond ASCII would make the runtime hold the whole file at two bytes each. */
function ascii(text: string): string {
  return text.replace(/[\x80-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
