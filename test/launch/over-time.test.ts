// The launch rules that take hours, on a clock that the test moves.
import assert from "node:assert/strict";
import { behaviour } from "../support/backends.ts";

async function launcher(bus, rules = {}) {
  const launch = { wakeOn: ["task"], maxWakesPerHour: 99, graceSeconds: 60, timeoutSeconds: 600, ...rules };
  const as = (run?) => bus.as({ roster: [{ name: "kimi", launch }], run });
  const call = as();
  for (const task_id of ["t1", "t2", "t3", "t4"]) {
    await call("push", { agent: "kimi", task_id, payload: "work" });
  }
  let runs = 0;
  const begin = async (id = `run${++runs}`) => {
    const lock = { id, agent: "kimi", host: "desk", keeper_pid: 1, keeper_birth: "b", log: "log" };
    return { id, ...(await call("beginRun", lock)).decision };
  };
  const wholeRun = async (settles) => {
    const { id, verdict } = await begin();
    assert.equal(verdict, "LAUNCH");
    if (settles) {
      const { task_id } = await as(id)("claim", { agent: "kimi" });
      await as(id)("publish", { agent: "kimi", task_id, content: "done" });
    }
    await call("endRun", { id, outcome: "ok", detail: "exit 0" });
  };
  return { as, call, begin, wholeRun };
}

behaviour("the back-off is 30 s, 15 min, 1 h, then 6 h, until a run settles something", async (bus) => {
  const { begin, wholeRun } = await launcher(bus);
  for (const seconds of [30, 900, 3600, 21600, 21600]) {
    await wholeRun(false);
    bus.advance(seconds - 1);
    const { cause, retry_ms } = await begin();
    assert.deepEqual([cause, retry_ms], ["backoff", 1000]);
    bus.advance(1);
  }
  await wholeRun(true);
  await wholeRun(false);
  assert.equal((await begin()).retry_ms, 30_000);
});

behaviour("the loop breaker's hour slides", async (bus) => {
  const { begin, wholeRun } = await launcher(bus, { maxWakesPerHour: 2 });
  await wholeRun(true);
  bus.advance(1000);
  await wholeRun(true);
  bus.advance(2599);
  assert.equal((await begin()).verdict, "REFUSED");
  bus.advance(1);
  await wholeRun(true);
  assert.equal((await begin()).retry_ms, 1000_000);
});

behaviour("a lease lasts as long as its run, and another host waits out the timeout", async (bus) => {
  const { as, call, begin } = await launcher(bus);
  const { id } = await begin();
  await as(id)("claim", { agent: "kimi", lease_seconds: 1 });
  bus.advance(599);
  assert.equal((await call("abandonRun", { id })).outcome, "running");
  assert.equal((await call("progress", { task_id: "t1" })).state, "claimed");
  // The laptop wakes, with most of its time awake still left.
  await call("renewRun", { id, remaining_ms: 500_000 });
  bus.advance(499);
  assert.equal((await call("abandonRun", { id })).outcome, "running");
  assert.equal((await begin()).verdict, "BUSY");
  bus.advance(1);
  assert.equal((await call("abandonRun", { id })).outcome, "lost");
  assert.equal((await call("progress", { task_id: "t1" })).state, "queued");
  await assert.rejects(as(id)("claim", { agent: "kimi" }), /has ended/);
});
