import { pathToFileURL } from "node:url";
import type { Metafile, Plugin } from "esbuild";

/**
 * An esbuild plugin that runs each `*.embed.ts` module during the build, and bundles only the data that it exports.
 * A module that bundles code itself also exports `METAFILES`, so that the packages in that code get licence notices.
 */
export function embedValues(metafiles: Metafile[]): Plugin {
  return {
    name: "embed",
    setup(bundler) {
      bundler.onLoad({ filter: /\.embed\.ts$/ }, async ({ path }) => {
        const { METAFILES = [], ...values } = await import(pathToFileURL(path).href);
        metafiles.push(...METAFILES);
        const declarations = Object.entries(values).map(([name, value]) =>
          `export const ${name} = ${JSON.stringify(value)};`
        );
        return { contents: declarations.join("\n") };
      });
    },
  };
}
