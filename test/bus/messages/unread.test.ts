import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, has, launchable } from "../shorthand.ts";

behaviour("what a run has read is unread again unless the run ends well", async (bus) => {
  const { call, push, begin, end, mail, inRun } = await cast(bus, launchable("a"), "b");
  const send = (message) => call("notify", { author: "b", agent: "a", message });
  await send("seen earlier");
  await mail("a");
  for (const message of ["one", "two"]) await send(message);
  await call("announce", { author: "b", topic: "t", message: "news" });
  await push("a", "t");
  for (const outcome of ["failed", "lost", "timeout", "ok"]) {
    await call("resume", { agent: "a" });
    has(await begin("a", outcome), { verdict: "LAUNCH" });
    const run = inRun(outcome);
    const read = [...await run.mail("a", { limit: 1 }), ...await run.mail("a")];
    assert.deepEqual(column(read, "message"), ["one", "two"]);
    assert.deepEqual(column((await run.call("channel", { agent: "a" })).items, "message"), ["news"]);
    await end(outcome, { outcome });
    has(await call("signals", { agent: "a" }), { notifications: outcome === "ok" ? 0 : 2 });
  }
  has(await call("channel", { agent: "a" }), { items: [] });
});

behaviour("marking messages unread wakes a waiter, and never skips one", async (bus) => {
  const { call, mail, watch } = await cast(bus, "a");
  const { seq } = await call("notify", { author: "a", agent: "a", message: "one" });
  await call("markUnread", { agent: "a", messages: seq + 5 });
  assert.equal((await mail("a")).length, 1);
  const { answer } = await watch("a");
  await call("markUnread", { agent: "a", messages: seq - 1 });
  has(await answer, { notifications: 1 });
});
