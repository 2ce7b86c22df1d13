// Runs that are begun for one task.
import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, has, launchable, refused } from "../shorthand.ts";

behaviour("a run that is begun for a task holds it, and gives it back at its end", async (bus) => {
  const { push, begin, end, show, call } = await cast(bus, launchable("a"), launchable("b"));
  await push("a", "first");
  await push("a", "second");
  await refused(begin("b", "r", { task_id: "second" }), "conflict", /in a's queue/);
  has(await begin("a", "r", { task_id: "second" }), { verdict: "LAUNCH" });
  has(await begin("a", "r", { task_id: "second" }), { verdict: "LAUNCH" });
  has(await show("second"), { status: "claimed", holder: "a", run: "r", attempts: 1 });
  has(await call("readRun", { id: "r" }), { task_id: "second" });
  has(await begin("a", "other", { task_id: "first" }), { verdict: "BUSY" });
  has(await show("first"), { status: "queued" });
  await end("r");
  has(await show("second"), { status: "queued" });
});

behaviour("an agent has as many runs as slots, of which one at most claims for itself", async (bus) => {
  const { push, begin, end, call } = await cast(bus, launchable("a", { maxParallel: 3 }));
  for (const id of ["t1", "t2", "t3", "t4"]) await push("a", id);
  has(await begin("a", "r1", { task_id: "t1" }), { verdict: "LAUNCH" });
  has(await begin("a", "ordinary"), { verdict: "LAUNCH" });
  has(await begin("a", "second-ordinary"), { verdict: "BUSY" });
  has(await begin("a", "r2", { task_id: "t2" }), { verdict: "LAUNCH" });
  has(await begin("a", "r3", { task_id: "t3" }), { verdict: "BUSY" });
  await end("r1");
  has(await begin("a", "r3", { task_id: "t3" }), { verdict: "LAUNCH" });
  const open = await call("openRuns");
  assert.deepEqual([column(open, "id"), column(open, "slot")], [["r3", "ordinary", "r2"], [0, 1, 2]]);
  await call("stop", { agent: "a" });
  assert.deepEqual(column(await call("openRuns"), "stop_reason"), Array(3).fill("the operator stopped it"));
});
