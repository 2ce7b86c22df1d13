import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { ROOT } from "./support/product.ts";
import { test } from "./support/scratch.ts";

const LAYERS = [
  "build",
  "cli",
  "mcp ui",
  "setup",
  "compat hub",
  "import",
  "connect",
  "status",
  "plans",
  "runner",
  "git",
  "clients",
  "runtime",
  "project",
  "bus",
  "store",
  "base",
];

/** Read from the source, since a bundler's list leaves out the imports of types. */
function importsIn(path, source) {
  return [...source.matchAll(/(?:\bfrom |\bimport |\bimport\(\s*|\bgetBuiltinModule(?:\?\.)?\()"([^"\s]+)"/g)]
    .map(([, target]) => target.startsWith(".") ? posix.join(posix.dirname(path), target) : target);
}

function findCycle(graph) {
  const cleared = new Set();
  const visit = (path, trail) => {
    if (trail.includes(path)) return [...trail.slice(trail.indexOf(path)), path];
    if (cleared.has(path)) return undefined;
    for (const target of graph.get(path) ?? []) {
      const cycle = visit(target, [...trail, path]);
      if (cycle) return cycle;
    }
    cleared.add(path);
  };
  return [...graph.keys()].map((path) => visit(path, [])).find(Boolean);
}

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const paths = readdirSync(join(ROOT, "lib"), { recursive: true })
  .map((path) => `lib/${path.replaceAll("\\", "/")}`).filter((path) => /\.tsx?$/.test(path));
const sources = new Map(paths.map((path) => [path, importsIn(path, read(path))]));
const folderOf = (path) => /^lib\/(\w+)\//.exec(path)?.[1];
const depthOf = (folder) => LAYERS.findIndex((layer) => layer.split(" ").includes(folder));
const rules = [...sources].filter(([path]) => folderOf(path) === "bus");

test("the checks see every form of import, and a cycle through any of them", () => {
  const forms = [
    'import { b } from "./b.ts";',
    'import type { B } from "./b.ts";',
    'import {\n  type B,\n} from "./b.ts";',
    'export { b } from "./b.ts";',
    'import "./b.ts";',
    'const { b } = await import("./b.ts");',
    'await import(\n  "./b.ts"\n);',
    'type B = typeof import("./b.ts");',
  ];
  for (const form of forms) {
    const graph = new Map([["lib/a.ts", importsIn("lib/a.ts", form)], ["lib/b.ts", ["lib/a.ts"]]]);
    assert.deepEqual(findCycle(graph), ["lib/a.ts", "lib/b.ts", "lib/a.ts"], form);
  }
});

test("imports point down the layers", () => {
  assert.ok(sources.size > 50 && sources.has("lib/ui/page/main.tsx"));
  for (const [path, imports] of sources) {
    const from = folderOf(path);
    assert.notEqual(depthOf(from), -1, `${path} is in no layer`);
    for (const to of imports.filter((target) => folderOf(target) && folderOf(target) !== from)) {
      assert.ok(depthOf(folderOf(to)) > depthOf(from), `${path} imports ${to}`);
    }
  }
});

test("no file imports itself, however indirectly", () => {
  assert.equal(findCycle(sources)?.join(" > "), undefined);
});

test("the rules touch no file, process, environment or date of their own", () => {
  for (const [path, imports] of rules) {
    assert.deepEqual(imports.filter((target) => target.startsWith("node:")), [], path);
    assert.doesNotMatch(read(path), /\bprocess\.\w|Date\.now|new Date\(\)/, path);
  }
});

test("the rules load as one piece", () => {
  for (const [path] of rules) assert.doesNotMatch(read(path), /\bimport\(/, path);
});
