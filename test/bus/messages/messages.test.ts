import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, has, refused, shorthand, timeIn } from "../shorthand.ts";

const texts = (items) => column(items, "message");

behaviour("poll returns what is unread and moves the cursor; since reads again", async (bus) => {
  const { call, mail } = await cast(bus, "a", "b");
  const { seq } = await call("notify", { author: "a", agent: "b", message: "one", wake: true });
  for (const message of ["two", "three"]) await call("notify", { author: "a", agent: "b", message });
  assert.deepEqual(await mail("a"), []);
  assert.deepEqual(texts(await mail("b", { since_seq: seq })), ["two", "three"]);
  has(await call("poll", { agent: "b", limit: 1 }), {
    items: [
      {
        seq,
        author: "a",
        at: timeIn(bus, 0),
        message: "one",
        broadcast_id: null,
        reply_to: null,
        wake: true,
      },
    ],
    more: true,
  });
  has(await call("signals", { agent: "b" }), { notifications: 2 });
  assert.deepEqual(texts(await mail("b")), ["two", "three"]);
  assert.deepEqual(await mail("b"), []);
  assert.equal((await mail("b", { since_seq: 0 })).length, 3);
});

behaviour("a page holds at least one whole message, and the cursor passes only those", async (bus) => {
  const { call, mail } = await cast(bus, "a");
  const messages = ["x", "y", "z"].map((letter) => letter.repeat(500));
  for (const message of messages) await call("notify", { author: "a", agent: "a", message });
  const page = await call("poll", { agent: "a", max_chars: 100 });
  assert.deepEqual([texts(page.items), page.more], [messages.slice(0, 1), true]);
  assert.deepEqual(texts(await mail("a", { max_chars: 2000 })), messages.slice(1));
});

behaviour("simultaneous polls deliver each message once", async (bus) => {
  const { call, mail } = await cast(bus, "a");
  const sent = ["1", "2", "3", "4", "5"];
  for (const message of sent) await call("notify", { author: "a", agent: "a", message });
  const pages = await Promise.all(sent.map(() => mail("a", { limit: 2 })));
  assert.deepEqual(texts(pages.flat()).sort(), sent);
});

behaviour("a scope is a pattern that leaves the author out, or a list", async (bus) => {
  const { call } = await cast(bus, "claude@blog", "claude@shop", "codex", "kimi@shop");
  await call("register", { name: "codex", model: "GPT-5.1" });
  await call("register", { name: "kimi@shop", model: "k2" });
  const reached = {
    "*": ["claude@blog", "codex", "kimi@shop"],
    "claude@*": ["claude@blog"],
    "*@shop": ["kimi@shop"],
    "model:gpt-*": ["codex"],
    "model:k?": ["kimi@shop"],
    "model:gpt.5*": [],
    "Codex, claude@shop,codex,*@blog": ["codex", "claude@shop", "claude@blog"],
  };
  for (const [scope, recipients] of Object.entries(reached)) {
    has(await call("broadcast", { author: "claude@shop", scope, message: "hi" }), {
      recipients,
      delivered: recipients.length,
    });
  }
});

behaviour("a broadcast reaches all or none", async (bus) => {
  const { call, mail } = await cast(bus, "a", "b");
  const send = (scope) => call("broadcast", { author: "a", scope, message: "hi" });
  await refused(send("b,nobody"), "not_found");
  await refused(send("b,cl*"), "invalid", /not a scope/);
  await refused(send(" , "), "invalid", /names nobody/);
  assert.deepEqual(await mail("b"), []);
});

behaviour("a pattern reaches the roster, and makes no queue for a harness with instances", async (bus) => {
  const call = bus.as({ roster: ["a", "codex", "kimi", "kimi@blog"].map((name) => ({ name })) });
  has(await call("broadcast", { author: "a", message: "hi" }), { recipients: ["codex", "kimi@blog"] });
  has(await shorthand(bus.as({ workspace: "blog" })).push("kimi", "t"), { agent: "kimi@blog" });
});

behaviour("a broadcast names those asleep, can leave them out, and collects replies", async (bus) => {
  const { call, mail } = await cast(bus, "a", "b", "c");
  await call("heartbeat", { agent: "b" });
  has(await call("broadcast", { author: "a", message: "up?", alive_only: true }), {
    recipients: ["b"],
    asleep: ["c"],
  });
  const { broadcast_id } = await call("broadcast", { author: "a", message: "who?", wake: true });
  has((await mail("c"))[0], { broadcast_id, message: "who?", wake: true });
  for (const author of ["c", "b"]) {
    await call("notify", { author, agent: "a", message: "me", reply_to: broadcast_id });
  }
  await call("notify", { author: "b", agent: "a", message: "unrelated" });
  assert.deepEqual(column((await call("replies", { broadcast_id })).items, "author"), ["c", "b"]);
  assert.equal((await mail("a")).length, 3);
  await refused(call("replies", { broadcast_id: 999 }), "not_found");
  await refused(call("notify", { author: "b", agent: "a", message: "x", reply_to: 999 }), "not_found");
});

behaviour("nobody can write as the bus or as an unknown agent", async (bus) => {
  const { call } = await cast(bus, "a");
  await refused(call("notify", { author: "bus", agent: "a", message: "x" }), "invalid", /reserved/);
  await refused(call("notify", { author: "ghost", agent: "a", message: "x" }), "not_found");
});

behaviour("the channel wakes nobody, and only a read by agent moves its cursor", async (bus) => {
  const { call } = await cast(bus, "a", "b");
  const read = async (query) => texts((await call("channel", query)).items);
  const { seq } = await call("announce", { author: "a", topic: "api", message: "one" });
  await call("announce", { author: "a", topic: "db", message: "two" });
  has(await call("signals", { agent: "b" }), { signalled: false });
  assert.deepEqual(await read({ agent: "b", topic: "db" }), ["two"]);
  assert.deepEqual(await read({ agent: "b", since_seq: seq }), ["two"]);
  assert.deepEqual(await read({ agent: "b", limit: 1 }), ["one"]);
  assert.deepEqual(await read({ agent: "b" }), ["two"]);
  assert.deepEqual(await read({ agent: "b" }), []);
  assert.deepEqual(await read({ agent: "a" }), ["one", "two"]);
  assert.deepEqual(await read({}), ["one", "two"]);
});

behaviour("messages are journaled without their text", async (bus) => {
  const { call } = await cast(bus, "a", "b");
  await call("notify", { author: "a", agent: "b", message: "secret" });
  await call("broadcast", { author: "a", message: "secret" });
  await call("announce", { author: "a", topic: "t", message: "secret" });
  const { items } = await call("events", { limit: 3 });
  assert.deepEqual(column(items, "event"), ["notify", "broadcast", "announce"]);
  assert.doesNotMatch(JSON.stringify(items), /secret/);
});
