import assert from "node:assert/strict";
import { behaviour } from "../support/backends.ts";
import { cast, DAY, has, refused } from "./shorthand.ts";

const AWKWARD = ' \'); DROP TABLE tasks; -- ? $1 \\ % "q"\r\n\r\t\u001b[31m 日本語 👩‍💻 e\u0301 \uffff\n';

behaviour("text comes back exactly", async (bus) => {
  const { call, push, claim, publish, mail } = await cast(bus, "a");
  for (const [n, text] of [AWKWARD, "007", "1e3", "null"].entries()) {
    await push("a", `0${n}`, { payload: text });
    has(await claim("a"), { task_id: `0${n}`, payload: text });
    await publish("a", `0${n}`, { content: text });
    has(await call("result", { task_id: `0${n}` }), { content: text });
    await call("notify", { author: "a", agent: "a", message: text });
    has((await mail("a"))[0], { message: text });
    await call("announce", { author: "a", topic: text, message: text });
    has((await call("channel", { topic: text })).items[0], { topic: text, message: text });
  }
});

behaviour("a payload and a result may be 8 MiB, counted in bytes", async (bus) => {
  const { call, push, claim, publish } = await cast(bus, "a");
  const most = "é".repeat(4 * 1024 * 1024);
  await refused(push("a", "t", { payload: `${most}!` }), "invalid", /payload is over the limit of 8 MiB/);
  await push("a", "t", { payload: most });
  assert.ok((await claim("a")).payload === most);
  await refused(publish("a", "t", { content: `${most}!` }), "invalid", /8 MiB/);
  await publish("a", "t", { content: most });
  assert.ok((await call("result", { task_id: "t" })).content === most);
});

behaviour("a message and a capability card may be 64 KiB", async (bus) => {
  const { call } = await cast(bus, "a");
  const most = "x".repeat(64 * 1024);
  for (const name of ["notify", "broadcast", "announce"]) {
    const input = { author: "a", agent: "a", topic: "t" };
    await call(name, { ...input, message: most });
    await refused(call(name, { ...input, message: `${most}!` }), "invalid", /64 KiB/);
  }
  await call("heartbeat", { agent: "a", capabilities: [most.slice(4)] });
  await refused(call("heartbeat", { agent: "a", capabilities: [most.slice(3)] }), "invalid", /64 KiB/);
});

behaviour("a task id is up to 128 letters of any script, digits and some punctuation", async (bus) => {
  const { push, show } = await cast(bus, "a");
  for (const task_id of ["x".repeat(128), "𠀀".repeat(128), "9a._:/@+=-", "задача-1", "कार्य", "T", "t"]) {
    has(await push("a", task_id), { repeated: false });
    has(await show(task_id), { task_id });
  }
  for (
    const id of ["", "x".repeat(129), "-x", "_x", ".x", "a b", "a,b", "a\n", "a;b", "$(x)", "🙂", "a\u202e"]
  ) {
    await refused(push("a", id), "invalid", /^task_id .* is refused/);
  }
});

behaviour("a task may have 1,000 dependencies, reviews included", async (bus) => {
  const { push } = await cast(bus, "a");
  const ids = Array.from({ length: 1001 }, (_, n) => `t${n}`);
  await refused(push("a", "x", { after: ids }), "invalid", /1000/);
  await refused(push("a", "x", { after: ids.slice(1), review_of: ["t0"] }), "invalid", /1000/);
  await refused(push("a", "x", { after: ids.slice(1) }), "not_found", /no task t1\./);
});

behaviour("bad input names its field and changes nothing", async (bus) => {
  const { call, push, claim } = await cast(bus, "a");
  await push("a", "t");
  await claim("a", { lease_seconds: 30 * DAY });
  const good = { agent: "a", author: "a", task_id: "t", payload: "p", content: "c", message: "m" };
  const before = await call("events");
  const cases = [
    ["push", "payload", "invalid", ["", " \n", "a\0b", "cut \ud83d", undefined, null, {}]],
    ["push", "priority", "usage", [1.5, 1e10]],
    ["push", "max_attempts", "usage", [0, -1, 2.5]],
    ["push", "after", "invalid", ["t", ["a b"]]],
    ["claim", "lease_seconds", "usage", [0, -1, 30 * DAY + 1]],
    ["claim", "agent", "invalid", [undefined, ["a"]]],
    ["extend", "lease_seconds", "usage", [0, 30 * DAY + 1]],
    ["publish", "cost_usd", "usage", [-0.01, 1e10]],
    ["publish", "attempt", "usage", [0, 1.5]],
    ["publish", "force", "invalid", ["yes"]],
    ["notify", "message", "invalid", ["", "\0"]],
    ["poll", "limit", "usage", [0]],
    ["poll", "since_seq", "usage", [-1]],
    ["heartbeat", "ttl_seconds", "usage", [0]],
    ["waitSignal", "on", "usage", ["tasks"]],
    ["waitSignal", "timeout_seconds", "usage", [-1, 30 * DAY + 1]],
  ];
  for (const [name, field, code, values] of cases) {
    for (const value of values) {
      await refused(call(name, { ...good, [field]: value }), code, RegExp(`^${field}`));
    }
  }
  await refused(call("toString"), "usage", /no operation/);
  assert.deepEqual(await call("events"), before);
});

behaviour("the largest numbers that pass validation work", async (bus) => {
  const { call, push, finish, show, budget, mail } = await cast(bus, "a");
  const most = Number.MAX_SAFE_INTEGER;
  await push("a", "t", { priority: -1e9, max_attempts: 1e6 });
  await finish("a", "t", { cost_usd: 1e9 });
  has(await show("t"), { priority: -1e9, max_attempts: 1e6 });
  has(await budget("a"), { spent_usd: 1e9 });
  assert.deepEqual(await mail("a", { limit: most, since_seq: most }), []);
  has(await call("events", { limit: most, since_seq: most }), { items: [] });
});
