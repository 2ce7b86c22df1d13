// No round is paid for that cannot help.
import assert from "node:assert/strict";
import { has } from "../bus/shorthand.ts";
import { APPROVE, planRig, test, VERIFY } from "./rig.ts";

const ONLY_STRONG_PASSES = {
  agents: ["cheap", "strong", "judge"],
  work: `echo $me $round >> tries.txt; echo "Try $round."`,
  verify: "[ ! -e tries.txt ] || grep -q strong tries.txt",
};

test("a task's last round goes to the next agent, with the work and the history, and another client reviews it", async (t) => {
  const rig = planRig(t, ONLY_STRONG_PASSES);
  rig.plan({ verify: VERIFY, agents: "cheap, strong" }, "x");
  has((await rig.finish()).byId.x, { authors: ["cheap", "strong"], reviewer: "judge" });
  assert.equal(rig.git("show", "iab/p:tries.txt"), "cheap 1\ncheap 2\nstrong 3");
  assert.match(rig.prompt("work", "x"), /cheap said[^]*Try 1[^]*tests failed/);
});

test("`escalate_after` hands a task on sooner, and `answer --agent` by hand", async (t) => {
  const rig = planRig(t, ONLY_STRONG_PASSES);
  rig.plan({ verify: VERIFY, escalate_after: 1, name: "soon" }, "x");
  await rig.ok("plan", "run", "p.md");
  assert.equal(rig.git("show", "iab/soon:tries.txt"), "cheap 1\nstrong 2");
  rig.plan({ verify: VERIFY, rounds: 1 }, "x");
  await rig.runPlan();
  assert.match(
    (await rig.run("answer", "p/x", "go", "--agent", "nobody")).stdout,
    /^ERROR: .*cheap, strong, judge/,
  );
  await rig.ok("answer", "p/x", "go", "--agent", "strong");
  has((await rig.finish()).byId.x, { authors: ["cheap", "strong"] });
});

test("an author that changes nothing and asks without the marker is heard after one round", async (t) => {
  const rig = planRig(t, { work: 'echo "Should it be CSV or JSON?"; echo "Tell me, and I will start."' });
  rig.plan({}, "x");
  const { byId: { x }, text } = await rig.runPlan();
  assert.deepEqual([x.needs.kind, rig.lines("steps")], ["question", ["work x a 1"]]);
  assert.match(text, /CSV or JSON\?/);
});

test("a suite that has outgrown its timeout needs you after one round, and goes on when that is raised", async (t) => {
  const rig = planRig(t, { verify: '[ ! -e x.txt ] || gate "more time"' });
  rig.plan({ verify: VERIFY, verify_timeout: "2s" }, "x");
  assert.equal((await rig.runPlan()).byId.x.needs.kind, "timeout");
  rig.open("more time");
  rig.plan({ verify: VERIFY, verify_timeout: "5m" }, "x");
  await rig.finish();
  assert.deepEqual(rig.lines("steps"), ["work x a 1", "review x b 1"]);
});

test("a failure that is followed by much other output reaches the next round, with the whole log", async (t) => {
  const rig = planRig(t, {
    work:
      `if [ $round = 1 ]; then touch bad; else rm bad; grep -c noise iab-failure.log > counted; git add -A; fi`,
    review: APPROVE,
    verify:
      `[ ! -e bad ] || { seq -f "ok %g handles an error" 200; echo "not ok - total is 3"; seq -f "noise %g" 3000; exit 1; }`,
  });
  rig.plan({ verify: VERIFY }, "x");
  has((await rig.finish()).byId.x, { files: ["counted"], left_out: [] });
  assert.match(rig.prompt("work", "x"), /is in \S+iab-failure\.log[^]*not ok - total is 3/);
  assert.ok(Number(rig.git("show", "iab/p:counted")) >= 3000);
});
