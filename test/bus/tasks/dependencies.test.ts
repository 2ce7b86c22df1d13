import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, has, refused } from "../shorthand.ts";

behaviour("a diamond finishes in order, with inputs and no attempt spent waiting", async (bus) => {
  const { call, push, claim, publish, finish, history } = await cast(bus, "a", "b", "c");
  await push("a", "top");
  await push("a", "left", { after: ["top"] });
  await push("b", "right", { after: ["top"] });
  has(await push("c", "bottom", { after: ["right", "left", "right"] }), { state: "blocked" });
  for (const [agent, id] of [["a", "top"], ["a", "left"], ["b", "right"]]) {
    assert.equal(await claim("c"), null);
    await refused(claim("c", { task_id: "bottom" }), "conflict", /blocked on/);
    has(await call("signals", { agent: "c" }), { signalled: false });
    bus.advance(5000);
    await finish(agent, id);
  }
  has(await claim("c"), {
    attempts: 1,
    inputs: [
      { task_id: "right", author: "b", content: "right by b" },
      { task_id: "left", author: "a", content: "left by a" },
    ],
  });
  await publish("c", "bottom");
  assert.deepEqual(await history("bottom"), ["push", "unblock", "claim", "publish"]);
});

behaviour("a chain of 1,000 finishes in order, each task at its first attempt", async (bus) => {
  const { call, push, claim, publish } = await cast(bus, "a");
  // Each link outranks the one before, so only the dependency can keep it back.
  for (let n = 0; n < 1000; n++) await push("a", `t${n}`, { priority: n, after: n ? [`t${n - 1}`] : [] });
  for (let n = 0; n < 1000; n++) {
    const task = await claim("a");
    has(task, { task_id: `t${n}`, attempts: 1 });
    assert.deepEqual(column(task.inputs, "task_id"), n ? [`t${n - 1}`] : []);
    await publish("a", task.task_id);
  }
  has((await call("state")).queues.a, { done: 1000, blocked: 0, queued: 0 });
});

behaviour("dependencies must exist, and those already done do not block", async (bus) => {
  const { push, finish, show } = await cast(bus, "a");
  await refused(push("a", "t", { after: ["t"] }), "not_found");
  await refused(push("a", "t", { replaces: "gone" }), "not_found");
  await refused(show("t"), "not_found");
  await push("a", "first");
  await finish("a", "first");
  has(await push("a", "t", { after: ["first"] }), { state: "queued" });
});

behaviour("past 1 MiB in all, inputs come without their content", async (bus) => {
  const { push, claim, finish } = await cast(bus, "a");
  const half = "é".repeat(256 * 1024);
  for (const [id, content] of [["x", half], ["y", half], ["z", "!"]]) {
    await push("a", id);
    await finish("a", id, { content });
  }
  await push("a", "fits", { after: ["x", "y"] });
  await push("a", "over", { after: ["x", "y", "z"] });
  assert.ok((await claim("a")).inputs.every((input) => input.content === half));
  has(await claim("a"), { inputs: ["x", "y", "z"].map((task_id) => ({ task_id, author: "a" })) });
});

behaviour("a failed upstream holds its dependants until its requeue succeeds", async (bus) => {
  const { call, push, claim, finish, fail, status } = await cast(bus, "a", "b");
  await push("a", "build");
  await push("b", "test", { after: ["build"] });
  await fail("a", "build");
  assert.equal(await status("test"), "blocked");
  assert.match((await push("b", "late", { after: ["build"] })).warning, /build, which is failed/);
  await call("requeue", { task_id: "build" });
  assert.equal(await status("test"), "blocked");
  await finish("a", "build");
  has(await claim("b"), { attempts: 1, inputs: [{ task_id: "build", author: "a", content: "build by a" }] });
});

behaviour("replacing a failed upstream releases its dependants when the new task succeeds", async (bus) => {
  const { call, push, claim, finish, fail, show, status, history } = await cast(bus, "a", "b");
  await push("a", "v1");
  await push("b", "test", { after: ["v1"] });
  await fail("a", "v1");
  await push("a", "v2", { replaces: "v1" });
  assert.equal(await status("v1"), "failed");
  await call("requeue", { task_id: "v1" });
  await finish("a", "v1");
  has(await show("test"), { status: "blocked", after: ["v2"] });
  await finish("a", "v2");
  assert.deepEqual(column((await claim("b")).inputs, "task_id"), ["v2"]);
  assert.deepEqual(await history("test"), ["push", "replace", "unblock", "claim"]);
});

behaviour("replacing an unsettled task cancels it and voids its claim", async (bus) => {
  const { push, claim, publish, status } = await cast(bus, "a");
  await push("a", "v1");
  await claim("a");
  await push("a", "v2", { replaces: "v1" });
  assert.equal(await status("v1"), "cancelled");
  await refused(publish("a", "v1"), "stale");
});

behaviour("replacing a done task blocks again the dependants that have not started", async (bus) => {
  const { push, claim, finish, show } = await cast(bus, "a", "b");
  await push("a", "v1");
  await finish("a", "v1");
  for (const id of ["started", "waiting"]) await push("b", id, { after: ["v1"] });
  await claim("b");
  await push("a", "v2", { replaces: "v1", after: ["v1"] });
  has(await show("started"), { status: "claimed", after: ["v1"] });
  has(await show("waiting"), { status: "blocked", after: ["v2"] });
  has(await show("v2"), { status: "queued", after: ["v1"] });
});

behaviour("a replacement that would form a cycle is refused and changes nothing", async (bus) => {
  const { call, push, publish, show } = await cast(bus, "a");
  await push("a", "x");
  await push("a", "y", { after: ["x"] });
  await push("a", "z", { after: ["y"] });
  const before = await call("events");
  for (const need of ["x", "y", "z"]) {
    await refused(push("a", "new", { replaces: "x", after: [need] }), "conflict", /cycle/);
  }
  assert.deepEqual(await call("events"), before);
  has(await show("y"), { after: ["x"] });
  await publish("a", "y", { force: true });
  has(await push("a", "new", { replaces: "x", after: ["y"] }), { state: "queued" });
});

behaviour("a blocked task stays blocked when it is moved, or cancelled and requeued", async (bus) => {
  const { call, push, finish, status } = await cast(bus, "a", "b");
  await push("a", "x");
  await push("a", "y", { after: ["x"] });
  has(await call("requeue", { task_id: "y", to: "b" }), { agent: "b", state: "blocked" });
  await call("cancel", { task_id: "y" });
  has(await call("requeue", { task_id: "y" }), { state: "blocked" });
  await call("cancel", { task_id: "y" });
  await finish("a", "x");
  assert.equal(await status("y"), "cancelled");
  has(await call("requeue", { task_id: "y" }), { state: "queued" });
});
