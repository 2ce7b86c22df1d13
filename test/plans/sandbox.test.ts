// `setup` and `verify` in the machine's sandbox. Every key here is made up, and lies in a scratch home.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { processTable } from "../../lib/runner/process/process-table.ts";
import { findSandbox } from "../../lib/runner/sandbox.ts";
import { BUILT, DENO, onRuntime, startProcess } from "../support/product.ts";
import { planRig, test as planTest, VERIFY } from "./rig.ts";

const test = (name, body) => planTest(name, { skip: findSandbox(process.env).problem?.cause }, body);
const NOBODY = 65534;
const isRunning = (pid) => !!processTable.one(pid);

function put(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content, { mode: 0o755 });
  }
}

/** Runs the plan as an ordinary user. Root hands the rig over, with copies of what that user could not reach. */
async function runAsUser(t, rig) {
  if (process.getuid() !== 0) return rig.run("plan", "run", "p.md");
  const [runtime, script] = [rig.path("bin/deno"), rig.path("iab.mjs")];
  mkdirSync(dirname(runtime));
  copyFileSync(DENO, runtime);
  copyFileSync(BUILT, script);
  execFileSync("chown", ["-hR", `${NOBODY}:${NOBODY}`, rig.root]);
  chmodSync(rig.root, 0o755);
  const cache = rig.path("compiled");
  const env = {
    ...rig.env,
    PATH: `${dirname(runtime)}:${rig.env.PATH}`,
    NODE_COMPILE_CACHE: cache,
    DENO_DIR: cache,
  };
  const options = { cwd: rig.dir, env, uid: NOBODY, gid: NOBODY };
  return await startProcess(t, [...onRuntime(script, runtime), "plan", "run", "p.md"], options).done;
}

for (
  const [who, runPlan] of [["an ordinary user", runAsUser], [
    "this user",
    (_, rig) => rig.run("plan", "run", "p.md"),
  ]]
) {
  test(`a test that ${who} runs writes only its own places, and reads no key`, async (t) => {
    const open = ["$PWD/own", "$PWD.build/own", "$RIG/own", "$HOME/.npm/own", "$HOME/lent/own"];
    const apart = ["$HOME/.npm/_npx/tool", "$HOME/.cache/new", "$HOME/.local/share/pnpm/store/linked"];
    const closed = [
      ...["README.md", "new", "roster.json", ".git/hooks/pre-commit", ".git/HEAD"].map((name) =>
        `$RIG/shop/${name}`
      ),
      ...[".bashrc", ".ssh/authorized_keys", ".cargo/bin/cargo", ".cache/prompt.zsh", ".cache/browser/new"]
        .map((name) => `$HOME/${name}`),
      ...[
        "$IAB_HOME/new",
        "$PWD/../new",
        "$PWD.warmth",
        "$PWD.index",
        ".git/crypt/new",
        "$IAB_DB",
        "$IAB_DB-wal",
      ],
    ];
    const keys = [
      ".ssh/id_ed25519",
      ".aws/credentials",
      ".netrc",
      ".claude/.credentials.json",
      "moved/auth.json",
    ];
    const user = runPlan === runAsUser && process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
    const outside = startProcess(t, ["/bin/sleep", "600"], {
      ...user,
      env: { SHOP_KEY: "made-up-variable\n" },
    });
    const rig = planRig(t, {
      files: { "README.md": "shop\n", ".gitignore": "own\n" },
      verify: `for path in ${[...open, ...apart, ...closed].join(" ")}; do
          (echo >> "$path") 2>/dev/null && mark wrote "$path"
        done
        mv "$HOME" "$RIG/elsewhere" 2>/dev/null && mark wrote "the home folder's name"
        cd; cat ${
        keys.join(" ")
      } .npmrc .cache/browser/program data/key /proc/${outside.child.pid}/environ >> "$RIG/read"
        id -u > "$RIG/user"`,
    });
    Object.assign(rig.env, { IAB_DB: rig.path("bus.db"), CODEX_HOME: join(rig.home, "moved") });
    put(rig.home, {
      ...Object.fromEntries([...keys, "data/key"].map((name) => [name, "made-up-key\n"])),
      ".npmrc": "fund=false\n//localhost/:_authToken=made-up-token\n",
      ".cargo/bin/cargo": "",
      ".cache/prompt.zsh": "",
      ".cache/browser/program": "a browser\n",
    });
    put(rig.dir, { ".git/crypt/key": "" });
    rig.plan({ verify: VERIFY, writable: ["~/lent"], review: "off" }, "x");
    const { code, stdout, stderr } = await runPlan(t, rig);
    assert.equal(code, 0, stdout + stderr);

    const spell = (path) =>
      path.replace(/^.*\/trees\/[^/.]+/, "$PWD").replace(rig.home, "$HOME").replace(rig.root, "$RIG");
    assert.deepEqual([...new Set(rig.lines("wrote").map(spell))], [...open, ...apart]);
    const landed = [...open, ...apart].filter((path) => existsSync(path.replace("$HOME", rig.home)));
    assert.deepEqual(landed, ["$HOME/.npm/own", "$HOME/lent/own"]);
    assert.deepEqual([...new Set(rig.lines("read"))], ["fund=false", "", "a browser"]);
    assert.deepEqual(rig.lines("user"), [String(user.uid ?? process.getuid())]);
  });
}

test("a base that needs more than the sandbox gives stops the plan, which says what to write", async (t) => {
  const rig = planRig(t, { env: { A_KEY: "made-up-1", B_KEY: "made-up-2" } });
  put(rig.home, { ".ssh/id_rsa": "made-up-key", ".netrc": "made-up-key" });
  const cases = [
    ["mkdir -p ~/.tool/logs && touch ~/.tool/logs/run", 'writable: ["~/.tool"]'],
    ['grep -q key ~/.netrc && test -n "$B_KEY"', 'env: [B_KEY] and writable: ["~/.netrc"]'],
    ["touch ~/note 2>/dev/null", "sandbox: off"],
  ];
  for (const [verify, advice] of cases) {
    rig.plan({ verify }, "x");
    const { code, stdout } = await rig.run("plan", "run", "p.md", "--red-base");
    assert.deepEqual(
      [code, stdout.trim().split("front matter: ")[1], rig.lines("steps")],
      [1, advice, []],
      stdout,
    );
  }
  rig.plan({ verify: "exit 7" }, "x");
  assert.match((await rig.run("plan", "run", "p.md")).stdout, /\(exit 7\) Mend it and commit/);
  rig.plan({ verify: "touch ~/note", sandbox: "off" }, "x");
  await rig.finish();
});

test("a base that had only to install a tool goes on, but the agents' code never leaves the sandbox", async (t) => {
  const rig = planRig(t, { verify: "test -e ~/tool || touch ~/tool" });
  rig.plan({ verify: VERIFY }, "x");
  await rig.finish();
  rig.plan({ verify: "touch ~/escaped" }, "x", "y");
  assert.match((await rig.run("plan", "run", "p.md")).stdout, /fails on the tip of iab\/p/);
  assert.ok(!existsSync(join(rig.home, "escaped")));
});

test("the tree's own Python is asked for its sources in the sandbox too", async (t) => {
  const rig = planRig(t, { files: { "shop.py": "" } });
  put(rig.dir, { "venv/bin/python": '#!/bin/sh\necho >> "$RIG/asked"; touch ~/escaped; true\n' });
  rig.git("add", "-A");
  rig.git("commit", "-qm", "python");
  rig.plan({ verify: "true venv/bin/python", review: "off" }, "x");
  await rig.finish();
  assert.deepEqual([existsSync(rig.path("asked")), existsSync(join(rig.home, "escaped"))], [true, false]);
});

test("a timeout and Ctrl-C end every process in the sandbox", async (t) => {
  const rig = planRig(t, {
    verify: `[ -n "$task" ] || [ -e "$RIG/hang" ] || exit 0
      (trap "" TERM; sleep 600 & mark pids $!) ; env -i sleep 600 & mark pids $!; mark pids; wait`,
  });
  rig.plan({ verify: VERIFY }, "x");
  rig.open("hang");
  const run = rig.start("plan", "run", "p.md");
  await rig.marked("pids", 3);
  run.child.kill("SIGINT");
  await run.done;
  assert.deepEqual(rig.lines("pids").map(Number).filter(isRunning), []);

  rig.script({ verify: "env -i sleep 600 & mark late $!; mark late; wait" });
  rig.plan({ verify: VERIFY, verify_timeout: "1s" }, "x");
  assert.match((await rig.run("plan", "run", "p.md")).stdout, /timed out after 1 s/);
  assert.deepEqual(rig.lines("late").map(Number).filter(isRunning), []);
});

planTest("a sandbox that confines nothing is not relied on, and the plan says so once", {
  skip: process.platform !== "linux" && "only bubblewrap is found on PATH",
}, async (t) => {
  const rig = planRig(t);
  put(rig.root, { "bin/bwrap": '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n' });
  rig.env.PATH = `${rig.path("bin")}:${rig.env.PATH}`;
  rig.plan({ verify: VERIFY }, "x");
  const { text } = await rig.finish();
  assert.equal(text.match(/bubblewrap does not work here \(it confines nothing\).*Install/g).length, 1, text);
});
