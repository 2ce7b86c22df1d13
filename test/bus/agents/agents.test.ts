import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, has, refused, shorthand, timeIn } from "../shorthand.ts";

const agentsOf = async (bus) => (await bus.call("state")).agents;

behaviour("names are trimmed and lower-cased, and registering is repeatable", async (bus) => {
  has(await bus.call("register", { name: " Kimi@Shop ", description: "reviews", model: "k2" }), {
    agent: "kimi@shop",
    created: true,
  });
  has(await bus.call("register", { name: "kimi@shop" }), { created: false });
  has(await shorthand(bus.call).presence("kimi@shop"), { description: "reviews", model: "k2" });
  assert.deepEqual(column((await bus.call("events")).items, "event"), ["register"]);
});

behaviour("bad and reserved names are refused", async (bus) => {
  for (const name of ["", "bus", "BUS@shop", "-a", "a b", "a@", "@a", "a@b@c", "é", "a'--", "a".repeat(41)]) {
    await refused(bus.call("register", { name }), "invalid", /^name .* is refused/);
  }
  const longest = `${"a".repeat(40)}@${"b".repeat(40)}`;
  await bus.call("register", { name: longest });
  assert.deepEqual(await agentsOf(bus), [longest]);
});

behaviour("a typo names the closest agent and the bus, and creates no queue", async (bus) => {
  const { push } = await cast(bus, "claude", "kimi");
  await refused(push("cluade", "t"), "not_found", /Did you mean claude\?.*asked the bus/);
  await refused(push("somebody", "t"), "not_found", /Known agents: claude, kimi/);
  assert.deepEqual(await agentsOf(bus), ["claude", "kimi"]);
});

behaviour("a bare name means the instance in the caller's workspace, and never another's", async (bus) => {
  await cast(bus, "kimi@shop", "kimi@blog");
  const from = (workspace) => shorthand(bus.as({ workspace, roster: [{ name: "kimi" }] }));
  has(await from("shop").push("kimi", "t1"), { agent: "kimi@shop" });
  has(await from("shop").push("kimi@blog", "t2"), { agent: "kimi@blog" });
  await refused(
    from("wiki").push("kimi", "t3"),
    "not_found",
    /one of: kimi@blog, kimi@shop.*register kimi@wiki /,
  );
  await refused(from("wiki").push("kimi@wiki", "t3"), "not_found");
  await bus.call("register", { name: "kimi" });
  has(await from("shop").push("kimi", "t4"), { agent: "kimi" });
});

behaviour("a name in the roster is registered on first use, with its own project's folder", async (bus) => {
  const roster = ["codex", "kimi", "kimi@shop", "kimi@blog"].map((name) => ({ name }));
  const { push, presence } = shorthand(bus.as({ roster, workspace: "shop", projectDir: "/src/shop" }));
  has(await presence("codex"), { status: "unknown" });
  assert.deepEqual(await agentsOf(bus), []);
  for (const name of ["codex", "kimi", "kimi@blog"]) await push(name, `for-${name}`);
  assert.deepEqual(await agentsOf(bus), ["codex", "kimi@blog", "kimi@shop"]);
  has(await presence("kimi@shop"), { cwd: "/src/shop" });
  has(await presence("kimi@blog"), { cwd: null });
});

behaviour("a bare identity gains a workspace that is explicit or known", async (bus) => {
  const whoami = async (claims) => (await bus.as({ workspace: "shop", ...claims })("whoami")).agent;
  assert.equal(await whoami({}), null);
  assert.equal(await whoami({ agent: "kimi" }), "kimi");
  assert.equal(await whoami({ agent: "kimi", workspaceIsExplicit: true }), "kimi@shop");
  assert.equal(await whoami({ agent: "kimi@blog", workspaceIsExplicit: true }), "kimi@blog");
  assert.equal(await whoami({ agent: "kimi", roster: [{ name: "kimi@shop" }] }), "kimi@shop");
  await bus.call("register", { name: "kimi@shop" });
  assert.equal(await whoami({ agent: "kimi" }), "kimi@shop");
});

behaviour("presence is unknown, then alive until it lapses, then asleep", async (bus) => {
  const { call, presence } = await cast(bus, "a");
  has(await presence("a"), { status: "unknown", listening: false, last_seen: null });
  const card = { tools: ["sh"], note: "it's \u0000 fine" };
  has(await call("heartbeat", { agent: "a", capabilities: card, model: "m1" }), {
    alive_until: timeIn(bus, 120),
  });
  bus.advance(119.999);
  has(await presence("a"), { status: "alive", capabilities: card, model: "m1" });
  bus.advance(0.001);
  await call("register", { name: "a" });
  has(await presence("a"), { status: "asleep", last_seen: timeIn(bus, -120) });
  await call("heartbeat", { agent: "a", ttl_seconds: 5 });
  has(await presence("a"), { status: "alive", capabilities: card, model: "m1" });
  bus.advance(5);
  has(await presence("a"), { status: "asleep" });
});

behaviour("a touch refreshes a known identity, shortens no presence and creates no agent", async (bus) => {
  const { call, presence } = await cast(bus, "a");
  has(await call("touch", { agent: "stranger" }), { known: false });
  await call("touch", { agent: "a" });
  has(await presence("a"), { status: "alive" });
  await call("heartbeat", { agent: "a", ttl_seconds: 600 });
  await call("touch", { agent: "a" });
  bus.advance(599);
  has(await presence("a"), { status: "alive" });
  assert.deepEqual(await agentsOf(bus), ["a"]);
});

behaviour("a listener that is never renewed stops counting within 30 s", async (bus) => {
  const { call, presence } = await cast(bus, "a");
  await call("listen", { agent: "a", id: "killed" });
  has(await presence("a"), { status: "alive", listening: true });
  bus.advance(30);
  has(await presence("a"), { status: "alive", listening: false });
});
