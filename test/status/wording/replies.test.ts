// The data behind each sentence, and the sentences that views derive from it.
import assert from "node:assert/strict";
import { detailOf, problemOf, reasonOf } from "../../../lib/status/wording/display.ts";
import { cast, has, timeIn } from "../../bus/shorthand.ts";
import { behaviour } from "../../support/backends.ts";

behaviour("events, explanations and concerns carry their facts as data", async (bus) => {
  const { push, claim, fail, show, call } = await cast(bus, "a", "b");
  await push("a", "t", { sender: "b" });
  await claim("a", { lease_seconds: 60 });
  const { explanation } = await show("t");
  has(explanation, { cause: "claimed", action: { kind: "await_result", task_id: "t" } });
  has(explanation.facts, { holder: "a", attempt: 1, until: timeIn(bus, 60) });
  bus.advance(60);
  await fail("a", "t");
  assert.deepEqual((await show("t")).history.map(({ event, data, detail }) => [event, data, detail]), [
    ["push", { sender: "b" }, "from b"],
    ["claim", { attempt: 1 }, "attempt 1"],
    ["expire", { cause: "timeout", attempt: 1 }, "attempt 1: the lease ran out"],
    ["claim", { attempt: 2 }, "attempt 2"],
    ["publish", { status: "failed", attempt: 2 }, "failed, attempt 2"],
  ]);
  const [concern] = (await call("overview")).attention;
  has(concern, { cause: "failed", action: { kind: "requeue", task_id: "t" }, next: "iab requeue t" });
});

behaviour("views make the bus's times relative, and leave a time in a user's text alone", async (bus) => {
  const { push, claim, call, show, publish } = await cast(bus, "a");
  await push("a", "t");
  await claim("a");
  await call("extend", { task_id: "t", lease_seconds: 7200 });
  const task = await show("t");
  assert.equal(reasonOf(task, bus.now()), "It is claimed by a (attempt 1) for another 2h.");
  assert.equal(detailOf(task.history.at(-1)), "attempt 1 for another 2h");
  await publish("a", "t", { content: "ERROR: locked until 2031-01-01T00:00:00Z" });
  const [concern] = (await call("overview")).attention;
  assert.equal(problemOf(concern, bus.now()), "t failed: locked until 2031-01-01T00:00:00Z");
});

behaviour("an event of format 1, which has no data, is shown in its stored words", async (bus) => {
  const { push, show } = await cast(bus, "a");
  await push("a", "t");
  assert.equal(
    detailOf({ at: (await show("t")).created_at, event: "claim", detail: "attempt 7" }),
    "attempt 7",
  );
});
