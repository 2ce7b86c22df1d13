import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { BUILT, ROOT, scratchProject } from "../support/product.ts";
import { test } from "../support/scratch.ts";

test("IAB_DEBUG=1 leads to the line that threw, below a comment that names its source file", async (t) => {
  const project = scratchProject(t, { agents: [{ name: "kimi" }], env: { IAB_DEBUG: "1" } });
  const { stderr } = await project.run("do", " ");
  const [, line] = /^ +at .*iab\.mjs:(\d+):\d+/m.exec(stderr);
  const above = readFileSync(BUILT, "utf8").split("\n").slice(0, line);
  assert.match(above.at(-1), /throw new BusError\(/);
  const file = above.findLast((text) => text.startsWith("// lib/")).slice("// ".length);
  assert.match(readFileSync(`${ROOT}/${file}`, "utf8"), /throw new BusError\(/);
});
