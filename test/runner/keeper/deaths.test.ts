// One test per signal and victim, each with a claimed task in flight.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { agent, eventually, GATED, isAlive, QUICK, rig, test } from "../rig.ts";

async function inFlight(t, script = GATED, launch = {}) {
  const bus = await rig(t, [agent("kimi", script, launch)]);
  const supervisor = await bus.supervise();
  await bus.push("kimi", "t1");
  await bus.marked("working");
  return { bus, supervisor, run: await bus.running("kimi") };
}

async function finishesInSecondRun(bus) {
  // A crash is a fruitless run, whose back-off a person can lift.
  await bus.call("resume", { agent: "kimi" });
  await bus.marked("working", 2);
  bus.open("go");
  assert.equal((await bus.ended("kimi", 2)).outcome, "ok");
  await bus.assertDoneOnce("t1");
  assert.equal(bus.lines("kimi.starts").length, 2);
  bus.assertAllGone("kimi");
}

for (const signal of ["SIGKILL", "SIGTERM"]) {
  test(`${signal} of the supervisor: the run goes on, and the next supervisor leaves it alone`, async (t) => {
    const { bus, supervisor, run } = await inFlight(t);
    process.kill(supervisor.child.pid, signal);
    assert.equal((await supervisor.done).code, signal === "SIGTERM" ? 0 : null);
    await bus.push("kimi", "t2");
    assert.match(await bus.ok("supervise", "--once"), /^BUSY/);
    assert.ok(isAlive(run.agent_pid));
    bus.open("go");
    assert.equal((await bus.ended("kimi")).outcome, "ok");
    await bus.assertDoneOnce("t1");
    assert.equal(bus.lines("kimi.starts").length, 1);
  });
}

test("SIGKILL of the agent: its three-hour lease ends with the run, and its children too", async (t) => {
  const { bus, run } = await inFlight(t);
  process.kill(run.agent_pid, "SIGKILL");
  await bus.reaches("t1", "queued");
  bus.assertAllGone("kimi");
  const ended = await bus.ended("kimi");
  assert.equal(ended.outcome, "failed");
  assert.match(ended.detail, /killed by SIGKILL.*left t1 unfinished/);
  await finishesInSecondRun(bus);
});

test("SIGKILL of the keeper: the supervisor ends the orphans, and only then frees the task", async (t) => {
  const { bus, run, supervisor } = await inFlight(t, `trap '' TERM; ${GATED}`);
  process.kill(run.keeper_pid, "SIGKILL");
  await bus.reaches("t1", "queued");
  bus.assertAllGone("kimi");
  assert.equal((await bus.ended("kimi")).outcome, "lost");
  await supervisor.says(/ERROR: .*its keeper died/);
  await finishesInSecondRun(bus);
});

test("SIGKILL of a keeper that another supervisor started is noticed too", async (t) => {
  const bus = await rig(t, [agent("kimi", GATED)]);
  await bus.push("kimi", "t1");
  const first = bus.start("wake", "kimi");
  await bus.marked("working");
  process.kill(first.child.pid, "SIGKILL");
  await first.done;
  const supervisor = await bus.supervise();
  process.kill((await bus.running("kimi")).keeper_pid, "SIGKILL");
  await supervisor.says(/its keeper died/);
  await finishesInSecondRun(bus);
});

test("SIGKILL of all three: the next supervisor recovers the run", async (t) => {
  const { bus, supervisor, run } = await inFlight(t);
  process.kill(supervisor.child.pid, "SIGKILL");
  await supervisor.done;
  for (const pid of [run.keeper_pid, run.agent_pid]) process.kill(pid, "SIGKILL");
  assert.equal(await bus.state("t1"), "claimed");
  await bus.supervise();
  assert.equal((await bus.ended("kimi")).outcome, "lost");
  await finishesInSecondRun(bus);
});

test("wake recovers a killed keeper's run, and removes its prompt and scratch files", async (t) => {
  const script = `echo draft > "$(grep -o '\\.iab-[^ ,]*txt' "$0" | head -1)"; ${GATED}`;
  const entry = agent("kimi", script);
  entry.launch.command.push("{prompt_file}");
  const bus = await rig(t, [entry]);
  await bus.push("kimi", "t1");
  const first = bus.start("wake", "kimi");
  await bus.marked("working");
  const run = await bus.running("kimi");
  assert.equal(readdirSync(bus.dir).length, 2);
  process.kill(first.child.pid, "SIGKILL");
  await first.done;
  process.kill(run.keeper_pid, "SIGKILL");
  await eventually("the keeper is gone", () => !isAlive(run.keeper_pid));
  const second = bus.start("wake", "kimi");
  await bus.marked("working", 2);
  bus.open("go");
  assert.match((await second.done).stdout, /^OK: /);
  await bus.assertDoneOnce("t1");
  assert.deepEqual(readdirSync(bus.dir), ["roster.json"]);
  assert.deepEqual(readdirSync(dirname(run.log)).filter((name) => !name.endsWith(".log")), []);
});

test("SIGSTOP of a run and its keeper past the lock's lease and the timeout: the run is kept", async (t) => {
  const bus = await rig(t, [
    agent("kimi", "mark working; gate go; claim; publish", { timeout: 15 }),
    agent("canary", QUICK),
  ]);
  await bus.supervise();
  await bus.push("kimi", "t1");
  await bus.marked("working");
  const run = await bus.running("kimi");
  // Under the write lock, so that the keeper is not frozen while it holds that lock itself.
  const free = bus.lockBus();
  for (const pid of [run.keeper_pid, -run.agent_pid]) process.kill(pid, "SIGSTOP");
  free();
  await eventually("the lock lapses", async () => {
    const [open] = await bus.call("openRuns", {});
    return open.lock_lapsed && open.overdue_in_ms < 0;
  });
  assert.equal(await bus.ok("wake", "kimi"), "BUSY");
  // The supervisor has looked at every agent since the lapse, once it has launched this one.
  await bus.push("canary", "c1");
  await bus.ended("canary");
  bus.open("go");
  for (const pid of [run.keeper_pid, -run.agent_pid]) process.kill(pid, "SIGCONT");
  assert.equal((await bus.ended("kimi")).outcome, "ok");
  await bus.assertDoneOnce("t1");
  assert.equal((await bus.runs("kimi")).length, 1);
});

test("Ctrl-C stops the supervisor's own runs and no other, and causes no back-off", async (t) => {
  const bus = await rig(t, [agent("kimi", GATED), agent("other", GATED)]);
  await bus.push("other", "o1");
  bus.start("wake", "other");
  await bus.marked("working");
  const supervisor = await bus.supervise();
  await bus.push("kimi", "t1");
  await bus.marked("working", 2);
  process.kill(supervisor.child.pid, "SIGINT");
  const { code, stdout } = await supervisor.done;
  assert.equal(code, 0);
  assert.match(stdout, /Ctrl-C stopped it/);
  bus.assertAllGone("kimi");
  assert.deepEqual([await bus.state("t1"), await bus.state("o1")], ["queued", "claimed"]);
  bus.open("go");
  assert.match(await bus.ok("supervise", "--once"), /^OK: kimi/m);
  await bus.assertDoneOnce("t1");
});

test("Ctrl-C of wake stops its run", async (t) => {
  const bus = await rig(t, [agent("kimi", GATED)]);
  await bus.push("kimi", "t1");
  const wake = bus.start("wake", "kimi");
  await bus.marked("working");
  process.kill(wake.child.pid, "SIGINT");
  assert.match((await wake.done).stdout, /Ctrl-C stopped it/);
  bus.assertAllGone("kimi");
  assert.equal(await bus.state("t1"), "queued");
});

test("SIGTERM of supervise --once leaves its run going, and does not say NO_SIGNAL", async (t) => {
  const bus = await rig(t, [agent("kimi", GATED)]);
  await bus.push("kimi", "t1");
  const once = bus.start("supervise", "--once");
  await eventually("the launch is told", () => /launched kimi/.test(once.stderr()));
  process.kill(once.child.pid, "SIGTERM");
  assert.equal((await once.done).stdout, "");
  bus.open("go");
  assert.equal((await bus.ended("kimi")).outcome, "ok");
});

test("SIGTERM of the keeper, as at shutdown, ends the run and frees the task", async (t) => {
  const { bus, run } = await inFlight(t);
  process.kill(run.keeper_pid, "SIGTERM");
  assert.equal((await bus.ended("kimi")).outcome, "stopped");
  await finishesInSecondRun(bus);
});
