// Runs at build time: the page's files travel inside the one script.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const source = (name: string) => fileURLToPath(new URL(`page/${name}`, import.meta.url));

async function bundled(name: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [source(name)],
    bundle: true,
    minify: true,
    target: "es2022",
    write: false,
  });
  return outputFiles[0]!.text;
}

export const ASSETS = [
  { name: "", type: "text/html", text: readFileSync(source("index.html"), "utf8") },
  { name: "icon.svg", type: "image/svg+xml", text: readFileSync(source("icon.svg"), "utf8") },
  { name: "page.css", type: "text/css", text: await bundled("page.css") },
  { name: "page.js", type: "text/javascript", text: await bundled("main.ts") },
];
