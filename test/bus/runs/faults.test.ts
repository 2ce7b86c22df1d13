// Whose fault a bad run is, and who waits for it.
import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, has, launchable } from "../shorthand.ts";

async function withTasks(bus, ...ids) {
  const agents = await cast(bus, launchable("a"));
  for (const id of ids) await agents.push("a", id);
  let count = 0;
  /** One run that claims a task, and finishes it unless it `crashes` on that one. Returns the task's id. */
  async function run(crashes, begin = {}, ending = { outcome: "failed" }) {
    const id = `r${++count}`;
    has(await agents.begin("a", id, begin), { verdict: "LAUNCH" });
    const { task_id, attempts } = await agents.inRun(id).claim("a");
    if (!crashes(task_id)) await agents.inRun(id).publish("a", task_id, { attempt: attempts });
    await agents.end(id, crashes(task_id) ? ending : {});
    return task_id;
  }
  return { ...agents, run };
}

behaviour("a task that always crashes its agent is delayed, and holds no other", async (bus) => {
  const { run, decide, show, push, status } = await withTasks(bus, "bad", "t1", "t2");
  const next = () => run((id) => id === "bad");
  assert.deepEqual([await next(), await next(), await next()], ["bad", "t1", "t2"]);
  has(await decide("a"), { verdict: "NO_SIGNAL" });
  assert.match((await show("bad")).why, /after a failed attempt the task is delayed until/);
  bus.advance(30);
  assert.equal(await next(), "bad");
  await push("a", "t3");
  assert.equal(await next(), "t3");
  bus.advance(899);
  has(await decide("a"), { verdict: "NO_SIGNAL" });
  bus.advance(1);
  await next();
  assert.equal(await status("bad"), "dead");
});

behaviour("an agent that crashes on every task backs off, and kills none of them soon", async (bus) => {
  const { run, decide, call } = await withTasks(bus, "t1", "t2", "t3", "t4", "t5");
  assert.equal(await run(() => true), "t1");
  for (const [id, seconds] of [["t2", 30], ["t3", 900], ["t4", 3600]]) {
    assert.equal(await run(() => true), id);
    has(await decide("a"), { cause: "backoff", retry_ms: seconds * 1000 });
    bus.advance(seconds);
  }
  assert.deepEqual(column((await call("tasks")).items, "attempts"), [1, 1, 1, 1, 0]);
});

behaviour("a delay holds no person: not a claim by hand, a wake or a resume", async (bus) => {
  const { run, call, decide, claim } = await withTasks(bus, "t");
  await call("requeue", { task_id: (await claim("a")).task_id });
  await run(() => true);
  has(await call("signals", { agent: "a" }), { tasks: ["t"] });
  assert.equal(await run(() => true, { manual: true }), "t");
  await call("resume", { agent: "a" });
  has(await decide("a"), { verdict: "LAUNCH" });
});

behaviour("a stop or a shutdown uses no attempt and delays nothing", async (bus) => {
  const { run, show } = await withTasks(bus, "t");
  for (
    const ending of [{ outcome: "stopped" }, { outcome: "lost", shutdown: true }, { outcome: "stopped" }]
  ) {
    await run(() => true, {}, ending);
    has(await show("t"), { status: "queued", attempts_left: 3 });
  }
});

behaviour("a long silence needs you before the keeper ends the run", async (bus) => {
  const { begin, call } = await withTasks(bus, "t");
  await begin("a", "r");
  const silentFor = async (minutes) => {
    const silence = { silent_ms: minutes * 60_000, stalls_in_ms: (30 - minutes) * 60_000 };
    await call("renewRun", { id: "r", remaining_ms: 1e6, activity: "Read a.ts", ...silence });
    return (await call("overview")).attention.filter(({ kind }) => kind === "silent");
  };
  assert.deepEqual(await silentFor(9), []);
  assert.deepEqual(column(await silentFor(10), "next"), ["iab runs --log r"]);
  has((await call("overview")).agents[0].run.data.progress, { activity: "Read a.ts" });
});
