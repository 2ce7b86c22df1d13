import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./support/product.ts";
import { test } from "./support/scratch.ts";

const LAYERS = [
  "cli",
  "mcp hub ui",
  "setup",
  "launch",
  "reply",
  "connect",
  "runtime",
  "project",
  "bus",
  "store",
  "base",
];
const sources = Object.entries(JSON.parse(readFileSync(join(ROOT, "dist/meta.json"), "utf8")).inputs)
  .filter(([path]) => path.startsWith("lib/"));
const folderOf = (path) =>
  /(?:^|[\\/])lib[\\/](\w+)[\\/]/.exec(path.includes("node_modules") ? "" : path)?.[1];
const depthOf = (folder) => LAYERS.findIndex((layer) => layer.split(" ").includes(folder));

test("imports point down the layers", () => {
  assert.ok(sources.length > 50);
  for (const [path, { imports }] of sources) {
    const from = folderOf(path);
    assert.notEqual(depthOf(from), -1, `${path} is in no layer`);
    for (const to of imports.filter((target) => folderOf(target.path) && folderOf(target.path) !== from)) {
      assert.ok(depthOf(folderOf(to.path)) > depthOf(from), `${path} imports ${to.path}`);
    }
  }
});

test("the rules touch no file, process, environment or date of their own", () => {
  for (const [path, { imports }] of sources.filter(([path]) => folderOf(path) === "bus")) {
    assert.deepEqual(imports.filter((target) => target.path.startsWith("node:")), [], path);
    assert.doesNotMatch(readFileSync(join(ROOT, path), "utf8"), /\bprocess\.\w|Date\.now|new Date\(\)/, path);
  }
});
