// The built file holds the program as chunks of text, and compiles only those that a command reaches:
// parsing all of it takes longer than a claim does.
import type { Chunk } from "./chunks.ts";

const HEADER = `#!/usr/bin/env node
// The program is in the comments below, and each part is compiled when it is first needed. Do not minify this file.
// The licences of the packages in it are at the end.`;

// Neither `import` statements nor CommonJS's `require`: the file must run under any name, in any package.
const LOADER = `(start => process.getBuiltinModule ? start(process.getBuiltinModule)
  : import("node:module").then(module => start(module.createRequire(process.argv[1]))))(builtIn => {
  const loaded = {};
  const builtText = name => {
    const text = String(chunks[name]);
    return JSON.parse(text.slice(text.indexOf("//") + 2, -1));
  };
  const load = name => {
    if (!name.startsWith("chunk:")) return builtIn(name);
    if (name in loaded) return loaded[name];
    return loaded[name] = Function("require", "builtText", builtText(name))(load, builtText);
  };
  load("chunk:/iab.js");
});`;

export function script(chunks: Chunk[], sourceMap: string, notices: string): string {
  // A line comment is the text that a parser passes fastest, and a function can be asked for its own source.
  const stored = (name: string, text: string) => `"${name}"(){\n//${JSON.stringify(text)}\n}`;
  const entries = [...chunks.map(({ name, code }) => stored(name, code)), stored("source map", sourceMap)];
  const footer = notices.split("\n").map((line) => `// ${line}`.trimEnd()).join("\n");
  return ascii(`${HEADER}\nconst chunks = {\n${entries.join(",\n")}\n};\n${LOADER}\n\n${footer}\n`);
}

/** One character beyond ASCII would make the runtime hold the whole file at two bytes each. */
function ascii(text: string): string {
  return text.replace(/[\x80-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
