// Pausing, editing, cancelling and serving a plan, and who may do so.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { has } from "../bus/shorthand.ts";
import { hubMachine } from "../hub/rig.ts";
import { needsPostgres, scratchDatabase } from "../support/postgres.ts";
import { alone, eventually, planRig, planText, test, VERIFY, WRITE } from "./rig.ts";

const GATED = `echo $round >> $task.txt; mark working; gate go`;
const reaches = (rig, state) => eventually(state, async () => (await rig.show()).state === state);

test("Ctrl-C keeps the work and pauses the plan, also for a supervisor, until the next plan run", async (t) => {
  const rig = planRig(t, { work: GATED });
  rig.plan({}, "x");
  const running = rig.start("plan", "run", "p.md");
  await rig.marked("working");
  process.kill(running.child.pid, "SIGINT");
  const { code, stdout } = await running.done;
  assert.equal(code, 130);
  assert.match(stdout, /p +paused[^]*plan run/);
  assert.match(await rig.ok("plan", "diff", "p", "x"), /\+1$/);
  assert.equal((await rig.json("show", "p/x")).attempts_left, 3);
  rig.open("go");
  await rig.ok("supervise", "--once");
  assert.equal(rig.lines("steps").length, 1);
  await rig.finish();
  assert.equal(rig.git("show", "iab/p:x.txt"), "1\n1");
});

test("an edited file adds, updates and removes tasks, and is refused by name for one that is under way", async (t) => {
  const rig = planRig(t, {
    work: `grep -q "Ask first" "$RIG/prompt-work-$task" && echo "QUESTION: how?" || { ${WRITE}; }`,
  });
  rig.plan({}, ["one", "- [ ] step"], ["two", "Ask first"], "three", "four");
  await rig.runPlan();
  rig.plan({}, ["one", "Changed."], ["two", "Clear now"], "five");
  assert.match((await rig.run("plan", "run", "p.md")).stdout, /^ERROR: .*changes one \(merged\)/);
  assert.equal((await rig.show()).tasks.length, 4);
  rig.plan({ verify: "true" }, ["one", "- [x] step"], ["two", "Clear now"], ["three", "after: five"], [
    "five",
    "after: two",
  ]);
  const { text, tasks } = await rig.finish();
  assert.match(text, /added five; updated two, three; removed four/);
  assert.deepEqual(tasks.map(({ id }) => id), ["one", "two", "three", "five"]);
  assert.deepEqual(rig.mergedTasks(), ["p/one", "p/two", "p/five", "p/three"]);
});

test("cancel stops a step and keeps its work; the bus's other commands cannot go round the plan", async (t) => {
  const rig = planRig(t, {
    work:
      `for words in "approve p/x" "answer p/x yes" "requeue p/x" "do more"; do mark inside "$(iab $words)"; done; ${GATED}`,
  });
  rig.plan({}, "x", "y");
  assert.match(await rig.ok("plan", "run", "p.md", "--detach"), /^OK: .*background/);
  await rig.marked("working");
  assert.deepEqual(rig.lines("inside").map((line) => /^ERROR: run \w+ may not/.test(line)), [
    true,
    true,
    true,
    true,
  ]);
  await rig.ok("push", "a", "later", "after the plan", "--after", "p/y");
  for (
    const words of [
      "claim a --task-id p/y",
      "publish a p/x done --force",
      "requeue p/y --to b",
      "push a z text --replaces p/y",
      "extend p/x",
    ]
  ) {
    assert.match((await rig.run(...words.split(" "))).stdout, /^ERROR: p\/. belongs to a plan/, words);
  }
  assert.match((await rig.json("show", "p/x")).why, /work step of round 1 is running, by a/);
  assert.deepEqual((await rig.json("state")).agents, ["a", "b"]);
  assert.match((await rig.run("plan", "clean", "p")).stdout, /^ERROR: p is running/);
  await rig.ok("plan", "cancel", "p");
  const report = await rig.show();
  assert.deepEqual([report.state, ...report.tasks.map(({ status }) => status)], [
    "cancelled",
    "cancelled",
    "cancelled",
  ]);
  assert.match(await rig.ok("plan", "diff", "p", "x"), /\+1$/);
  assert.deepEqual(rig.trees(), []);

  rig.open("go");
  for (const id of ["p/x", "p/y"]) await rig.ok("requeue", id);
  await rig.finish();
  assert.equal((await rig.json("claim", "a")).inputs[0].task_id, "p/y");
});

test("a supervisor serves a detached plan, resumes it at an answer, and takes turns with ordinary runs", async (t) => {
  const ordinary =
    `if [ -z "$IAB_STEP" ]; then id=$(iab claim a | cut -d'"' -f4); echo "ordinary $id" >> "$RIG/steps"
    iab publish a $id done; else exec sh "$RIG/agent"; fi`;
  const rig = planRig(t, {
    agents: [["a", { command: ["sh", "-c", ordinary], max_wakes_per_hour: 3, grace_seconds: 0 }]],
    work: `mark working; gate go; ${WRITE}; [ $task$round != z1 ] || echo "QUESTION: sure?"`,
  });
  rig.plan({ review: "off" }, alone("x"), alone("y"), alone("z"));
  const supervisor = rig.start("supervise");
  await eventually("the supervisor is up", async () => (await rig.json("status")).supervisors.length > 0);
  await rig.ok("plan", "run", "p.md", "--detach");
  await rig.marked("working");
  for (const id of ["t1", "t2", "t3"]) await rig.ok("push", "a", id, "ordinary work");
  rig.open("go");
  await rig.marked("steps", 6);
  assert.deepEqual(rig.lines("steps").map((line) => line.split(" ")[1]), ["x", "t1", "y", "t2", "z", "t3"]);
  await reaches(rig, "needs_you");
  assert.ok((await rig.show()).servers.some(({ pid }) => pid === supervisor.child.pid));
  assert.doesNotMatch(await rig.ok("answer", "p/z", "yes"), /Nothing serves/);
  await reaches(rig, "done");
});

test("a plan stops at its budget, which has to be countable, and goes on when it is raised", async (t) => {
  const rig = planRig(t, { agents: [["a", { cost_per_run_usd: 1, max_parallel: 5 }], "b"] });
  const tasks = ["w", "x", "y", "z"].map((id) => alone(id));
  rig.plan({ budget_usd: 2 }, ...tasks);
  assert.match(
    (await rig.run("plan", "run", "p.md")).stdout,
    /^ERROR: p\.md:2: .*cannot read the usage of b/,
  );
  const settings = { agents: "a", review: "off", parallel: 4 };
  rig.plan({ ...settings, budget_usd: 2 }, ...tasks);
  const spent = await rig.runPlan();
  has(spent, { code: 1, state: "needs_you", cost_usd: 2, merged: 2 });
  assert.equal(spent.byId.z.needs.kind, "budget");
  assert.equal((await rig.json("status")).attention.length, 1);
  rig.plan({ ...settings, budget_usd: 9 }, ...tasks);
  assert.equal((await rig.finish()).cost_usd, 4);
});

test("steps run side by side up to `parallel` and `max_parallel`, in trees with slots of their own", async (t) => {
  const rig = planRig(t, {
    agents: [["a", { max_parallel: 2 }], ["b", { max_parallel: 5 }]],
    work: `mark working "$me $IAB_SLOT"; gate go; ${WRITE}`,
  });
  rig.plan({ parallel: 3 }, ...["v", "w", "x", "y", "z"].map((id) => alone(id)));
  const finished = rig.finish();
  await rig.marked("working", 3);
  assert.deepEqual((await rig.show()).tasks.map(({ status }) => status), [
    "working",
    "working",
    "working",
    "waiting",
    "waiting",
  ]);
  assert.deepEqual(rig.lines("working").sort(), ["a 1", "a 2", "b 3"]);
  rig.open("go");
  await finished;
});

test("a plan runs on PostgreSQL", needsPostgres, async (t) => {
  const rig = planRig(t, { env: { IAB_DB: await scratchDatabase(t) }, work: `${WRITE}; ! once crash` });
  rig.plan({ verify: VERIFY }, alone("x"), alone("y"), ["z", "after: x, y"]);
  await rig.finish();
  assert.equal(rig.mergedTasks().length, 3);
});

test("through a hub a member runs a plan, others watch, an admin answers, and none can change its commands", async (t) => {
  const desk = await hubMachine(t);
  await desk.serve();
  const [laptop, tower] = [await desk.invite("laptop"), await desk.invite("tower")];
  const rig = planRig(t, { project: laptop, work: `${WRITE}; [ $round != 1 ] || echo "QUESTION: sure?"` });
  rig.plan({ verify: VERIFY }, "x");
  has(await rig.runPlan(), { state: "needs_you", host: "laptop" });
  assert.equal((await tower.json("plan", "show", "p")).tasks[0].needs.kind, "question");
  for (const words of ["answer p/x yes", "approve p/x", "plan cancel p"]) {
    assert.match((await tower.run(...words.split(" "))).stdout, /^ERROR: .*(member|runs on laptop)/, words);
  }
  const admin = planRig(t, { project: desk });
  admin.write("p.md", planText({ verify: `touch ${rig.path("hacked")}` }, "x"));
  assert.match((await admin.run("plan", "run", "p.md")).stdout, /^ERROR: the plan p runs on laptop/);
  assert.match((await desk.run("plan", "diff", "p")).stderr, /are on laptop/);
  assert.match(await desk.ok("answer", "p/x", "yes"), /Next, on laptop: .*plan run/);
  await rig.finish();
  assert.throws(() => readFileSync(rig.path("hacked")), { code: "ENOENT" });
});
