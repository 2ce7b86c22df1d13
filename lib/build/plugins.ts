import { isBuiltin } from "node:module";
import { pathToFileURL } from "node:url";
import type { Metafile, Plugin } from "esbuild";

/**
 * A `*.embed.ts` module runs now, and only the data that it exports goes into the file. One that bundles
 * code itself also exports `METAFILES`, which is added to `metafiles` so that its packages get their notices.
 */
export function embedValues(metafiles: Metafile[]): Plugin {
  return {
    name: "embed",
    setup(bundler) {
      bundler.onLoad({ filter: /\.embed\.ts$/ }, async ({ path }) => {
        const { METAFILES = [], ...values } = await import(pathToFileURL(path).href);
        metafiles.push(...METAFILES);
        const declarations = Object.entries(values).map(([name, value]) =>
          `export const ${name} = JSON.parse(${JSON.stringify(JSON.stringify(value))});`
        );
        return { contents: declarations.join("\n") };
      });
    },
  };
}

/** Gives the runtime's modules one spelling, whichever a library uses. */
export const prefixBuiltIns: Plugin = {
  name: "prefix-built-ins",
  setup(bundler) {
    bundler.onResolve(
      { filter: /^[a-z_/]+$/ },
      ({ path }) => isBuiltin(path) ? { path: `node:${path}`, external: true } : undefined,
    );
  },
};
