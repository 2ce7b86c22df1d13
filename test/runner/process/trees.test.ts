// Agents that misbehave as processes.
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { agent, eventually, QUICK, rig, test } from "../rig.ts";

const onLinux = process.platform === "linux";

test("at the timeout no grandchild is left, and the lock is renewed until then", async (t) => {
  const stubborn = `sh -c 'trap "" TERM; echo $$ >> "$RIG/kimi.pids"; while :; do sleep 1; done'`;
  const children = [
    `${stubborn} &`,
    // An orphan with an empty environment, which only its process group gives away.
    `(env -i RIG="$RIG" PATH="$PATH" ${stubborn} &)`,
    ...onLinux ? [`setsid ${stubborn} &`, `(setsid ${stubborn} &)`] : [],
  ];
  const script = `trap 'mark asked; exit' TERM\n${children.join("\n")}\nwait`;
  const bus = await rig(t, [agent("kimi", script, { timeout: 3 })]);
  await bus.push("kimi", "t1");
  const wake = bus.start("wake", "kimi");
  await bus.marked("asked");
  // An event makes the keeper renew at once, if it still renews.
  const [{ lock_until }] = await bus.call("openRuns", {});
  await bus.push("kimi", "t2");
  await eventually("a renewal while the tree is being ended", async () => {
    const [open] = await bus.call("openRuns", {});
    assert.ok(open, "the run ended without one");
    return open.lock_until > lock_until;
  });
  const { code, stdout } = await wake.done;
  assert.equal(code, 1);
  assert.match(stdout, /^ERROR: .*timed out after 3 s/);
  assert.equal(bus.lines("kimi.pids").length, children.length + 1);
  bus.assertAllGone("kimi");
  assert.equal((await bus.ended("kimi")).outcome, "timeout");
});

test("the timeout is twice lease_seconds by default", async (t) => {
  const bus = await rig(t, [agent("kimi", "sleep 600", { lease_seconds: 1 })]);
  await bus.push("kimi", "t1");
  assert.match((await bus.run("wake", "kimi")).stdout, /timed out after 2 s/);
});

test("a background child that keeps the pipes open does not hold the run open", async (t) => {
  // The second one cannot be told from a stranger's process, so it survives with the pipes.
  const hidden = onLinux ? `(env -i RIG="$RIG" setsid sleep 600 &)` : ":";
  const bus = await rig(t, [agent("kimi", `sleep 600 & track $!; ${hidden}; ${QUICK}; echo last words`)]);
  await bus.push("kimi", "t1");
  assert.match(await bus.ok("wake", "kimi"), /^OK: .*settled 1 task/);
  bus.assertAllGone("kimi");
  assert.match(readFileSync((await bus.ended("kimi")).log, "utf8"), /last words/);
});

test("an agent that never reads a prompt larger than the pipe still ends well", async (t) => {
  const prompt = "word ".repeat(100_000);
  const bus = await rig(t, [
    agent("deaf", QUICK, { prompt }),
    agent("shut", `exec <&-; ${QUICK}`, { prompt }),
  ]);
  for (const name of ["deaf", "shut"]) await bus.push(name, name);
  await bus.ok("supervise", "--once");
  assert.deepEqual((await bus.runs()).map((run) => run.outcome), ["ok", "ok"]);
});

test("1 GB of output, half of it in one line: the keeper does not hold it in memory, and the log keeps both ends", async (t) => {
  const flood = `yes '{"type":"assistant","text":"some long line of an agent that will not stop"}'`;
  const line = `{ printf '{"type":"text","part":{"text":"'; tr '\\0' x < /dev/zero; }`;
  // Each of these lines has to be parsed, and they add up to half a dollar.
  const steps = `yes '{"type":"step_finish","part":{"cost":${2 ** -18}}}' | head -n ${2 ** 17}`;
  const script = `echo first words; ${flood} | head -c ${2 ** 29}; echo; ${line} | head -c ${
    2 ** 29
  }; echo; ${steps}
    mark flooded; gate go; ${QUICK}`;
  const bus = await rig(t, [agent("kimi", script)]);
  await bus.push("kimi", "t1");
  const wake = bus.start("wake", "kimi");
  await bus.marked("flooded");
  if (onLinux) {
    const status = readFileSync(`/proc/${(await bus.running("kimi")).keeper_pid}/status`, "utf8");
    const peak = Number(/VmHWM:\s*(\d+) kB/.exec(status)[1]) * 1024;
    assert.ok(peak < 2 ** 28, `the keeper's peak was ${peak} bytes`);
  }
  bus.open("go");
  assert.match((await wake.done).stdout, /^OK: /);
  const { log, cost_usd } = await bus.ended("kimi");
  assert.equal(cost_usd, 0.5);
  assert.ok(statSync(log).size < 5.1 * 2 ** 20);
  assert.match(
    readFileSync(log, "utf8"),
    /^first words\n[^]*\[iab: 107\d{7} bytes of output left out\][^]*OK: /,
  );
});

for (const mode of ["agent", "worker"]) {
  test(`a missing program is reported, costs nothing and uses no attempt [${mode} mode]`, async (t) => {
    const launch = { command: ["no-such-program"], cost_per_run_usd: 1, mode };
    const bus = await rig(t, [{ name: "kimi", launch }]);
    await bus.push("kimi", "t1");
    const { code, stdout } = await bus.run("wake", "kimi");
    assert.equal(code, 1);
    assert.match(stdout, /^ERROR: .*"no-such-program" was not found on PATH/);
    const { outcome, cost_usd } = await bus.ended("kimi");
    assert.deepEqual([outcome, cost_usd], ["not_started", 0]);
    assert.deepEqual(await bus.events("claim"), []);
    assert.match(await bus.ok("supervise", "--once"), /^HELD: .*back-off/);
  });
}
