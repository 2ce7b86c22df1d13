import assert from "node:assert/strict";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as nodeTest } from "node:test";

const TEST_TIMEOUT = 240_000;
// CI runs on Linux and installs every program that a test needs, so a skip there would hide a fault.
const MAY_SKIP = process.env.CI !== "true" || process.platform !== "linux";

/** `node:test`, with `t.defer(cleanup)` that runs last to first on Node and Deno alike, and `t.folder()`. */
export function test(name, ...rest) {
  const body = rest.pop();
  if (rest[0]?.skip && !MAY_SKIP) return nodeTest(name, () => assert.fail(`skipped in CI: ${rest[0].skip}`));
  return nodeTest(name, { timeout: TEST_TIMEOUT, ...rest[0] }, async ({ signal }) => {
    const cleanups = [];
    const t = {
      defer: (cleanup) => cleanups.push(cleanup),
      folder() {
        const folder = realpathSync(mkdtempSync(join(tmpdir(), "iab-test-")));
        t.defer(() => rmSync(folder, { recursive: true, force: true, maxRetries: 20 }));
        return folder;
      },
    };
    try {
      // A test that times out is cleaned up too, or what it has started would keep the whole suite waiting.
      await Promise.race([body(t), new Promise((resolve) => signal?.addEventListener("abort", resolve))]);
    } finally {
      for (const cleanup of cleanups.reverse()) await cleanup();
    }
  });
}

/** Resolves to the first truthy value of `look`. The limit only turns a hang into a message. */
export async function eventually(what, look, limitMs = 90_000) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline;) {
    const found = await look();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
  throw new Error(`never happened: ${what}`);
}
