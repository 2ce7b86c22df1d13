// How a plan's commands run, and what their environment holds.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { alone, planRig, test, VERIFY, WRITE } from "./rig.ts";

const answer = (program, ...args) => spawnSync(program, args, { encoding: "utf8" }).stdout?.trim();
const python = answer("python3", "-c", "import sys, venv; print(sys.executable)");
const rust = answer("rustc", "--print", "sysroot");
const cargo = rust && `${rust}/bin/cargo`;

test("work that fails on an early line, or before a pipe, is not merged", async (t) => {
  const rig = planRig(t, { work: 'touch "$task.bad"' });
  rig.plan(
    { verify: "test ! -e line.bad && true\ntest ! -e pipe.bad | tail\necho ok", rounds: 1 },
    alone("line"),
    alone("pipe"),
    alone("fine"),
  );
  const { tasks } = await rig.runPlan();
  assert.deepEqual(tasks.map(({ status }) => status), ["needs_you", "needs_you", "merged"]);
});

test("commands run as in CI, with only the secrets that the plan names", async (t) => {
  const rig = planRig(t, {
    env: { STRIPE_KEY: "made-up-1", NPM_TOKEN: "made-up-2", SHOP_DB: "postgres://a:made-up-3@db/x", CI: "" },
    work: `mark agent-saw "$STRIPE_KEY"; ${WRITE}`,
    verify: 'mark saw "$CI,$STRIPE_KEY,$NPM_TOKEN,$SHOP_DB"; test -n "$NPM_TOKEN"',
  });
  rig.plan({ verify: VERIFY }, "x");
  const { code, stdout } = await rig.run("plan", "run", "p.md");
  assert.equal(code, 1);
  assert.match(stdout, /fails on the base.*passes only with a variable.*env: \[NPM_TOKEN\]$/m);
  assert.equal(rig.lines("saw")[0], "true,,,");
  rmSync(rig.path("saw"));
  rig.plan({ verify: VERIFY, env: ["NPM_TOKEN"] }, "x");
  await rig.finish();
  assert.deepEqual([...new Set(rig.lines("saw"))], ["true,,made-up-2,"]);
  assert.deepEqual(rig.lines("agent-saw"), ["made-up-1"]);
});

test("each tree has its own build folder, for agents as for commands", async (t) => {
  const note = 'mark builds "$PWD $CARGO_TARGET_DIR $CARGO_BUILD_BUILD_DIR"';
  const rig = planRig(t, { work: `${note}; ${WRITE}`, verify: note });
  Object.assign(rig.env, { CARGO_TARGET_DIR: rig.path("target"), CARGO_HOME: rig.path("cargo") });
  mkdirSync(rig.path("cargo"));
  writeFileSync(rig.path("cargo/config.toml"), '[build]\nbuild-dir = "/shared"\n');
  rig.plan({ verify: VERIFY }, alone("x"), alone("y"));
  await rig.finish();
  assert.ok(rig.lines("builds").length >= 5);
  for (const [tree, ...folders] of rig.lines("builds").map((line) => line.split(" "))) {
    assert.deepEqual(folders.map(dirname), [`${tree}.build`, `${tree}.build`]);
  }
});

test(
  "Cargo fails a broken task that builds beside a sound one",
  { skip: !cargo && "needs Rust" },
  async (t) => {
    const rig = planRig(t, {
      files: {
        ".gitignore": "Cargo.lock\n",
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "\n",
      },
      work: `if [ $task = bad ]; then echo broken > src/lib.rs; else ${WRITE}; fi`,
      // The broken tree is checked out first and built last, so a shared build would look newer than its sources.
      verify: `case $task in bad) mark waiting; gate built;; good) gate waiting;; esac
      cargo check --offline -q || exit; [ "$task" != good ] || mark built`,
    });
    Object.assign(rig.env, {
      CARGO_TARGET_DIR: rig.path("target"),
      PATH: `${dirname(cargo)}:${rig.env.PATH}`,
    });
    rig.plan({ verify: VERIFY, rounds: 1 }, alone("bad"), alone("good"));
    const { tasks } = await rig.runPlan();
    assert.deepEqual(tasks.map(({ status }) => status), ["needs_you", "merged"]);
  },
);

test("variables that point into the checkout point into the tree", async (t) => {
  const rig = planRig(t, {
    files: { "src/shop.sh": "true\n" },
    work: 'echo false > "$NODE_PATH/shop.sh"',
    verify: `mark saw "$PWD/src $PYTHONPATH $NODE_PATH $SHOP_CODE \${PATH%%:*}"; sh "$PYTHONPATH/shop.sh"`,
  });
  const src = join(rig.dir, "src");
  Object.assign(rig.env, { PYTHONPATH: src, NODE_PATH: src, SHOP_CODE: src, PATH: `${src}:${rig.env.PATH}` });
  rig.plan({ verify: VERIFY, rounds: 1 }, "x");
  assert.equal((await rig.runPlan()).byId.x.status, "needs_you");
  assert.equal(rig.git("status", "--porcelain", "src"), "");
  assert.deepEqual([...new Set(rig.lines("saw").map((line) => new Set(line.split(" ")).size))], [1]);
});

test("a command that sets one build folder for all trees is refused", async (t) => {
  const rig = planRig(t);
  rig.plan({ verify: `CARGO_TARGET_DIR=${rig.path("target")} true` }, "x");
  const { code, stdout } = await rig.run("plan", "run", "p.md");
  assert.match(stdout, /sets CARGO_TARGET_DIR to a folder that all/);
  assert.deepEqual([code, rig.lines("steps")], [1, []]);
});

test("an editable install of the checkout is refused, unless setup gives the tree its own", {
  skip: !python && "needs Python",
}, async (t) => {
  const rig = planRig(t, {
    files: { "src/shop.py": "\n", ".gitignore": ".venv\n__pycache__\n" },
    work: 'echo "def (" > src/shop.py',
  });
  const install = `${python} -m venv --without-pip .venv && ` +
    `echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/shop.pth"`;
  execFileSync("sh", ["-c", install], { cwd: rig.dir });
  const venv = join(rig.dir, ".venv");
  Object.assign(rig.env, { VIRTUAL_ENV: venv, PATH: `${venv}/bin:${rig.env.PATH}` });
  const verify = "python -c 'import shop'";
  rig.plan({ verify }, "x");
  const { code, stdout } = await rig.run("plan", "run", "p.md");
  assert.match(stdout, /^ERROR: the Python environment .*\.venv has an editable install of .*src/);
  assert.deepEqual([code, rig.lines("steps")], [1, []]);

  rig.plan({ setup: install, verify, rounds: 1 }, "x");
  assert.match((await rig.runPlan()).byId.x.needs.text, /SyntaxError/);
});
