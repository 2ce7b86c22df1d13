// The runner believes these counts, so they are checked against what the runtime really prints.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { countTests } from "./counts.mjs";
import { startProcess } from "./product.ts";
import { test } from "./scratch.ts";

async function countsOf(t, code, env = {}) {
  const file = join(t.folder(), "sample.test.mjs");
  writeFileSync(file, `import { test } from "${new URL("scratch.ts", import.meta.url)}";\n${code}`);
  const flags = process.versions.deno ? ["test", "-A", "--no-check"] : ["--test-reporter=spec"];
  const options = { env: { ...process.env, NODE_TEST_CONTEXT: undefined, NO_COLOR: "1", CI: "", ...env } };
  const ended = await startProcess(t, [process.execPath, ...flags, file], options).done;
  return countTests(ended.stdout, ended.code);
}

const PASS_AND_SKIP = 'test("a", () => {}); test("b", { skip: "no such program" }, () => {});';

test("passes, failures and skips are counted, and a file that crashes or is empty fails", async (t) => {
  const failing = 'test("c", () => { throw new Error(); });';
  assert.deepEqual(await countsOf(t, PASS_AND_SKIP + failing), { passed: 1, failed: 1, skipped: 1 });
  for (const code of ["throw new Error();", ""]) assert.equal((await countsOf(t, code)).failed, 1);
});

test("in CI a test fails where it would skip", { skip: process.platform !== "linux" }, async (t) => {
  assert.deepEqual(await countsOf(t, PASS_AND_SKIP, { CI: "true" }), { passed: 1, failed: 1, skipped: 0 });
});
