// Reviews that prove their findings and converge, and the last review of the whole branch.
import assert from "node:assert/strict";
import { has } from "../bus/shorthand.ts";
import { alone, APPROVE, planRig, test, VERIFY, WRITE } from "./rig.ts";

const CHANGES = 'echo "VERDICT: changes"';
const SUITE = {
  files: { "value": "1\n", "test/value.sh": "grep -q 1 value\n" },
  verify: "for t in test/*; do sh $t || exit 1; done",
};

test("a task whose code fails the old tests merges only with `TESTS: accept` and a reason, and is listed first", async (t) => {
  const rig = planRig(t, {
    ...SUITE,
    work: `case $task in plain) ${WRITE};; *) echo 2 > value; echo 'grep -q 2 value' > test/value.sh;; esac`,
    review:
      `case $task$round in edits2) echo "TESTS: accept";; edits3) echo "TESTS: accept - the task says 2";; esac; ${APPROVE}`,
  });
  rig.plan({ verify: VERIFY, agents: "a" }, "plain", "edits");
  const { byId: { plain, edits }, text } = await rig.finish();
  has(plain.evidence, { old_tests: "pass", new_tests: null });
  has(edits, { rounds: 3 });
  has(edits.evidence, { old_tests: "changed", new_tests: "fail_before", accepted: "the task says 2" });
  assert.match(rig.prompt("review", "edits"), /FAIL on its code[^]*TESTS: accept/);
  assert.match(text, /read these first\n.*edits: Do edits[^]*\nMerged\n.*plain/);
  assert.match(rig.git("log", "-1", "iab/p"), /Iab-Evidence: old_tests=changed new_tests=fail_before/);
});

test("under `review: off` a changed test needs you, and under `evidence: off` nothing is known", async (t) => {
  const rig = planRig(t, { ...SUITE, work: "echo 2 > value; echo true > test/value.sh" });
  rig.plan({ verify: VERIFY, review: "off" }, "x");
  assert.equal((await rig.runPlan()).byId.x.needs.kind, "tests_changed");
  await rig.ok("approve", "p/x");
  await rig.finish();
  rig.plan({ verify: VERIFY, review: "off", evidence: "off", name: "q" }, "x");
  await rig.ok("plan", "run", "p.md");
  assert.deepEqual((await rig.show("q")).byId.x.evidence, { old_tests: null, new_tests: null });
});

test("a finding's failing test is merged with the task, and one that passes is dropped and reported", async (t) => {
  const rig = planRig(t, {
    ...SUITE,
    work: `[ $round = 1 ] && echo rough > $task.txt || echo mended > $task.txt`,
    review: `if [ $round = 1 ]; then echo junk > junk.txt; echo "NOTE: the name is odd"; echo "It is rough."
        case $task in real) echo 'grep -q mended real.txt';; *) echo true;; esac > test/$task.sh; ${CHANGES}
      else ${APPROVE}; fi`,
  });
  rig.plan({ verify: VERIFY }, "real", "unreal");
  const { byId: { real, unreal }, text } = await rig.finish();
  has(real, {
    files: ["real.txt", "test/real.sh"],
    proofs: ["test/real.sh"],
    notes: ["the name is odd"],
    authors: ["a"],
  });
  has(unreal, { files: ["unreal.txt"], proofs: [], unproved: ["test/unreal.sh"] });
  assert.match(rig.prompt("work", "real"), /test\/real\.sh\. Make it pass/);
  assert.match(rig.prompt("work", "unreal"), /did not reproduce/);
  assert.match(
    rig.prompt("review", "real"),
    /It is rough[^]*since the last review[^]*-rough\n\+mended[^]*earlier findings/,
  );
  assert.match(text, /real: the name is odd/);
});

test("the final review finds a fault between two tasks, proves it, and checks only its repair", async (t) => {
  const rig = planRig(t, {
    ...SUITE,
    work: `case $task in api) echo items > api;; page) echo rows > page;; *) echo items > page;; esac`,
    review: `echo "NOTE: about $task"; ${APPROVE}`,
    final:
      `if cmp -s api page; then ${APPROVE}; else echo 'cmp api page' > test/fit.sh; echo "The page reads rows."; ${CHANGES}; fi`,
  });
  rig.plan({ verify: VERIFY }, "api", "page");
  const report = await rig.finish();
  has(report.final, { verdict: "approve", reviewer: "b" });
  assert.deepEqual([rig.mergedTasks(), rig.lines("finals")], [["p/api", "p/page", "p/repair-1"], [
    "b 1",
    "b 2",
  ]]);
  assert.deepEqual(report.byId["repair-1"].files, ["page", "test/fit.sh"]);
  assert.match(rig.prompt("work", "repair-1"), /The page reads rows/);
  assert.match(
    rig.prompt("review", "final"),
    /Shared words[^]*api: about api[^]*The page reads rows[^]*only whether/,
  );
  assert.match((await rig.finish()).text, /already done/);
});

test("a final review that is never content needs you after two repairs, and repeating the plan pays nobody", async (t) => {
  const rig = planRig(t, {
    final: `echo "Still wrong."; ${CHANGES}`,
    agents: ["a", ["b", { cost_per_run_usd: 1 }]],
  });
  rig.plan({ agents: "a", reviewers: "b" }, "x", "y");
  const report = await rig.runPlan();
  has(report, { code: 1, state: "needs_you", merged: 4, cost_usd: 7 });
  assert.match(report.needs.text, /After 2 repairs[^]*Still wrong/);
  has(await rig.runPlan(), { code: 1, state: "needs_you", cost_usd: 7 });
  rig.plan({ agents: "a", reviewers: "b", final_review: "off" }, "x", "y");
  has(await rig.finish(), { cost_usd: 7 });
});

test("one task, or a person's review, gets no final review, and one that crashes never counts as done", async (t) => {
  const rig = planRig(t, { final: `[ -e "$RIG/mended" ] && ${APPROVE}` });
  await rig.ok("do", "One job.");
  assert.deepEqual(rig.lines("finals"), []);
  rig.plan({}, alone("x"), alone("y"));
  has(await rig.runPlan(), { code: 1, state: "needs_you", merged: 2 });
  rig.open("mended");
  has((await rig.finish()).final, { verdict: "approve" });
});

test("a tip that passes only in a warm tree is found by the last cold run, and repaired", async (t) => {
  const rig = planRig(t, {
    files: { ".gitignore": "out/\n", "steps": "mkdir -p out; touch out/made\n" },
    work:
      `case $task in first) ${WRITE};; breaks) echo : > steps;; *) echo 'mkdir -p out; : > out/made' > steps;; esac`,
    verify: "sh steps; test -e out/made",
  });
  rig.plan({ verify: VERIFY, review: "off" }, "first", "breaks");
  await rig.finish();
  assert.deepEqual(rig.mergedTasks(), ["p/first", "p/breaks", "p/repair-1"]);
});

test("a long lock file reaches the reviewer as a summary, and the author is told of the other tasks and the guides", async (t) => {
  const rig = planRig(t, { files: { "AGENTS.md": "Be brief.\n" }, work: `seq 2000 > $task.lock` });
  rig.plan({}, "x", "y");
  await rig.finish();
  assert.match(rig.prompt("review", "x"), /b\/x\.lock\nA generated file: 2000 lines added and 0 removed/);
  assert.match(rig.prompt("work", "x"), /not yours\s+- y: Do y[^]*rules are in: .*AGENTS\.md/);
});
