import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, has, launchable, refused } from "../shorthand.ts";

behaviour("a repeated push that asks for something else is refused", async (bus) => {
  const { push, show } = await cast(bus, "a", "b", "boss");
  for (const id of ["w", "x", "old"]) await push("a", id);
  const first = { priority: 5, max_attempts: 2, sender: "boss", after: ["x"], review_of: ["w"] };
  await push("b", "t", first);
  const changes = [
    [{ priority: 1 }, /the priority 5/],
    [{ max_attempts: 3 }, /max_attempts 2/],
    [{ sender: "a" }, /another sender/],
    [{ replaces: "old" }, /no --replaces old/],
    [{ review_of: ["w", "x"] }, /--review-of/],
    [{ review_of: [] }, /--review-of/],
    [{ after: ["x", "old"] }, /--after/],
    [{ after: ["x", "unknown"] }, /--after/],
  ];
  for (const [change, message] of changes) {
    await refused(push("b", "t", { ...first, ...change }), "conflict", message);
  }
  await refused(push("a", "x", { review_of: ["w"] }), "conflict", /--review-of.*--replaces x/);
  has(await show("t"), { priority: 5, after: ["x", "w"], review_of: ["w"] });

  for (const same of [first, {}]) has(await push("b", "t", same), { repeated: true });
  await push("a", "x2", { replaces: "x" });
  await push("a", "x3", { replaces: "x2" });
  has(await push("b", "t", first), { repeated: true });
  has(await push("a", "x2", { replaces: "x" }), { repeated: true });
});

behaviour(
  "requeue stops the run that holds the task, and no other is launched until it has ended",
  async (bus) => {
    const { call, push, begin, end, decide, show, inRun } = await cast(bus, launchable("a"), launchable("b"));
    await push("a", "t");
    await begin("a", "r1");
    await inRun("r1").claim("a");
    await call("requeue", { task_id: "t", to: "b" });
    has(await call("readRun", { id: "r1" }), { stop_reason: "t was requeued" });
    assert.notEqual((await decide("b")).verdict, "LAUNCH");
    assert.match((await show("t")).why, /once run r1, which held it, has stopped/);
    await end("r1", { outcome: "stopped" });
    has(await decide("b"), { verdict: "LAUNCH" });
  },
);

behaviour(
  "a forced result stops the run that holds the task, and a run's own requeue does not",
  async (bus) => {
    const { call, push, begin, publish, inRun } = await cast(bus, launchable("a"), "b");
    for (const id of ["own", "t"]) await push("a", id);
    await begin("a", "r1");
    await inRun("r1").claim("a");
    await inRun("r1").call("requeue", { task_id: "own", to: "b" });
    has(await call("readRun", { id: "r1" }), { stop_reason: null });
    await inRun("r1").claim("a");
    await publish("b", "t", { force: true });
    has(await call("readRun", { id: "r1" }), { stop_reason: "t was settled" });
  },
);

behaviour("a holder whose task is taken away is told", async (bus) => {
  const { call, push, claim, publish, finish, mail } = await cast(bus, {
    name: "a",
    capUsd: 1,
    fallback: "b",
  }, "b");
  for (const id of ["moved", "dropped", "forced", "own", "lapsed"]) {
    await push("a", id);
    await claim("a", { task_id: id, lease_seconds: 60 });
  }
  await call("requeue", { task_id: "moved", to: "b" });
  await call("cancel", { task_id: "dropped" });
  await publish("b", "forced", { force: true });
  await publish("a", "own", { force: true, cost_usd: 1 });
  bus.advance(60);
  await finish("b", "lapsed");
  assert.deepEqual(column(await mail("a"), "message").map((text) => text.split(",")[0]), [
    "task moved was requeued",
    "task dropped was cancelled",
    "task forced was settled by b",
    "task lapsed was claimed by b",
  ]);
  assert.deepEqual(await mail("b"), []);
});
