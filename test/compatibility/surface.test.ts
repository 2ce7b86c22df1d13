import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "../support/product.ts";
import { test } from "../support/scratch.ts";
import { referencePage, surfaceLines } from "./surface.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8").replaceAll("\r\n", "\n");
const promised = read("test/compatibility/surface.txt").trim().split("\n");

test("no command, flag, tool parameter, operation or roster key has been removed", () => {
  const present = new Set(surfaceLines());
  assert.deepEqual(promised.filter((line) => !present.has(line)), []);
});

test("the snapshot and the reference are up to date (npm run docs)", () => {
  assert.deepEqual(surfaceLines().filter((line) => !promised.includes(line)), []);
  assert.equal(read("docs/reference.md"), referencePage());
});

test("the README lists every page, and every link between the pages leads somewhere", () => {
  const pages = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md")).map((name) =>
    `docs/${name}`
  );
  assert.deepEqual(pages.filter((page) => !read("README.md").includes(`(${page})`)), []);
  for (const page of ["README.md", ...pages]) {
    for (const [, target] of read(page).matchAll(/\]\((?!https?:|#)([^)#\s]+)/g)) {
      assert.ok(existsSync(join(ROOT, dirname(page), target)), `${page} links to ${target}`);
    }
  }
});
