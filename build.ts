// Writes dist/iab.mjs. The parts of the job are in lib/build/.
import { chmodSync, mkdirSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Metafile } from "esbuild";
import { chunksOf } from "./lib/build/chunks.ts";
import { licenceNotices } from "./lib/build/licences.ts";
import { embedValues, prefixBuiltIns } from "./lib/build/plugins.ts";
import { withoutAjv, withoutUnusedSchemas } from "./lib/build/rewrites.ts";
import { script } from "./lib/build/script.ts";
import { packSourceMap } from "./lib/build/source-map.ts";

const root = fileURLToPath(new URL(".", import.meta.url));
const embeddedBundles: Metafile[] = [];

// Every command imports all of these, and runs a few. As entry points, each file gets a chunk to itself.
const ownChunks = ["lib/bus", "lib/status"].flatMap((folder) =>
  readdirSync(join(root, folder), { recursive: true, encoding: "utf8" }).filter((path) =>
    path.endsWith(".ts")
  ).sort()
    .map((path) => join(folder, path))
);

const { outputFiles, metafile } = await build({
  absWorkingDir: root,
  entryPoints: [
    { in: "iab.ts", out: "iab" },
    ...ownChunks.map((path, at) => ({ in: path, out: `part-${at}` })),
  ],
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
  sourcemap: "external",
  sourcesContent: false,
  plugins: [embedValues(embeddedBundles), withoutAjv, withoutUnusedSchemas, prefixBuiltIns],
});

const chunks = await chunksOf(outputFiles, metafile);
const notices = licenceNotices(root, [metafile, ...embeddedBundles]);

const target = join(root, "dist", "iab.mjs");
mkdirSync(join(root, "dist"), { recursive: true });
writeFileSync(`${target}.new`, script(chunks, packSourceMap(chunks), notices));
chmodSync(`${target}.new`, 0o755);
renameSync(`${target}.new`, target);
writeFileSync(join(root, "dist", "meta.json"), JSON.stringify(metafile));
