// Bundles the page at build time, so that its files are inside the built script.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const source = (name: string) => fileURLToPath(new URL(`page/${name}`, import.meta.url));

function bundle(name: string) {
  return build({
    absWorkingDir: fileURLToPath(new URL("../..", import.meta.url)),
    entryPoints: [source(name)],
    bundle: true,
    jsx: "automatic",
    jsxImportSource: "preact",
    target: "es2022",
    write: false,
    metafile: true,
  });
}

const [style, script] = await Promise.all([bundle("style/page.css"), bundle("main.tsx")]);

/** Tells the build which packages the page holds, for their licence notices. */
export const METAFILES = [style.metafile, script.metafile];

export const ASSETS = [
  { name: "", type: "text/html", text: readFileSync(source("index.html"), "utf8") },
  { name: "icon.svg", type: "image/svg+xml", text: readFileSync(source("icon.svg"), "utf8") },
  { name: "page.css", type: "text/css", text: style.outputFiles[0]!.text },
  { name: "page.js", type: "text/javascript", text: script.outputFiles[0]!.text },
];
