import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, DAY, has, HOUR, launchable, refused, shorthand } from "../shorthand.ts";

let spent = 0;
async function spend({ push, finish }, agent, cost_usd) {
  const id = `spend-${spent++}`;
  await push(agent, id);
  await finish(agent, id, { cost_usd });
}

behaviour("at the cap nothing is claimed, launched or signalled, but held work is published", async (bus) => {
  const agents = await cast(bus, launchable("a", {}, { capUsd: 0.8 }));
  const { call, push, claim, publish, budget, decide, begin } = agents;
  for (const id of ["held", "waiting"]) await push("a", id);
  await claim("a");
  // As floating-point numbers, these two fall short of 0.8.
  await spend(agents, "a", 0.7);
  has(await budget("a"), { spent_usd: 0.7, left_usd: 0.1, at_cap: false });
  await spend(agents, "a", 0.1);
  await refused(claim("a"), "conflict", /budget of \$0.8 is spent.*budget a --reset/);
  has(await call("waitSignal", { agent: "a", timeout_seconds: 0.05 }), { signalled: false, task_count: 0 });
  await call("extend", { task_id: "held" });
  await publish("a", "held", { cost_usd: 1 });
  has(await budget("a"), { spent_usd: 1.8, left_usd: 0, at_cap: true, renews_at: null });
  has(await decide("a"), { verdict: "REFUSED", cause: "budget" });
  has(await begin("a", "r"), { verdict: "REFUSED" });
  has(await call("resetBudget", { agent: "a" }), { spent_usd: 0, at_cap: false });
  has(await claim("a"), { task_id: "waiting" });
});

const RENEWALS = { day: "2030-01-16T00:00:00.000Z", month: "2030-02-01T00:00:00.000Z" };
for (const [period, renews_at] of Object.entries(RENEWALS)) {
  behaviour(`a cap per ${period} renews at midnight UTC`, async (bus) => {
    const agents = await cast(bus, { name: "a", capUsd: 1, period }, { name: "total", capUsd: 1 });
    for (const agent of ["a", "total"]) await spend(agents, agent, 1);
    bus.advance((Date.parse(renews_at) - bus.now() - 1) / 1000);
    has(await agents.budget("a"), { at_cap: true, renews_at });
    bus.advance(0.001);
    has(await agents.budget("a"), { at_cap: false, spent_usd: 0 });
    bus.advance(400 * DAY);
    has(await agents.budget("total"), { at_cap: true });
  });
}

behaviour("instances share an inherited cap, unless they have their own", async (bus) => {
  const call = bus.as({ roster: [{ name: "k", capUsd: 2 }, { name: "k@own", capUsd: 5 }] });
  const agents = shorthand(call);
  for (const name of ["k@x", "k@y", "k@own"]) await call("register", { name });
  await spend(agents, "k@own", 3);
  await spend(agents, "k@x", 1);
  has(await agents.budget("k@y"), { left_usd: 1, account: "k", shared_by: ["k@x", "k@y"] });
  await spend(agents, "k@y", 1);
  await refused(agents.claim("k@x"), "conflict", /spent/);
  has(await agents.presence("k@own"), { budget_left_usd: 2 });
  await call("resetBudget", { agent: "k" });
  has(await agents.budget("k@x"), { left_usd: 2 });
  has(await agents.budget("k@own"), { left_usd: 2 });
});

behaviour("waiting tasks go to the fallback; the one in hand follows only if its lease ends", async (bus) => {
  const agents = await cast(bus, { name: "a", capUsd: 1, fallback: "b" }, "b");
  const { call, push, claim, publish, show, history } = agents;
  for (const id of ["held", "queued"]) await push("a", id);
  await push("a", "blocked", { after: ["queued"] });
  await claim("a");
  await spend(agents, "a", 1);
  for (const status of ["queued", "blocked"]) has(await show(status), { agent: "b", status });
  assert.deepEqual(await history("queued"), ["push", "handover"]);
  has(await push("a", "new"), { agent: "b", pushed_to: "a" });
  has(await push("a", "new"), { repeated: true });
  has(await show("held"), { agent: "a" });
  bus.advance(900);
  has(await show("held"), { agent: "b", status: "queued" });
  await refused(call("extend", { task_id: "held" }), "conflict", /Publish soon/);
  has(await publish("a", "held"), { status: "done" });
});

behaviour("a fallback is looked for in the spent agent's workspace, and in the roster", async (bus) => {
  const roster = [{ name: "k", capUsd: 0, fallback: "c" }, { name: "c@shop" }, { name: "c@blog" }];
  const { call, push } = shorthand(bus.as({ roster }));
  for (const name of ["k@shop", "k@wiki"]) await call("register", { name });
  has(await push("k@shop", "t1"), { agent: "c@shop" });
  const stays = await push("k@wiki", "t2");
  assert.equal(stays.agent, "k@wiki");
  assert.match(stays.warning, /fallback c names no single agent/);
});

behaviour("a spent fallback leaves the tasks in place and says so, until it has budget", async (bus) => {
  const agents = await cast(bus, { name: "a", capUsd: 0, fallback: "b" }, {
    name: "b",
    capUsd: 1,
    period: "day",
  });
  await spend(agents, "b", 1);
  assert.match((await agents.push("a", "t")).warning, /queued for a.*fallback b is spent too\./);
  bus.advance(12 * HOUR);
  has(await agents.show("t"), { agent: "b" });
});

behaviour("mutual fallbacks hand over while one has budget, then name the cycle", async (bus) => {
  const agents = await cast(bus, { name: "a", capUsd: 1, fallback: "b" }, {
    name: "b",
    capUsd: 1,
    fallback: "a",
  });
  await agents.push("a", "t");
  await spend(agents, "a", 1);
  await spend(agents, "b", 1);
  assert.match((await agents.show("t")).why, /queued for b.*form a cycle/);
  assert.deepEqual(await agents.history("t"), ["push", "handover"]);
});

behaviour("a cap follows the roster on registration and budget, but never from inside a run", async (bus) => {
  const agents = await cast(bus, launchable("a", {}, { capUsd: 1 }));
  const capOnBus = async () => (await shorthand(bus.call).budget("a")).cap_usd;
  await agents.push("a", "t");
  await agents.begin("a", "r");
  const inside = bus.as({ roster: [{ name: "a", capUsd: 99 }], run: "r" });
  has(await inside("register", { name: "a" }), { budgets_not_copied: ["a"] });
  has(await inside("budgets"), { not_copied: ["a"] });
  await refused(inside("resetBudget", { agent: "a" }), "forbidden");
  await bus.as({ roster: [{ name: "a", problem: "a broken entry" }] })("budgets");
  assert.equal(await capOnBus(), 1);
  await bus.as({ roster: [{ name: "a", capUsd: 0 }] })("register", { name: "a" });
  await refused(agents.claim("a"), "conflict", /spent/);
  await agents.end("r");
  await bus.as({ roster: [{ name: "a" }] })("budgets");
  assert.equal(await capOnBus(), null);
  has(await agents.claim("a"), { task_id: "t" });
});

behaviour("a cost that is published outside a run counts for its task, over every attempt", async (bus) => {
  const { call, push, finish, show } = await cast(bus, "a");
  await push("a", "t");
  await finish("a", "t", { content: "ERROR: no luck", cost_usd: 0.5 });
  await call("requeue", { task_id: "t" });
  await finish("a", "t", { cost_usd: 0.25 });
  assert.equal((await call("tasks", { since_seconds: 3600 })).items[0].cost_usd, 0.75);
  assert.equal((await show("t")).status, "done");
});
