// The file holds the program as chunks of text, and compiles only those that a command reaches: parsing
// all of it takes longer than a claim does.
import { chmodSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { compileFunction } from "node:vm";
import { build, type Metafile, type OutputFile, type Plugin } from "esbuild";

const root = fileURLToPath(new URL(".", import.meta.url));

// The only forms in which esbuild's minified chunks refer to each other and to the runtime's modules.
const IMPORT = /\bimport(?: ?([\w$]+|\*\s?as [\w$]+)[ ,])?(\{[\w$, ]*\})?(?:from)?"((?:chunk|node):[^"]+)";/g;
const LAZY_IMPORT = /\bimport\(("(?:chunk|node):[^"]+")\)/g;
const EXPORT = /\bexport(\{[\w$, ]*\});(?=\s*(?:$|\/[*/]))/;

// Neither `import` statements nor CommonJS's `require`: the file must run under any name, in any package.
const LOADER = `(start => process.getBuiltinModule ? start(process.getBuiltinModule)
  : import("node:module").then(module => start(module.createRequire(process.argv[1]))))(builtIn => {
  const loaded = {};
  const load = name => {
    if (!name.startsWith("chunk:")) return builtIn(name);
    if (name in loaded) return loaded[name];
    const text = String(chunks[name]), code = JSON.parse(text.slice(text.indexOf("//") + 2, -1));
    return loaded[name] = Function("require", code)(load);
  };
  load("chunk:/iab.js");
});`;

/** A `*.embed.ts` module runs now, and only the data that it exports goes into the file. */
const embedValues: Plugin = {
  name: "embed",
  setup(bundler) {
    bundler.onLoad({ filter: /\.embed\.ts$/ }, async ({ path }) => ({
      contents: Object.entries(await import(pathToFileURL(path).href))
        .map(([name, value]) =>
          `export const ${name} = JSON.parse(${JSON.stringify(JSON.stringify(value))});`
        )
        .join("\n"),
    }));
  },
};

/** The MCP server brings its own validator. The SDK's default one, ajv, is half of the SDK's size. */
const withoutAjv: Plugin = {
  name: "without-ajv",
  setup(bundler) {
    bundler.onLoad({ filter: /[\\/]validation[\\/]ajv-provider\.js$/ }, () => ({
      contents: "export const AjvJsonSchemaValidator = undefined;",
    }));
  },
};

/** The SDK builds a schema for every message of the protocol as it loads. Marked as pure, the unused ones go. */
const withoutUnusedSchemas: Plugin = {
  name: "without-unused-schemas",
  setup(bundler) {
    bundler.onLoad({ filter: /[\\/]sdk[\\/]dist[\\/]esm[\\/]types\.js$/ }, ({ path }) => ({
      // A declaration ends at the semicolon before the next line that is not indented and closes nothing.
      contents: readFileSync(path, "utf8").replace(
        /^((?:export )?const \w+Schema = )([^]*?);$(?=\n[^\s})\]])/gm,
        "$1/* @__PURE__ */ (() => $2)();",
      ),
    }));
  },
};

/** Gives the runtime's modules one spelling, whichever a library uses. */
const prefixBuiltIns: Plugin = {
  name: "prefix-built-ins",
  setup(bundler) {
    bundler.onResolve(
      { filter: /^[a-z_/]+$/ },
      ({ path }) => isBuiltin(path) ? { path: `node:${path}`, external: true } : undefined,
    );
  },
};

const { outputFiles, metafile } = await build({
  absWorkingDir: root,
  entryPoints: ["iab.ts"],
  bundle: true,
  splitting: true,
  format: "esm",
  outdir: "dist",
  publicPath: "chunk:",
  chunkNames: "[hash]",
  minify: true,
  platform: "node",
  mainFields: ["module", "main"],
  target: "es2022",
  write: false,
  metafile: true,
  plugins: [embedValues, withoutAjv, withoutUnusedSchemas, prefixBuiltIns],
});

/** A chunk as the body of a function that takes `require` and returns the exports, which never change. */
function functionBody({ path, text }: OutputFile): string {
  const imports: string[] = [];
  const body = text.replace(IMPORT, (_, whole = "", names = "", from) => {
    const targets = [whole.replace(/^\*\s?as /, ""), names.replaceAll(" as ", ":")].filter(Boolean);
    // A chunk that is imported for no name is one that another of these needs, and loads.
    imports.push(targets.map((target) => `var ${target}=require("${from}");`).join(""));
    return "";
  })
    .replace(LAZY_IMPORT, (_, from) => `Promise.resolve(${from}).then(require)`)
    .replace(EXPORT, (_, names) => `return${names.replace(/([\w$]+) as ([\w$]+)/g, "$2:$1")};`);
  const output = metafile.outputs[`dist/${basename(path)}`]!;
  const expected = output.imports
    .filter(({ kind }) => kind === "import-statement" || kind === "dynamic-import").length;
  const found = imports.length + (text.match(LAZY_IMPORT)?.length ?? 0);
  if (found !== expected) throw new Error(`${path} has ${expected} imports, but ${found} were recognised`);
  const code = `"use strict";${imports.join("")}${body}//# sourceURL=${sourceOf(output)}`;
  compileFunction(code, ["require"], { filename: path });
  return code;
}

/** What a stack trace calls a chunk. */
function sourceOf({ inputs }: Metafile["outputs"][string]): string {
  return basename(Object.keys(inputs).at(-1) ?? "exports");
}

/** One character beyond ASCII would make the runtime hold the whole file at two bytes each. */
function asciiJson(text: string): string {
  const escape = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/[\x80-\uffff]/g, escape);
}

// A comment is the text that a parser passes fastest, and a function can be asked for its own source.
const chunks = outputFiles.map((file) =>
  `"chunk:/${basename(file.path)}"(){\n//${asciiJson(functionBody(file))}\n}`
);
const script = `#!/usr/bin/env node
// The program is in the comments below, and each part is compiled when it is first needed. Do not minify this file.
const chunks = {\n${chunks.join(",\n")}\n};
${LOADER}
`;

const target = join(root, "dist", "iab.mjs");
mkdirSync(join(root, "dist"), { recursive: true });
writeFileSync(`${target}.new`, script);
chmodSync(`${target}.new`, 0o755);
renameSync(`${target}.new`, target);
writeFileSync(join(root, "dist", "meta.json"), JSON.stringify(metafile));
