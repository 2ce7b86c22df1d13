import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/product.ts";
import { test } from "../support/scratch.ts";
import { referencePage } from "./reference.ts";
import { surfaceLines } from "./surface.ts";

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
