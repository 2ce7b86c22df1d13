// Writes dist/iab.mjs. The parts of the job are in lib/build/.
import { chmodSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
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
  sourcemap: "external",
  sourcesContent: false,
  plugins: [embedValues(embeddedBundles), withoutAjv, withoutUnusedSchemas, prefixBuiltIns],
});

const chunks = chunksOf(outputFiles, metafile);
const notices = licenceNotices(root, [metafile, ...embeddedBundles]);

const target = join(root, "dist", "iab.mjs");
mkdirSync(join(root, "dist"), { recursive: true });
writeFileSync(`${target}.new`, script(chunks, packSourceMap(chunks), notices));
chmodSync(`${target}.new`, 0o755);
renameSync(`${target}.new`, target);
writeFileSync(join(root, "dist", "meta.json"), JSON.stringify(metafile));
