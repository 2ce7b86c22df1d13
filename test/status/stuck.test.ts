// Work that cannot move is listed, with its cause.
import assert from "node:assert/strict";
import { behaviour } from "../support/backends.ts";
import { eventually } from "../support/scratch.ts";
import { cast, column, has, HOUR, launchable, refused, shorthand } from "../bus/shorthand.ts";

const needs = async ({ call }) => (await call("overview")).attention;

async function running(agents, ...names) {
  for (const name of names) {
    await agents.push(name, `of-${name}`);
    await agents.begin(name, `run-${name}`);
    await agents.inRun(`run-${name}`).claim(name);
  }
}

/** Waits for a result from inside the agent's run, until the test ends. */
function awaitResult(t, inside, task_id) {
  const over = new AbortController();
  const answer = inside.call("waitResult", { task_id, timeout_seconds: 200 }, over.signal).catch((error) =>
    error
  );
  t.defer(() => (over.abort(), answer));
  return answer;
}

const listed = (agents, count) =>
  eventually(`${count} items need you`, async () => {
    const items = await needs(agents);
    return items.length === count && items;
  }, 20_000);

behaviour("a launch that cannot be prepared is listed until a run begins", async (bus) => {
  const agents = await cast(bus, launchable("a"));
  await agents.call("reportSupervisor", { id: "s", host: "desk" });
  await agents.push("a", "t");
  for (const _ of [1, 2]) {
    await agents.call("reportLaunchFault", { agent: "a", problem: "its folder is gone." });
  }
  assert.match(
    (await needs(agents))[0].problem,
    /1 task waits for a, but its launch failed: its folder is gone$/,
  );
  assert.equal((await agents.call("events")).items.filter(({ event }) => event === "wake").length, 1);
  await agents.begin("a", "r");
  assert.deepEqual(await needs(agents), []);
  await agents.end("r", { outcome: "not_started", detail: "no program nope on PATH" });
  assert.match((await agents.show("t")).why, /its launch failed: no program nope on PATH/);
});

behaviour(
  "a run whose keeper is silent is listed, unless a supervisor watches it within its time",
  async (bus) => {
    const agents = await cast(bus, launchable("a", { timeoutSeconds: HOUR }));
    await running(agents, "a");
    await agents.push("a", "next");
    assert.deepEqual(await needs(agents), []);
    bus.advance(60);
    has((await needs(agents))[0], { kind: "stuck", agent: "a", next: "iab supervise" });
    await agents.call("reportSupervisor", { id: "s", host: "desk" });
    assert.deepEqual(await needs(agents), []);
    bus.advance(HOUR);
    for (const id of ["of-a", "next"]) {
      assert.match(
        (await agents.show(id)).why,
        /keeper of run run-a on desk has gone silent and the timeout has passed; no supervisor/,
      );
    }
    await agents.call("reportSupervisor", { id: "s", host: "desk" });
    assert.deepEqual(column(await needs(agents), "next"), ["iab runs --log run-a"]);
  },
);

behaviour(
  "a run that waits for a task of its own agent is listed, and the command frees it",
  async (bus, t) => {
    const agents = await cast(bus, launchable("a"));
    await running(agents, "a");
    await agents.push("a", "inner");
    const answer = awaitResult(t, agents.inRun("run-a"), "inner");
    const [item] = await listed(agents, 1);
    has(item, { kind: "stuck", task_id: "inner", next: "iab cancel inner" });
    assert.match((await agents.show("inner")).why, /cannot come while that very run goes on/);
    await agents.call("cancel", { task_id: "inner" });
    assert.match((await answer).message, /cancelled/);
    assert.deepEqual(await needs(agents), []);
  },
);

behaviour(
  "runs that wait for each other are listed, also through a dependency; a chain is not",
  async (bus, t) => {
    const agents = await cast(bus, launchable("a"), launchable("b"), launchable("c"));
    await running(agents, "a", "b", "c");
    for (const name of ["a", "b"]) await agents.push(name, `to-${name}`);
    await agents.push("c", "after-a", { after: ["to-a"] });
    awaitResult(t, agents.inRun("run-a"), "to-b");
    // The wait of a process outside any run holds nobody.
    awaitResult(t, agents, "to-a");
    await refused(
      agents.inRun("run-b").call("waitResult", { task_id: "of-c", timeout_seconds: 0.2 }),
      "conflict",
    );
    assert.deepEqual(await needs(agents), []);
    awaitResult(t, agents.inRun("run-b"), "after-a");
    const items = await listed(agents, 2);
    assert.deepEqual(column(items, "task_id"), ["to-b", "after-a"]);
    assert.match(items[0].problem, /^a is stuck: .* while b's run is waiting too/);
  },
);

behaviour("runs that fill the machine and wait for one more are listed", async (bus, t) => {
  const claims = { roster: [launchable("a"), launchable("b")], maxRuns: 1 };
  const agents = { ...shorthand(bus.as(claims)), inRun: (run) => shorthand(bus.as({ ...claims, run })) };
  await agents.call("reportSupervisor", { id: "s", host: "desk" });
  await running(agents, "a");
  await agents.push("b", "help");
  awaitResult(t, agents.inRun("run-a"), "help");
  assert.match((await listed(agents, 1))[0].problem, /waiting runs fill max_runs/);
});

behaviour("a listener that leaves a task lying does not hide it for long", async (bus) => {
  const agents = await cast(bus, "a");
  await agents.push("a", "t");
  await agents.call("listen", { agent: "a", id: "w" });
  assert.deepEqual(await needs(agents), []);
  bus.advance(300);
  await agents.call("listen", { agent: "a", id: "w" });
  assert.match((await needs(agents))[0].problem, /has not taken the work, although it is listening/);
});

behaviour("cancel dismisses a failed task, and its result stays in its history", async (bus) => {
  const agents = await cast(bus, "a");
  await agents.push("a", "t");
  await agents.fail("a", "t");
  has(await agents.call("cancel", { task_id: "t" }), { repeated: false });
  assert.deepEqual(await needs(agents), []);
  const { status, results } = await agents.show("t");
  assert.deepEqual([status, column(results, "content")], ["cancelled", ["ERROR: no luck"]]);
  has((await agents.call("state")).queues.a, { failed: 0, cancelled: 1 });
  has(await agents.call("requeue", { task_id: "t" }), { state: "queued" });
});
