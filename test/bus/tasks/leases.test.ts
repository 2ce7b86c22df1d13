import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, has, refused, timeIn } from "../shorthand.ts";

behaviour("every reader sees a lease end from its deadline on, and it is journaled once", async (bus) => {
  const { call, push, claim, status, history } = await cast(bus, "a");
  await push("a", "t");
  await claim("a", { lease_seconds: 60 });
  bus.advance(59.999);
  assert.equal(await status("t"), "claimed");
  bus.advance(0.001);
  const [state, signals] = await Promise.all([call("state"), call("signals", { agent: "a" })]);
  has(state.queues.a, { queued: 1, claimed: 0 });
  has(signals, { tasks: ["t"] });
  assert.deepEqual(await history("t"), ["push", "claim", "expire"]);
});

behaviour("a task dies once its attempts are used, and a requeue revives it", async (bus) => {
  const { call, push, claim, history } = await cast(bus, "a");
  await push("a", "t", { max_attempts: 2 });
  for (const attempts of [1, 2, 3, 4]) {
    has(await claim("a"), { attempts });
    bus.advance(900);
    if (attempts % 2 === 1) continue;
    assert.equal(await claim("a"), null);
    assert.deepEqual((await history("t")).slice(-2), ["expire", "dead"]);
    await call("requeue", { task_id: "t" });
  }
});

behaviour("late work is kept if the lease merely ran out, even from a dead task", async (bus) => {
  const { push, claim, publish, status } = await cast(bus, "a");
  for (const [id, max_attempts] of [["queued", 2], ["dead", 1]]) {
    await push("a", id, { max_attempts });
    await claim("a");
    bus.advance(5000);
    assert.equal(await status(id), id);
    has(await publish("a", id), { status: "done" });
  }
});

behaviour("a new claim voids the old one, and from then on the number is needed", async (bus) => {
  const { call, push, claim, publish } = await cast(bus, "a");
  await push("a", "t");
  await claim("a");
  bus.advance(900);
  await claim("a");
  await refused(publish("a", "t", { attempt: 1 }), "stale", /latest claim is attempt 2/);
  await refused(call("extend", { task_id: "t", attempt: 1 }), "stale");
  await refused(publish("a", "t"), "conflict", /--attempt/);
  has(await call("extend", { task_id: "t" }), { attempt: 2 });
  has(await publish("a", "t", { attempt: 2 }), { status: "done" });
  await refused(call("extend", { task_id: "t" }), "stale", /already done/);
});

behaviour("extend moves the deadline from now, and never earlier", async (bus) => {
  const { call, push, claim, status } = await cast(bus, "a");
  await push("a", "t");
  await refused(call("extend", { task_id: "t" }), "conflict", /never claimed/);
  await claim("a", { lease_seconds: 100 });
  bus.advance(50);
  has(await call("extend", { task_id: "t", lease_seconds: 10 }), { lease_deadline: timeIn(bus, 50) });
  has(await call("extend", { task_id: "t", lease_seconds: 200 }), { lease_deadline: timeIn(bus, 200) });
  bus.advance(199);
  assert.equal(await status("t"), "claimed");
  bus.advance(1);
  assert.equal(await status("t"), "queued");
});

behaviour("extend takes up again a lease that merely ran out, but no voided claim", async (bus) => {
  const { call, push, claim, show } = await cast(bus, "a");
  await push("a", "t");
  await claim("a");
  bus.advance(1000);
  await call("extend", { task_id: "t" });
  has(await show("t"), { status: "claimed", attempts: 1, lease_deadline: timeIn(bus, 900) });
  await call("requeue", { task_id: "t" });
  await refused(call("extend", { task_id: "t" }), "stale", /requeued/);
});

behaviour("extend does not revive a dead task whose input was replaced", async (bus) => {
  const { call, push, claim, finish, status } = await cast(bus, "a", "b");
  await push("a", "v1");
  await finish("a", "v1");
  await push("b", "t", { after: ["v1"], max_attempts: 1 });
  await claim("b");
  bus.advance(900);
  await push("a", "v2", { replaces: "v1" });
  await refused(call("extend", { task_id: "t" }), "conflict", /ran out/);
  assert.equal(await status("t"), "dead");
});

behaviour("release ends a lease at once and uses up the attempt", async (bus) => {
  const { call, push, claim, status } = await cast(bus, "a");
  await push("a", "t", { max_attempts: 2 });
  await claim("a");
  await call("release", { task_id: "t", attempt: 1 });
  await claim("a");
  await refused(call("release", { task_id: "t", attempt: 1 }), "stale");
  await call("release", { task_id: "t", attempt: 2 });
  assert.equal(await status("t"), "dead");
});
