// Trees keep their dependencies and build output, and what they keep never turns a failure into a pass.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { has } from "../bus/shorthand.ts";
import { alone, planRig, test, VERIFY, WRITE } from "./rig.ts";

/** Stands in for `npm ci`: it adds a folder for each name in deps.lock, and notes whether it began cold. */
const NPM = `#!/bin/sh
[ -e node_modules ] && echo warm >> "$RIG/installs" || echo cold >> "$RIG/installs"
for name in $(cat deps.lock); do mkdir -p node_modules/$name; echo original > node_modules/$name/index.js; done
`;
/** As `tsc` and `make` do, it rebuilds only what is newer, and leaves output whose source is gone. */
const BUILD = `mkdir -p dist; for source in src/*; do built=dist/\${source#src/}
  [ -e $built ] && [ ! $source -nt $built ] || { cp $source $built; mark built "\${task:-base} $source"; }; done`;

function warmRig(t, { files, ...options }) {
  const project = {
    ".gitignore": "node_modules/\ndist/\n",
    "package.json": "{}\n",
    "deps.lock": "left right\n",
  };
  const rig = planRig(t, { files: { ...project, "src/a": "a\n", "src/b": "b\n", ...files }, ...options });
  mkdirSync(rig.path("bin"));
  writeFileSync(rig.path("bin/npm"), NPM, { mode: 0o755 });
  rig.env.PATH = `${rig.path("bin")}:${rig.env.PATH}`;
  return rig;
}

const ONE_TRY = { setup: "npm ci", verify: VERIFY, review: "off", rounds: 1, parallel: 1 };

test("a chain of 20 tasks installs once for each tree, and rebuilds only what changed", async (t) => {
  const rig = warmRig(t, { work: "echo $task > src/$task", verify: `test -e node_modules/left && ${BUILD}` });
  rig.plan({ setup: "npm ci", verify: VERIFY }, ...Array.from({ length: 20 }, (_, at) => `t${at}`));
  await rig.finish();
  // The base, the agents' tree, the tests' tree, and the last check of the tip.
  assert.deepEqual(rig.lines("installs"), ["cold", "cold", "cold", "cold"]);
  assert.deepEqual(rig.lines("built").filter((line) => line.startsWith("t19 ")), ["t19 src/t19"]);
});

test("output whose source is gone, a dependency that has left the lock file, and an agent's files cannot pass", async (t) => {
  const rig = warmRig(t, {
    work: `case $task in warm*) ${WRITE};; deletes) rm src/b;; drops) echo left > deps.lock;;
      hides) touch needs-extra; mkdir -p dist node_modules/extra; touch dist/extra node_modules/extra/index.js;; esac`,
    verify: `${BUILD}; test -e dist/b && test -e node_modules/right &&
      { [ ! -e needs-extra ] || [ -e dist/extra ] || [ -e node_modules/extra ]; }`,
  });
  rig.plan(ONE_TRY, ...["warm1", "deletes", "warm2", "drops", "warm3", "hides"].map((id) => alone(id)));
  const { tasks } = await rig.runPlan();
  assert.deepEqual(tasks.filter(({ status }) => status === "merged").map(({ id }) => id), [
    "warm1",
    "warm2",
    "warm3",
  ]);
});

test("a dependency that a task's tests edit is installed again, and another task's agent never sees left-out files", async (t) => {
  const rig = warmRig(t, {
    work: `mark found "$task:$(ls dist/by-hand 2>/dev/null)"; mkdir -p dist; touch dist/by-hand; ${WRITE}`,
    verify: `${BUILD}; [ "$task" != poisons ] || echo patched > node_modules/left/index.js
      [ "$task" != relies ] || grep -q patched node_modules/left/index.js`,
  });
  rig.plan(ONE_TRY, "poisons", "relies");
  assert.deepEqual((await rig.runPlan()).tasks.map(({ status }) => status), ["merged", "needs_you"]);
  assert.deepEqual(rig.lines("found"), ["poisons:", "relies:"]);
});

test("an install that runs the project's own script is never skipped", async (t) => {
  const rig = warmRig(t, { files: { "package.json": '{"scripts": {"prepare": "tsc"}}' } });
  rig.plan(ONE_TRY, "x", "y");
  await rig.finish();
  assert.deepEqual(rig.lines("installs"), ["cold", "cold", "cold", "warm", "warm", "cold"]);
});

test("a failure that only the warm tree has costs no round", async (t) => {
  const rig = warmRig(t, { verify: "mkdir -p dist; [ ! -e dist/used ] && touch dist/used" });
  rig.plan(ONE_TRY, "x", "y");
  has((await rig.finish()).byId.y, { status: "merged", rounds: 1 });
});

test("a round that changes nothing is not tested again", async (t) => {
  const rig = warmRig(t, {
    work: "echo x > x.txt",
    review: 'once first && echo "VERDICT: changes" || echo "VERDICT: approve"',
  });
  rig.plan({ verify: VERIFY }, "x");
  has((await rig.finish()).byId.x, { rounds: 2 });
  assert.deepEqual(rig.lines("verified"), ["base", "x"]);
});
