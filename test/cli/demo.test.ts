import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { scratchProject } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

function projectWithTmp(t) {
  const project = scratchProject(t);
  mkdirSync(project.env.TMPDIR = join(project.root, "tmp"));
  return project;
}

test("the demo plays its plan, away from the user's bus, and cleans up", async (t) => {
  const project = projectWithTmp(t);
  const ownBus = join(project.root, "mine.db");
  const output = await project.ok("demo", { env: { IAB_DB: ownBus, IAB_AGENT_NAME: "me" } });
  for (
    const step of [
      /scripted/,
      /builder-b +crashed/,
      /claims page, attempt 2/,
      /takes over docs/,
      /reviewer +publishes review/,
    ]
  ) {
    assert.match(output, step);
  }
  assert.deepEqual(readdirSync(project.env.TMPDIR), []);
  assert.equal(existsSync(ownBus), false);
});

test("an interrupted demo cleans up too", async (t) => {
  const project = projectWithTmp(t);
  const demo = project.start("demo");
  await eventually("a launch", () => demo.stdout().includes("launched"));
  process.kill(demo.child.pid, "SIGINT");
  assert.equal((await demo.done).code, 130);
  assert.deepEqual(readdirSync(project.env.TMPDIR), []);
});
