import { chmodSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build, type BuildOptions, type Plugin } from "esbuild";

const root = fileURLToPath(new URL(".", import.meta.url));
const common = {
  absWorkingDir: root,
  bundle: true,
  minify: true,
  platform: "node",
  mainFields: ["module", "main"],
  target: "es2022",
  write: false,
  supported: { "dynamic-import": false },
} satisfies BuildOptions;

/** A `*.vendor.ts` module becomes a string that is compiled on first use, so other commands never parse it. */
const vendorAsText: Plugin = {
  name: "vendor",
  setup(bundler) {
    bundler.onResolve({ filter: /\.vendor\.ts$/ }, ({ path, resolveDir }) => ({
      path: join(resolveDir, path),
      namespace: "vendor",
    }));
    bundler.onLoad({ filter: /./, namespace: "vendor" }, async ({ path }) => {
      const { outputFiles } = await build({ ...common, entryPoints: [path], format: "cjs" });
      const code = JSON.stringify(outputFiles[0]?.text);
      return {
        contents: `require("node:vm").compileFunction(${code}, ["module", "require"])(module, require);`,
      };
    });
  },
};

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

// Neither `import` statements nor CommonJS's `require`: the file must run under any name, in any package.
const { outputFiles, metafile } = await build({
  ...common,
  entryPoints: ["iab.ts"],
  format: "iife",
  metafile: true,
  plugins: [vendorAsText, embedValues],
  banner: {
    js: `#!/usr/bin/env node
(start=>process.getBuiltinModule?start(process.getBuiltinModule):import("node:module").then(m=>start(m.createRequire(process.argv[1]))))((function(require){"use strict";`,
  },
  footer: { js: "}));" },
});

const target = join(root, "dist", "iab.mjs");
mkdirSync(join(root, "dist"), { recursive: true });
writeFileSync(`${target}.new`, outputFiles[0]?.contents ?? "");
chmodSync(`${target}.new`, 0o755);
renameSync(`${target}.new`, target);
writeFileSync(join(root, "dist", "meta.json"), JSON.stringify(metafile));
