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

test("the demo runs a real plan, away from the user's bus and repository, and cleans up", async (t) => {
  const project = projectWithTmp(t);
  const env = { IAB_DB: join(project.root, "mine.db"), GIT_DIR: join(project.root, "mine.git") };
  const output = await project.ok("demo", { env });
  for (
    const step of [
      /api +builder-a says: "All tests pass."[^]*they fail: a page has 49 orders/,
      /api +it edited a test.*49 orders, not 50[^]*api +reviewer approves without[^]*api +\S+ starts round 3/,
      /page +reviewer says.*proves it[^]*finding is now a test: page\.test\.mjs/,
      /docs +merged as[^]*branch +final review: reviewer approved[^]*approved the whole branch/,
      /conflicts with the branch in routes.txt/,
      /docs +builder-a hits its usage limit[^]*docs +builder-b starts round 1/,
      /3 of 3 tasks merged/,
      /git log --oneline iab\/orders\n\w+ Document both\n.*\n.*\n\w+ Start the shop/,
    ]
  ) assert.match(output, step);
  assert.doesNotMatch(output, /existing tests changed/);
  assert.deepEqual([readdirSync(project.env.TMPDIR), Object.values(env).filter(existsSync)], [[], []]);
});

test("without git the demo plays its tasks, away from the user's bus, and cleans up", async (t) => {
  const project = projectWithTmp(t);
  project.env.PATH = project.home;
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

for (const [sign, hasGit] of [["starts round", true], ["launched", false]]) {
  test(`an interrupted demo ${hasGit ? "with" : "without"} git cleans up too`, async (t) => {
    const project = projectWithTmp(t);
    const demo = project.start("demo", { env: hasGit ? {} : { PATH: project.home } });
    await eventually("a launch", () => demo.stdout().includes(sign));
    process.kill(demo.child.pid, "SIGINT");
    assert.equal((await demo.done).code, 130);
    assert.deepEqual(readdirSync(project.env.TMPDIR), []);
  });
}
