// Changes to libraries' source. Each fails the build when a new version of its library no longer fits it.
import { readFileSync } from "node:fs";
import type { Plugin } from "esbuild";

/** The MCP server brings its own validator. The SDK's default one, ajv, is half of the SDK's size. */
export const withoutAjv = rewrite("without-ajv", /[\\/]validation[\\/]ajv-provider\.js$/, (source) => {
  const exported = source.match(/^export\b.*/gm) ?? [];
  if (exported.join() !== "export class AjvJsonSchemaValidator {") return undefined;
  return "export const AjvJsonSchemaValidator = undefined;";
});

/** The SDK builds a schema for every message of the protocol as it loads. Marked as pure, the unused ones go. */
export const withoutUnusedSchemas = rewrite(
  "without-unused-schemas",
  /[\\/]sdk[\\/]dist[\\/]esm[\\/]types\.js$/,
  (source) => {
    // A declaration ends at the semicolon before the next line that is not indented and closes nothing.
    const declaration = /^((?:export )?const \w+Schema = )([^]*?);$(?=\n[^\s})\]])/gm;
    const declared = source.match(/\b(?:const|let|var) \w+Schema\b/g)?.length;
    if (!declared || source.match(declaration)?.length !== declared) return undefined;
    return source.replace(declaration, "$1/* @__PURE__ */ (() => $2)();");
  },
);

/** `change` returns undefined for a source that it does not recognise. */
function rewrite(name: string, file: RegExp, change: (source: string) => string | undefined): Plugin {
  const outdated = (cause: string) => ({
    errors: [{ text: `The rewrite ${name} ${cause}. Update or remove it in lib/build/rewrites.ts.` }],
  });
  return {
    name,
    setup(bundler) {
      let found = false;
      bundler.onLoad({ filter: file }, ({ path }) => {
        found = true;
        const contents = change(readFileSync(path, "utf8"));
        return contents === undefined ? outdated(`no longer matches ${path}`) : { contents };
      });
      bundler.onEnd(({ errors }) => found || errors.length > 0 ? undefined : outdated("found no file"));
    },
  };
}
