// Bundles iab.ts and its packages into dist/iab.mjs, one readable script that needs no other file.
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Metafile } from "esbuild";
import { embedValues } from "./lib/build/embed.ts";
import { licenceNotices } from "./lib/build/licences.ts";

// The file may be renamed, and so be run as an ES module or as CommonJS. It therefore has no `import` statement,
// and makes its own `require`. The parentheses around the function let Node's compile cache hold its code.
const BANNER =
  `// iab, the inter-agent bus. A comment names the source of each part, and the licences are at the end.
(async (program) => {
  const builtIn = process.getBuiltinModule ?? (await import("node:module")).createRequire(process.argv[1]);
  // An import looks at each of a module's own properties, and process.title aborts Node 22 in some Windows consoles.
  program((name) => /^(node:)?process$/.test(name) ? Object.create(process) : builtIn(name));
})((function (require) {
"use strict";`;

const root = fileURLToPath(new URL(".", import.meta.url));
const embeddedBundles: Metafile[] = [];

const { outputFiles, metafile } = await build({
  absWorkingDir: root,
  entryPoints: ["iab.ts"],
  bundle: true,
  format: "cjs",
  platform: "node",
  mainFields: ["module", "main"],
  target: "es2022",
  banner: { js: `#!/usr/bin/env node\n${BANNER}` },
  footer: { js: "}));" },
  write: false,
  metafile: true,
  plugins: [embedValues(embeddedBundles)],
});

const notices = licenceNotices(root, [metafile, ...embeddedBundles]).replace(/^/gm, "// ").replace(
  / $/gm,
  "",
);

// esbuild leaves regular expressions and comments unescaped. One character beyond ASCII makes the runtime hold the
// whole file at two bytes each, and adds a tenth to the cost of a short command.
const script = `${outputFiles[0]!.text}\n${notices}\n`
  .replace(/[\x80-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

// Renamed into place, since a process may be starting from the old file.
const target = join(root, "dist", "iab.mjs");
mkdirSync(join(root, "dist"), { recursive: true });
writeFileSync(`${target}.new`, script, { mode: 0o755 });
renameSync(`${target}.new`, target);
writeFileSync(join(root, "dist", "meta.json"), JSON.stringify(metafile));
