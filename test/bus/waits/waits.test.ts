import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, DAY, has, refused } from "../shorthand.ts";

import { eventually } from "../../support/scratch.ts";

behaviour("signals list 50 tasks in claim order, count the unread, and change nothing", async (bus) => {
  const { call, push, presence } = await cast(bus, "a", "b");
  const ids = Array.from({ length: 51 }, (_, n) => `t${n}`);
  for (const id of ids) await push("a", id, { priority: id === "t50" ? 2 : 1 });
  await call("notify", { author: "b", agent: "a", message: "hi" });
  const { broadcast_id } = await call("broadcast", { author: "b", message: "all" });
  const expected = {
    signalled: true,
    agent: "a",
    tasks: ["t50", ...ids.slice(0, 49)],
    task_count: 51,
    notifications: 2,
    broadcasts: [broadcast_id],
  };
  has(await call("signals", { agent: "a" }), expected);
  has(await call("waitSignal", { agent: "a", timeout_seconds: 0 }), expected);
  has(await presence("a"), { status: "unknown" });
  has(await call("waitSignal", { agent: "a" }), expected);
  has(await call("signals", { agent: "a" }), expected);
  has(await presence("a"), { status: "alive" });
});

const WAKERS = {
  "a push": ({ push }) => push("a", "t"),
  "a notification": ({ call }) => call("notify", { author: "b", agent: "a", message: "hi" }),
  "a broadcast": ({ call }) => call("broadcast", { author: "b", message: "hi" }),
  "a move": ({ call }) => call("requeue", { task_id: "other", to: "a" }),
  "a hand-over": ({ push, finish }) => push("b", "t").then(() => finish("b", "t", { cost_usd: 1 })),
  "an input that is done": ({ push, finish }) =>
    push("a", "t", { after: ["other"] }).then(() => finish("b", "other")),
};
for (const [cause, act] of Object.entries(WAKERS)) {
  behaviour(`a wait ends on ${cause}`, async (bus) => {
    const agents = await cast(bus, "a", { name: "b", capUsd: 1, fallback: "a" });
    await agents.push("b", "other");
    const { answer } = await agents.watch("a");
    await act(agents);
    has(await answer, { signalled: true });
    await eventually("it stops listening", async () => !(await agents.presence("a")).listening);
  });
}

behaviour("a wait ends on what time alone brings: a lease, a death, a new budget period", async (bus) => {
  const { call, push, claim, finish, watch } = await cast(bus, "a", "boss", {
    name: "capped",
    capUsd: 1,
    period: "day",
  });
  await push("a", "dies", { max_attempts: 1, sender: "boss" });
  await push("a", "returns");
  await claim("a");
  await claim("a");
  await push("capped", "dear");
  await push("capped", "tomorrow");
  await finish("capped", "dear", { cost_usd: 1 });
  const waits = [await watch("a"), await watch("boss"), await watch("capped")];
  bus.advance(DAY / 2);
  await call("state");
  has(await waits[0].answer, { tasks: ["returns"] });
  has(await waits[1].answer, { notifications: 1 });
  has(await waits[2].answer, { tasks: ["tomorrow"] });
});

behaviour("a wait for one kind ignores the other, and answers on timeout", async (bus) => {
  const { call, push } = await cast(bus, "a", "b");
  await push("a", "t");
  await call("notify", { author: "a", agent: "b", message: "hi" });
  const wait = (agent, on) => call("waitSignal", { agent, on, timeout_seconds: 0.05 });
  has(await wait("a", "notification"), { signalled: false, agent: "a" });
  has(await wait("b", "task"), { signalled: false, tasks: [] });
  has(await wait("a", "task"), { signalled: true });
  has(await wait("b", "notification"), { signalled: true });
});

behaviour("an aborted wait answers as on timeout, even one of 30 days", async (bus) => {
  const { watch } = await cast(bus, "a");
  const abort = new AbortController();
  const { answer } = await watch("a", { timeout_seconds: 30 * DAY }, abort.signal);
  abort.abort();
  has(await answer, { signalled: false });
});

behaviour("a wait for a result outlasts a lost attempt, and returns a failure too", async (bus) => {
  const { call, push, claim, finish, fail } = await cast(bus, "a");
  await push("a", "t");
  await push("a", "u");
  await refused(call("waitResult", { task_id: "t", timeout_seconds: 0.05 }), "conflict", /\(queued\)/);
  const answers = Promise.all(["t", "u"].map((task_id) => call("waitResult", { task_id })));
  await claim("a");
  bus.advance(900);
  await finish("a", "t");
  await fail("a", "u");
  assert.deepEqual(column(await answers, "content"), ["t by a", "ERROR: no luck"]);
});

const DEAD_ENDS = {
  failed: ({ fail }) => fail("a", "root"),
  cancelled: ({ call }) => call("cancel", { task_id: "root" }),
  async dead({ call, claim }, bus) {
    await claim("a");
    bus.advance(900);
    await call("state");
  },
};
for (const [state, act] of Object.entries(DEAD_ENDS)) {
  behaviour(`a wait for a result says why when a task upstream is ${state}`, async (bus) => {
    const agents = await cast(bus, "a");
    const wait = (task_id) => agents.call("waitResult", { task_id });
    await agents.push("a", "root", { max_attempts: 1 });
    await agents.push("a", "middle", { after: ["root"] });
    await agents.push("a", "leaf", { after: ["middle"] });
    const why = new RegExp(`blocked on root.* ${state}.*requeue root`);
    await Promise.all([refused(wait("leaf"), "conflict", why), act(agents, bus)]);
    await refused(wait("middle"), "conflict", why);
    if (state !== "failed") await refused(wait("root"), "conflict", new RegExp(state));
  });
}

behaviour("a wait for events returns the next ones that match", async (bus) => {
  const { call, push } = await cast(bus, "a", "b");
  const { seq } = await call("events");
  const answer = call("waitEvents", { since_seq: seq, agent: "b", timeout_seconds: 200 });
  await push("a", "t1");
  await push("b", "t2");
  assert.deepEqual(column((await answer).items, "task_id"), ["t2"]);
});
