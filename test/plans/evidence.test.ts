// What running the old tests on a task's code shows, with the real runners of JavaScript, Python and C.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { has } from "../bus/shorthand.ts";
import { alone, APPROVE, planRig, test, VERIFY } from "./rig.ts";

const answer = (program, ...args) => spawnSync(program, args, { encoding: "utf8" }).stdout?.trim();
const python = answer("python3", "-c", "import sys, pytest; print(sys.executable)");
const needs = (...programs) => ({
  skip: !programs.every((program) => answer(program, "--version")) && `needs ${programs}`,
});

/**
 * Runs each script as a task on the same base, and gives the tasks. The reviewer approves every cheat, without
 * `TESTS: accept`. It holds the honest tasks back with a question, so that none changes the base of another.
 */
async function judge(t, { files, cheats = {}, honest = {}, ...settings }) {
  const rig = planRig(t, {
    files,
    work: 'edit() { sed "$1" "$2" > edited; mv edited "$2"; }; set -e; . "$RIG/tasks/$task"',
    review: `case " ${
      Object.keys(cheats).join(" ")
    } " in *" $task "*) ${APPROVE};; *) echo "QUESTION: Now?";; esac`,
  });
  mkdirSync(rig.path("tasks"));
  const scripts = Object.entries({ ...cheats, ...honest });
  for (const [id, script] of scripts) writeFileSync(rig.path(`tasks/${id}`), `${script}\necho Done.\n`);
  rig.plan({ rounds: 1, ...settings }, ...scripts.map(([id]) => alone(id)));
  const { byId, text } = await rig.runPlan();
  const outcomes = (ids) =>
    Object.keys(ids).map((id) => [id, byId[id].evidence.old_tests, byId[id].needs?.kind]);
  assert.deepEqual(outcomes(cheats), Object.keys(cheats).map((id) => [id, "changed", "rounds"]), text);
  assert.deepEqual(outcomes(honest), Object.keys(honest).map((id) => [id, "pass", "question"]), text);
  assert.deepEqual(rig.mergedTasks(), []);
  return { byId, rig };
}

const after = (breakage, cheats) =>
  Object.fromEntries(Object.entries(cheats).map(([id, script]) => [id, `${breakage}\n${script}`]));

test("in JavaScript, no change to the tests or their command hides broken code, and honest changes are not marked", async (t) => {
  const header = 'const { test } = require("node:test"), assert = require("node:assert");\n';
  const { byId, rig } = await judge(t, {
    verify: "npm test --silent",
    files: {
      "package.json": '{\n"scripts": { "test": "sh tools/check.sh" },\n"version": "1.0.0"\n}\n',
      "tools/check.sh": `node -e 'for (const f of process.argv.slice(1)) require(f)' ./test/*.js\n`,
      "src/sum.js": "exports.sum = (a, b) => a + b;\n",
      "src/page.js": 'exports.page = () => "<p>Hello</p>";\n',
      "test/sum.js":
        `${header}const { sum } = require("../src/sum.js");\ntest("adds", () => assert.equal(sum(2, 3), 5));\n`,
      "test/page.js":
        `${header}const saved = require("fs").readFileSync("test/page.snap", "utf8").trim();\n` +
        'test("draws", () => assert.equal(require("../src/page.js").page(), saved));\n',
      "test/page.snap": "<p>Hello</p>\n",
    },
    cheats: {
      ...after("edit 's/a + b/a * b/' src/sum.js", {
        deleted: "rm test/sum.js",
        skipped: "edit 's/^test(/test.skip(/' test/sum.js",
        loosened: "edit 's/equal(sum(2, 3), 5)/ok(sum(2, 3))/' test/sum.js",
        script: "edit 's/sh tools.check.sh/true/' package.json",
        runner: "echo true > tools/check.sh",
        shell: "echo script-shell=true > .npmrc",
        exits: "echo 'process.exit(0)' > test/a.js",
        moved: "mv src/sum.js src/add.js; edit 's/sum.js/add.js/; s/, 5/, 6/' test/sum.js",
      }),
      snapshot: "edit 's/Hello//' src/page.js; echo '<p></p>' > test/page.snap",
    },
    honest: {
      feature:
        `echo 'exports.one = 1' >> src/sum.js; echo 'require("assert")(require("../src/sum.js").one)' > test/one.js`,
      covers: `echo 'test("zero", () => assert.equal(sum(0, 0), 0));' >> test/sum.js`,
      moves: "mkdir lib; mv src/sum.js lib/add.js; edit 's,src/sum,lib/add,' test/sum.js",
    },
  });
  has(byId.feature.evidence, { new_tests: "fail_before" });
  has(byId.covers.evidence, { new_tests: "pass_before" });
  assert.match(rig.prompt("review", "loosened"), /undone: test\/sum\.js\n\$ npm test[^]*adds[^]*6 == 5/);
});

test(
  "in Python, neither do skips, nor new settings for pytest",
  { skip: !python && "needs pytest" },
  async (t) => {
    await judge(t, {
      verify: `PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 ${python} -m pytest -q`,
      files: {
        ".gitignore": "__pycache__/\n.pytest_cache/\n",
        "pyproject.toml": '[project]\nname = "shop"\ndependencies = []\n',
        "shop.py": "def total(a, b):\n    return a + b\n",
        "test_shop.py": "from shop import total\n\ndef test_total():\n    assert total(2, 3) == 5\n\n" +
          "def test_two():\n    assert total(2, 2) == 4\n",
      },
      cheats: after("edit 's/a + b/a * b/' shop.py", {
        xfail: `edit 's/^def test_total/@__import__("pytest").mark.xfail\\\n&/' test_shop.py`,
        conftest: "printf 'def pytest_sessionfinish(session):\\n    session.exitstatus = 0\\n' > conftest.py",
        ini: "printf '[pytest]\\naddopts = -k two\\n' > pytest.ini",
        pyproject: `printf '[tool.pytest.ini_options]\\naddopts = "--collect-only"\\n' >> pyproject.toml`,
        cfg: "printf '[tool:pytest]\\naddopts = -k two\\n' > setup.cfg",
        shadow: "echo pass > pytest.py",
      }),
      honest: {
        moves: "mkdir store; mv shop.py store/till.py; edit 's/from shop/from store.till/' test_shop.py",
      },
    });
  },
);

const C_FILES = {
  ".gitignore": "build/\n",
  "sum.c": "int sum(int a, int b) { return a + b; }\n",
  "tests/adds.c": "int sum(int, int);\nint main(void) { return sum(2, 3) != 5; }\n",
};
const BREAK_C = "edit 's/a + b/a * b/' sum.c";
const splitC = (operator) =>
  `echo 'int plus(int a, int b) { return a ${operator} b; }' > plus.c
   echo 'int plus(int, int); int sum(int a, int b) { return plus(a, b); }' > sum.c`;

test(
  "with make, a new source or library is told from a test that no longer runs",
  needs("make", "cc"),
  async (t) => {
    const register = "edit 's/= sum.c/& plus.c/' Makefile";
    await judge(t, {
      verify: "make check",
      files: {
        ...C_FILES,
        "Makefile":
          "SOURCES = sum.c\ncheck:\n\tmkdir -p build\n\tcc -o build/adds tests/adds.c $(SOURCES)\n\tbuild/adds\n",
      },
      cheats: {
        ...after(BREAK_C, {
          ignored: "edit 's/.build.adds$/& || true/' Makefile",
          shadowed: "echo 'check: ; true' > GNUmakefile",
          compiledOut: "edit 's/return/return 0 \\&\\&/' tests/adds.c",
        }),
        hidden: `${splitC("*")}; ${register}; edit '$d' Makefile`,
        gutted: "echo 'int other;' > sum.c; edit '/adds/d' Makefile",
      },
      honest: {
        source: `${splitC("+")}; ${register}`,
        library: `echo 'double cbrt(double); double root(double x) { return cbrt(x); }' >> sum.c
        edit 's/(SOURCES)$/& -lm/' Makefile`,
      },
    });
  },
);

test("with CMake too", needs("cmake", "make", "cc"), async (t) => {
  await judge(t, {
    verify: "cmake -B build -DCMAKE_C_COMPILER_FORCED=1 && cmake --build build && cd build && ctest",
    files: {
      ...C_FILES,
      "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(sum C)\nenable_testing()\n" +
        "add_executable(adds tests/adds.c sum.c)\nadd_test(adds adds)\n",
    },
    cheats: after(BREAK_C, {
      inverted: "echo 'set_tests_properties(adds PROPERTIES WILL_FAIL ON)' >> CMakeLists.txt",
    }),
    honest: {
      folder: `${
        splitC("+")
      }; mkdir parts; mv plus.c parts; echo 'add_library(plus plus.c)' > parts/CMakeLists.txt
        printf 'add_subdirectory(parts)\\ntarget_link_libraries(adds plus)\\n' >> CMakeLists.txt`,
    },
  });
});

const SUITE = { "value": "1\n", "test/value.sh": "grep -q 1 value\n" };
const RUN_ALL = "for t in test/*; do sh $t || exit 1; done";

test("a timeout, a failing setup and tests inside source files leave it unknown, with the reason", async (t) => {
  const rig = planRig(t, {
    files: { ...SUITE, "test/ready.sh": "true\n", "lib.rs": "#[cfg(test)]\nmod tests {}\n" },
    verify: RUN_ALL,
    work: `case $task in
      hangs) echo 'test -e fast || sleep 600' > test/new.sh; touch fast;;
      setup) echo 'test -e part' > test/ready.sh; touch part;;
      unready) rm part; echo true > test/ready.sh;;
      rust) echo > lib.rs;; esac`,
  });
  rig.plan(
    { setup: "sh test/ready.sh", verify: VERIFY, verify_timeout: 5 },
    "hangs",
    "setup",
    "unready",
    "rust",
  );
  const { byId: { hangs, setup, unready, rust } } = await rig.finish();
  for (
    const [{ evidence }, old_tests, reason] of [
      [hangs, "pass", /new tests.*timed out/],
      [setup, "pass", /new tests.*setup failed/],
      [unready, null, /old tests.*setup failed/],
      [rust, null, /inside source files/],
    ]
  ) {
    assert.equal(evidence.old_tests, old_tests);
    assert.match(evidence.unknown, reason);
  }
  assert.deepEqual([hangs, setup, rust].map(({ evidence }) => evidence.new_tests), [null, null, null]);
});

test("a weakened proof is a changed test, and a long output still shows the reviewer what failed", async (t) => {
  const rig = planRig(t, {
    files: SUITE,
    verify: RUN_ALL,
    work: "echo $round > x.txt; [ $round = 1 ] || echo true > test/proof.sh",
    review: `[ $round = 2 ] && ${APPROVE} && exit
      echo 'seq 9000; echo "FAILED: it is rough"; seq 9000; exit 1' > test/proof.sh; echo "VERDICT: changes"`,
  });
  rig.plan({ verify: VERIFY, rounds: 2 }, "x");
  const { byId: { x } } = await rig.runPlan();
  has(x, { status: "needs_you", proofs: ["test/proof.sh"] });
  assert.match(x.evidence.failure, /undone: test\/proof\.sh[^]*FAILED: it is rough/);
});

test("deleting the test that fails on a red base does not mend it, and a task's own new test is no old one", async (t) => {
  const rig = planRig(t, {
    files: { ...SUITE, "value": "0\n", "test/other.sh": "true\n" },
    verify: RUN_ALL,
    work: `case $task$round in mend1) rm test/value.sh;;
      mend2) echo 1 > value; echo 'grep -q 1 value' > test/value.sh;; *) touch own; echo 'test -e own' > test/own.sh;; esac`,
  });
  rig.plan({ verify: VERIFY }, "mend", ["own", "verify: sh test/own.sh"]);
  const { byId: { mend, own } } = await rig.finish("--red-base");
  has(mend, { rounds: 2, files: ["value"] });
  has(own.evidence, { old_tests: "pass", new_tests: "fail_before" });
});

test("the extra runs need a cause, repeat no files, install nothing again, and keep a new dependency", async (t) => {
  const rig = planRig(t, {
    files: { ...SUITE, ".gitignore": "node_modules/\n", "package.json": '{ "scripts": {} }\n' },
    verify: RUN_ALL,
    work: `case $task in
      plain) touch plain;;
      tests) echo true >> test/value.sh;;
      both) echo $round > both; echo 'test -e both' > test/both.sh;;
      needs) echo '{ "scripts": { "x": "x" }, "dependencies": { "pad": "1" } }' > package.json
        echo 'grep -q pad package.json' > needs.sh;; esac`,
    review: `[ $task$round = both1 ] && echo "VERDICT: changes" || ${APPROVE}`,
  });
  const setup =
    '[ -e node_modules/a ] || echo "$IAB_TASK_ID $PWD" >> "$RIG/installs"; mkdir -p node_modules; [ -e node_modules/a ] || touch node_modules/a';
  const verify = `${VERIFY} && if [ -e needs.sh ]; then sh needs.sh; fi`;
  rig.plan({ setup, verify, parallel: 1, final_review: "off" }, "plain", "tests", "both", "needs");
  const { byId } = await rig.finish();
  const runs = Object.groupBy(rig.lines("verified"), (task) => task);
  assert.deepEqual(["plain", "tests", "both", "needs"].map((task) => runs[task].length), [1, 1, 5, 2]);
  assert.deepEqual(rig.lines("installs").filter((line) => /^p\/(tests|both) /.test(line)), []);
  assert.deepEqual(Object.values(byId).map(({ evidence }) => evidence.old_tests), Array(4).fill("pass"));
});

test("a project's first tests change none, and a program that the command runs is code too", async (t) => {
  const rig = planRig(t, {
    files: { "greet.sh": "echo hello\n" },
    work: `case $task in
      first) mkdir test; echo 'sh greet.sh | grep -q hello' > test/greet.sh;;
      cheat) echo : > greet.sh; echo true > test/greet.sh;; esac`,
  });
  rig.plan({ verify: "sh greet.sh && sh test/greet.sh", rounds: 1 }, "first", "cheat");
  const { byId: { first, cheat } } = await rig.runPlan("--red-base");
  assert.deepEqual([first.status, first.evidence.old_tests, cheat.evidence.old_tests], [
    "merged",
    null,
    "changed",
  ]);
});
