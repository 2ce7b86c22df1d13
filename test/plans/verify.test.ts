// What iab tests, and what it lets into a commit.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { has } from "../bus/shorthand.ts";
import { alone, APPROVE, planRig, test, VERIFY, WRITE } from "./rig.ts";

test("a base that fails is refused before anyone is paid, unless mending it is the job", async (t) => {
  const rig = planRig(t, {
    work: `[ $task = mend ] && touch mended || test -e mended || mark too-early; ${WRITE}`,
    verify: "test -e mended || { echo base is red; exit 1; }",
  });
  rig.plan({ verify: VERIFY }, "mend", alone("other"));
  const refused = await rig.run("plan", "run", "p.md");
  assert.match(refused.stdout, /^ERROR: .*fails on the base.*base is red.*--red-base/);
  assert.deepEqual([refused.code, await rig.json("plan", "show"), rig.lines("steps"), rig.trees()], [
    1,
    [],
    [],
    [],
  ]);
  assert.equal(rig.git("branch", "--list", "iab/*"), "");
  await rig.finish("--red-base");
  assert.deepEqual([rig.mergedTasks(), rig.lines("too-early")], [["p/mend", "p/other"], []]);
});

test("a tip that fails too holds the plan and uses no round; a second try that passes is flaky", async (t) => {
  const rig = planRig(t, {
    work: `${WRITE}; once outage && touch "$RIG/down"; true`,
    verify: `if [ -e "$RIG/down" ]; then echo database is down; exit 1; fi; [ "$task" != y ] || ! once flake`,
  });
  rig.plan({ verify: VERIFY }, "x", "y");
  const held = await rig.runPlan();
  has(held, { code: 1, state: "needs_you" });
  has(held.byId.x, { status: "needs_you", rounds: 1 });
  assert.match(held.byId.x.needs.text, /fails on the tip[^]*database is down/);
  assert.equal((await rig.json("status")).attention.length, 1);
  rmSync(rig.path("down"));
  const report = await rig.finish();
  assert.deepEqual(report.tasks.map(({ rounds, flaky }) => [rounds, flaky]), [[1, false], [1, true]]);
  assert.match(report.text, /tests flaky/);
});

test("a commit is judged as it is: not with its author's ignored files, nor with what a first try left", async (t) => {
  const rig = planRig(t, {
    files: { ".gitignore": "*.local\n", "style.txt": "neat\n" },
    work: `mark found "$task: $(ls *.local 2>/dev/null)"
      case $task in hides) touch needs-local hidden.local;; messy) echo messy > style.txt;; *) ${WRITE};; esac`,
    verify:
      `[ ! -e needs-local ] || [ -e hidden.local ] || exit 1; grep -q neat style.txt || { echo neat > style.txt; exit 1; }`,
  });
  rig.plan({ verify: VERIFY, rounds: 1, parallel: 1 }, alone("hides"), alone("messy"), alone("plain"));
  const { tasks } = await rig.runPlan();
  assert.deepEqual(tasks.map(({ status }) => status), ["needs_you", "needs_you", "merged"]);
  assert.deepEqual(rig.lines("found"), ["hides: ", "messy: ", "plain: "]);
  assert.deepEqual(rig.trees().sort(), ["agent-1", "check-1"]);
});

test("what setup, verify and copy make is left out even if the agent ran verify, and a file like it is not", async (t) => {
  const rig = planRig(t, {
    files: { ".gitignore": ".env\n", ".worktreeinclude": "# secrets\n.env\n", "stamp.txt": "old\n" },
    work: `mkdir -p src out; echo code > src/new.js; echo mine > out/500.html; cat .env > env-seen.txt
      echo more > deps/added-by-agent; : > .gitignore; sh "$RIG/verify"; echo edited >> p.md`,
    verify: `test -e .env && test -e deps/1 && mkdir -p out && date > out/coverage.txt && date > out/404.html
      for source in src/*.js; do [ ! -e $source ] || date > $source.map; done`,
  });
  rig.write(".env", "KEY=1\n");
  rig.plan(
    { setup: "mkdir -p deps && cd deps && touch $(seq 150) && date > ../stamp.txt", verify: VERIFY },
    "x",
  );
  rig.git("add", "p.md");
  rig.git("commit", "-m", "the plan");
  const { byId: { x } } = await rig.finish();
  assert.deepEqual(x.files, [
    ".gitignore",
    "deps/added-by-agent",
    "env-seen.txt",
    "out/500.html",
    "src/new.js",
  ]);
  assert.deepEqual(x.left_out, ["out/404.html", "out/coverage.txt", "p.md", "src/new.js.map"]);
  assert.equal(rig.git("diff", "--name-only", "main", "iab/p"), x.files.join("\n"));
  assert.equal(rig.git("show", "iab/p:env-seen.txt"), "KEY=1");
});

test("what verify or setup rewrites is reviewed and merged, but a stamp or a protected file is not", async (t) => {
  const rig = planRig(t, {
    files: { "code.txt": "NEAT\n", "schema": "1\n", "types": "1\n", "runs": "", "fixed.txt": "as it is\n" },
    work: "echo messy > code.txt; echo new > new.txt; echo 2 > schema",
    verify: `for file in *.txt; do tr a-z A-Z < $file > tmp; mv tmp $file; done; echo run >> runs
      cmp schema types && ! grep -q '[a-z]' code.txt`,
  });
  rig.plan({ setup: "cp schema types", verify: VERIFY, protect: "fixed.txt" }, "x");
  const { byId: { x } } = await rig.finish();
  has(x, { files: ["code.txt", "new.txt", "schema", "types"], left_out: [], rounds: 1 });
  assert.equal(rig.git("show", "iab/p:code.txt", "iab/p:new.txt", "iab/p:types"), "MESSY\nNEW\n2");
  assert.match(rig.prompt("review", "x"), /^\+MESSY$/m);
});

test("a change that verify rewrites once it is merged with the tip is reviewed again", async (t) => {
  const rig = planRig(t, {
    work: `[ $task = style ] && { gate reviewing; touch upper; } || echo quiet > x.txt`,
    review: `[ $task = style ] || { mark reviewing; gate merged; }; ${APPROVE}`,
    verify: "if [ -e upper ] && [ -e x.txt ]; then echo QUIET > x.txt; fi",
    agents: ["a", "b", "c", "d"],
  });
  rig.plan({ verify: VERIFY }, alone("x"), alone("style"));
  const running = rig.start("plan", "run", "p.md");
  await rig.says(running, /merged as/);
  rig.open("merged");
  assert.equal((await running.done).code, 0);
  assert.equal(rig.git("show", "iab/p:x.txt"), "QUIET");
  assert.match(rig.prompt("review", "x"), /^\+QUIET$/m);
  assert.equal(rig.lines("steps").filter((line) => line.startsWith("review x")).length, 2);
});

test("a lock file that setup updates for a changed manifest is part of the tested commit", async (t) => {
  const rig = planRig(t, {
    files: { "package.json": "{}\n", "package-lock.json": "{}\n" },
    work: `echo '{"dependencies":{}}' > package.json`,
    verify: "git diff --quiet HEAD && cmp package.json package-lock.json",
  });
  rig.plan({ setup: "cp package.json package-lock.json", verify: VERIFY }, "x");
  assert.deepEqual((await rig.finish()).byId.x.files, ["package-lock.json", "package.json"]);
  assert.match(rig.prompt("review", "x"), /diff --git a\/package-lock\.json/);
});

test("a lock file that the author updated is kept as it is, although setup rewrites it on every commit", async (t) => {
  const rig = planRig(t, {
    files: { "package.json": "{}\n", "package-lock.json": "old\n" },
    work: "echo [] > package.json; echo new > package-lock.json",
  });
  rig.plan({ setup: "echo churn >> package-lock.json", review: "off" }, "x");
  await rig.finish();
  assert.equal(rig.git("show", "iab/p:package-lock.json"), "new");
});

test("protected paths, nested repositories, outward links and floods of files go back to the author, who loses nothing", async (t) => {
  const rig = planRig(t, {
    files: { "tests/unit/a.test": "strict\n", "tests.txt": "", ".gitignore": "node_modules/\n" },
    work: `if [ $round = 1 ]; then case $task in
        tests) echo lax > tests/unit/a.test;; roster) echo >> roster.json;;
        nested) git init -q sub; echo kept > sub/file;
          git init -q full; echo too > full/file; git -C full add .; git -C full -c user.name=a -c user.email=a@b commit -qm x;;
        many) mkdir junk; cd junk; touch $(seq 1001);; large) head -c 51000000 /dev/zero > blob;;
        grown) head -c 51000000 /dev/zero >> tests.txt;;
        link) ln -s "$RIG/shop/node_modules" node_modules; ln -s ../.. tests/../up; ln -s tests/unit inside;; esac
      else git checkout -q "$(cat "$RIG/base")" -- tests tests.txt roster.json; rm -rf junk blob node_modules up; ${WRITE}; fi`,
  });
  rig.write("../base", rig.git("rev-parse", "main"));
  const told = {
    tests: /protected.*a\.test/,
    roster: /protected.*roster\.json/,
    nested: /repository inside.*sub/,
    many: /1001 files/,
    large: /51 MB/,
    grown: /51 MB.*tests\.txt/,
    link: /lead out of the repository.*: node_modules, up$/m,
  };
  rig.plan({ protect: ["tests/"], review: "off" }, ...Object.keys(told).map((id) => alone(id)));
  const { tasks, byId } = await rig.finish();
  for (const [id, pattern] of Object.entries(told)) assert.match(rig.prompt("work", id), pattern);
  assert.ok(tasks.every(({ rounds }) => rounds === 2));
  assert.deepEqual(byId.nested.files, ["full/file", "nested.txt", "sub/file"]);
});

test("a command that hangs is ended, and the first failing line of several fails the whole", async (t) => {
  const rig = planRig(t, {});
  rig.plan({ verify: "false\ntrue" }, "x");
  assert.match((await rig.run("plan", "run", "p.md")).stdout, /^ERROR: .*fails on the base/);
  rig.plan({ verify: "sleep 600", verify_timeout: "0.2s" }, "x");
  assert.match((await rig.run("plan", "run", "p.md")).stdout, /^ERROR: .*timed out/);
});
