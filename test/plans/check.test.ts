// What `plan check` and `plan run` tell the user before any agent is paid.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { has } from "../bus/shorthand.ts";
import { BUILT, onRuntime, startProcess } from "../support/product.ts";
import { alone, planRig, test, WRITE } from "./rig.ts";

const said = async (rig, ...words) => {
  const { code, stdout, stderr } = await rig.run("plan", ...words);
  return `${code} ${stdout}${stderr}`;
};

test("plan check prints every setting in force, and warns of what will not work", async (t) => {
  const rig = planRig(t, {
    files: {
      ".gitignore": "notes/\n.env\nnode_modules/\n",
      "notes/spec.md": "x",
      ".env": "",
      "node_modules/x/a.js": "",
    },
    roster: { plans: { timeout: "90m", protect: ["tests/"] } },
  });
  const task = ["x", "Follow notes/spec.md. See `.env` and node_modules/x/a.js, and write notes/new.md."];
  rig.plan({ copy: ".env", verify: "no-such-tool --all", env: "NO_SUCH_KEY" }, task);
  const checked = await rig.json("plan", "check", "p.md", "--json");
  has(checked, {
    timeout: 5400,
    verify_timeout: 900,
    protect: ["tests/"],
    copy: [".env"],
    env: ["NO_SUCH_KEY"],
  });
  assert.equal(checked.warnings.length, 3, checked.warnings.join("\n"));
  assert.match(
    checked.warnings.join("\n"),
    /p\.md:8: git ignores notes\/spec\.md, so .*"copy".*\n.*no-such-tool.*\n.*NO_SUCH_KEY/,
  );
  assert.match(
    await said(rig, "check", "p.md"),
    /timeout +90m .* 15m .*\n +checks +evidence on.*\n +protect +tests\/\n +copy +\.env\n/,
  );
  rig.plan({}, task);
  assert.match((await rig.finish()).text, /warning: p\.md:3: git ignores \.env, notes\/spec\.md/);
});

test("a command that names the checkout, or what it tracks, is refused", async (t) => {
  const rig = planRig(t, {
    folder: "my shop",
    files: { ".gitignore": ".env\n", ".env": "", "test/a.sh": "" },
  });
  for (const verify of [`cd "${rig.dir}" && true`, `sh ${rig.dir.replace(" ", "\\ ")}/test/*.sh`]) {
    rig.plan({ verify }, "x");
    assert.match(await said(rig, "check", "p.md"), /^1 .*p\.md:2: .* is in your checkout.*relative path/);
  }
  rig.plan({}, ["x", `verify: sh "${rig.dir}/test/a.sh"`]);
  assert.match(await said(rig, "run", "p.md"), /^1 .*p\.md:4: .* is in your checkout/);
  rig.plan({ setup: `cp "${rig.dir}/.env" "${rig.dir}2/test"` }, "x");
  assert.match(await said(rig, "check", "p.md"), /^0 /);
});

test("a task that is marked as done is not run, and the order of the others is kept", async (t) => {
  const rig = planRig(t);
  rig.plan({}, ["x", "- [x] all"]);
  assert.match(await said(rig, "run", "p.md"), /^0 OK: every task of p is marked as done/);
  const tasks = (box) => [["x", `- [${box}] step`], ["y", "- [x] step"], "z", alone("w", "- [x] step")];
  rig.plan({}, ...tasks(" "));
  const checked = await rig.json("plan", "check", "p.md", "--json");
  assert.deepEqual(checked.tasks.map(({ done }) => done), [false, true, false, true]);
  assert.deepEqual((await rig.finish()).byId.z.after, ["x"]);
  rig.plan({}, ...tasks("x"));
  assert.match((await rig.finish()).text, /already done/);
  assert.deepEqual(rig.mergedTasks(), ["p/x", "p/z"]);
});

test("once main has moved, a finished plan takes more tasks only to continue its unmerged branch", async (t) => {
  const rig = planRig(t);
  const plan = (...tasks) => rig.plan({ review: "off" }, ...tasks);
  plan("x");
  await rig.finish();
  rig.git("commit", "--allow-empty", "-m", "moved");
  plan("new");
  assert.match(await said(rig, "run", "p.md"), /^1 .*new would run on its old branch.*--name/);
  plan(["x", "Another job."]);
  assert.match(await said(rig, "run", "p.md"), /^1 .*changes x \(merged\).*--name/);
  plan("x", "y");
  assert.match((await rig.finish()).text, /warning: the plan goes on from iab\/p/);
  rig.git("merge", "--squash", "iab/p");
  rig.git("commit", "-m", "taken");
  plan("x", "y", "z");
  assert.match(await said(rig, "check", "p.md"), /^1 .*z would run on its old branch/);
  assert.deepEqual(rig.mergedTasks(), ["p/x", "p/y"]);
});

const needsMounts = {
  skip: spawnSync("unshare", ["-Urm", "true"]).status !== 0 && "it needs a mount namespace for a small disk",
};

test(
  "plan run says that the data folder's disk is full, before it starts and while it serves",
  needsMounts,
  async (t) => {
    const rig = planRig(t, {
      work: `head -c 14M /dev/zero > "$RIG/home/data/filler"; gate go; rm "$RIG/home/data/filler"; ${WRITE}`,
    });
    rig.plan({ review: "off" }, "x");
    const onDisk = (size) => {
      const script = `mkdir -p "$IAB_HOME" && mount -t tmpfs -o size=${size} none "$IAB_HOME" && exec "$@"`;
      const command = [
        "unshare",
        "-Urm",
        "sh",
        "-c",
        script,
        "sh",
        ...onRuntime(BUILT),
        "plan",
        "run",
        "p.md",
      ];
      return startProcess(t, command, { cwd: rig.dir, env: rig.env });
    };
    assert.match(
      (await onDisk("1m").done).stdout,
      /^ERROR: the disk that holds .*data is full\. Free some space/,
    );
    const running = onDisk("18m");
    await rig.says(running, /warning: the disk that holds .*data is full/);
    rig.open("go");
    assert.equal((await running.done).code, 0, running.stderr());
  },
);
