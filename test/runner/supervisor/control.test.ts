// cancel, stop, pause and resume, and reading about runs.
import assert from "node:assert/strict";
import { readdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { agent, eventually, GATED, QUICK, rig, test } from "../rig.ts";

test("cancelling the task that a run holds stops the run; cancelling another does not", async (t) => {
  const bus = await rig(t, [agent("kimi", GATED)]);
  await bus.supervise();
  for (const id of ["t1", "t2", "t3"]) await bus.push("kimi", id);
  await bus.marked("working");
  await bus.ok("cancel", "t2");
  assert.equal((await bus.running("kimi")).stop_reason, null);
  await bus.ok("cancel", "t1");
  const run = await bus.ended("kimi");
  assert.deepEqual([run.outcome, run.stop_reason], ["stopped", "t1 was cancelled"]);
  bus.open("go");
  await bus.ended("kimi", 2);
  await bus.assertDoneOnce("t3");
});

test("stop ends the run and holds the agent; pause holds launches and ends nothing", async (t) => {
  const bus = await rig(t, [agent("kimi", GATED)]);
  const supervisor = await bus.supervise();
  await bus.push("kimi", "t1");
  await bus.marked("working");
  assert.match(await bus.ok("stop", "kimi"), /^OK: run \S+ has ended/);
  bus.assertAllGone("kimi");
  await supervisor.says(/HELD: kimi: its launches are paused/);
  assert.match(await bus.ok("stop", "kimi"), /^OK: no run was open/);

  await bus.ok("pause");
  assert.match(await bus.ok("resume", "kimi"), /all launches are paused/);
  await supervisor.says(/HELD: kimi: all launches are paused/);
  assert.equal((await bus.runs()).length, 1);
  await bus.ok("resume");
  await bus.marked("working", 2);
  await bus.ok("pause", "kimi");
  bus.open("go");
  assert.equal((await bus.ended("kimi", 2)).outcome, "ok");
  await bus.assertDoneOnce("t1");
});

test("stop ends a run whose keeper was killed, with no supervisor", async (t) => {
  const bus = await rig(t, [agent("kimi", GATED)]);
  await bus.push("kimi", "t1");
  const wake = bus.start("wake", "kimi");
  await bus.marked("working");
  process.kill(wake.child.pid, "SIGKILL");
  process.kill((await bus.running("kimi")).keeper_pid, "SIGKILL");
  assert.match(await bus.ok("stop", "kimi"), /has ended/);
  bus.assertAllGone("kimi");
});

test("runs lists reason, outcome and time; --log -f follows a private log to the run's end", async (t) => {
  const bus = await rig(t, [
    agent("kimi", `echo early; gate go; echo late é >&2; ${QUICK}`),
    agent("other", ":"),
  ]);
  for (const name of ["kimi", "other"]) await bus.push(name, name);
  bus.start("supervise", "--once");
  const { id, log } = await eventually("the run is on record", async () => (await bus.runs("kimi"))[0]);
  const follower = bus.start("runs", "--log", id, "-f");
  await eventually("the first output", () => follower.stdout() === "early\n");
  assert.equal(await bus.ok("runs", "--log", id), "early");
  assert.equal((await bus.json("runs", "kimi"))[0].outcome, "running");
  bus.open("go");
  const { code, stdout } = await follower.done;
  assert.equal(code, 0);
  assert.match(stdout, /late é\n[^]*\[iab: exit 0\]\n$/);

  await bus.ended("other");
  assert.equal((await bus.json("runs")).length, 2);
  const [run, ...others] = await bus.json("runs", "kimi");
  assert.deepEqual([run.reason, run.outcome, others], ["1 queued task", "ok", []]);
  assert.equal(run.seconds, (Date.parse(run.ended_at) - Date.parse(run.started_at)) / 1000);
  assert.deepEqual([log, dirname(log)].map((path) => statSync(path).mode & 0o777), [0o600, 0o700]);
  assert.doesNotMatch(await bus.ok("log"), /early/);
  assert.match((await bus.run("runs", "--log", "nope")).stdout, /^ERROR: no run "nope"/);
  rmSync(log);
  assert.match((await bus.run("runs", "--log", id, "-f")).stdout, /^ERROR: .*old logs are removed/);
});

test("only an agent's latest 50 logs are kept", async (t) => {
  const bus = await rig(t, [agent("kimi", QUICK)]);
  for (const id of ["t1", "t2"]) await bus.push("kimi", id);
  await bus.ok("wake", "kimi");
  const folder = dirname((await bus.ended("kimi")).log);
  for (let age = 1; age <= 60; age++) {
    writeFileSync(join(folder, `old-${age}.log`), "");
    utimesSync(join(folder, `old-${age}.log`), 1000 - age, 1000 - age);
  }
  await bus.ok("wake", "kimi");
  const kept = [
    ...(await bus.runs()).map((run) => run.id),
    ...Array.from({ length: 48 }, (_, n) => `old-${n + 1}`),
  ];
  assert.deepEqual(readdirSync(folder).sort(), kept.map((name) => `${name}.log`).sort());
});
