// Several rosters on one bus, and edits that a run could have made.
import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { column, has, launchable, refused, shorthand } from "../shorthand.ts";

const project = (bus, name, roster, more = {}) =>
  shorthand(bus.as({ projectDir: `/code/${name}`, workspace: name, roster, ...more }));
const needs = async ({ call }) => (await call("overview")).attention;

behaviour("a cap belongs to the roster that set it; another can only tighten it", async (bus) => {
  const a = project(bus, "a", [launchable("claude", {}, { capUsd: 1 })]);
  const b = (entry) => project(bus, "b", [launchable("claude", {}, entry)]);
  await a.push("claude", "t1");
  await a.finish("claude", "t1", { cost_usd: 2 });
  await a.push("claude", "t2");
  for (const entry of [{}, { capUsd: 50 }, { capUsd: 1, period: "day" }]) {
    has(await b(entry).call("budgets"), { not_copied: ["claude"] });
    has(await b(entry).budget("claude"), { cap_usd: 1, period: "total", at_cap: true });
    has(await b(entry).decide("claude", { copy_budgets: true }), { cause: "budget" });
  }
  has(await b({ capUsd: 0.5 }).budget("claude"), { cap_usd: 0.5 });
  has(await b({}).budget("claude"), { cap_usd: 1 });
  has(await project(bus, "a", [{ name: "claude", capUsd: 3 }]).budget("claude"), { cap_usd: 3 });
  has(await b({}).call("acceptRoster"), { not_copied: ["claude"] });
  await refused(b({}).call("acceptRoster", { agent: "codex" }), "not_found", /one of: claude/);
  has(await b({}).call("acceptRoster", { agent: "claude" }), { taken_over: "claude", not_copied: [] });
  has(await b({}).budget("claude"), { cap_usd: null });
});

behaviour("another roster cannot take an instance out of the cap that it shares", async (bus) => {
  const a = project(bus, "a", [{ name: "claude", capUsd: 1 }]);
  await a.call("register", { name: "claude@a" });
  const b = project(bus, "b", [{ name: "claude@a", capUsd: 100 }]);
  has(await b.budget("claude@a"), { cap_usd: 1, account: "claude" });
});

behaviour("an instance is launched only by the roster that it was registered under", async (bus) => {
  const [a, b] = ["a", "b"].map((name) => project(bus, name, [launchable("claude")]));
  await a.call("register", { name: "claude@a" });
  await b.call("register", { name: "claude@a" });
  await a.push("claude", "t");
  await b.call("reportSupervisor", { id: "b", host: "desk" });
  has(await b.decide("claude@a", { copy_budgets: true }), { verdict: "NOT_HERE", cause: "other_roster" });
  assert.match((await b.begin("claude@a", "r")).reason, /only the roster in \/code\/a/);
  assert.match((await a.show("t")).why, /no supervisor is running/);
  assert.match((await needs(b))[0].next, /supervise --roster \/code\/a\/roster.json/);
  await a.call("reportSupervisor", { id: "a", host: "desk" });
  assert.deepEqual([await needs(a), await needs(b)], [[], []]);
  has(await a.decide("claude@a"), { verdict: "LAUNCH" });
  has(await project(bus, "c", [launchable("claude@a")]).decide("claude@a"), { verdict: "LAUNCH" });
  await b.call("register", { name: "claude@a", cwd: "/code/b" });
  has(await b.decide("claude@a"), { verdict: "LAUNCH", cwd: "/code/b" });
});

behaviour("a roster's workspace keeps its bare names apart from another's", async (bus) => {
  const a = project(bus, "a", [launchable("claude", {}, { capUsd: 1 })]);
  const collisions = async ({ call }) =>
    (await call("planLaunches", { host: "desk", copy_budgets: true })).roster.collisions;
  await a.push("claude", "of-a");
  has((await collisions(project(bus, "b", [{ name: "claude" }])))[0], {
    folder: "/code/a",
    names: ["claude"],
  });
  const b = project(bus, "b", [launchable("claude@b")], { rosterWorkspace: "b" });
  assert.deepEqual([await collisions(b), await collisions(a)], [[], []]);
  has(await b.call("register", { name: "claude" }), { agent: "claude@b" });
  assert.equal(await b.claim("claude"), null);
  has(await b.push("claude", "of-b"), { agent: "claude@b" });
  await b.finish("claude", "of-b", { cost_usd: 5 });
  has(await b.budget("claude"), { agent: "claude@b", cap_usd: null, spent_usd: 5 });
  has(await a.budget("claude"), { at_cap: false, shared_by: ["claude"] });
  has(await b.call("pause", { agent: "claude" }), { agent: "claude@b" });
  has(await a.decide("claude"), { verdict: "LAUNCH" });
});

const guarded = (entry = {}, rules = {}) =>
  launchable("a", { maxWakesPerHour: 2, costPerRunUsd: 1, ...rules }, {
    capUsd: 5,
    period: "month",
    ...entry,
  });
const nextRun = async (agents, id) =>
  (await agents.begin("a", id)).verdict === "LAUNCH" && await agents.end(id, { outcome: "stopped" });
const capOf = (agent) => async (agents) => (await agents.budget(agent)).cap_usd;

/** The edit, how it is listed, and what can be seen before and after it is accepted. */
const EDITS = [
  [{ roster: [guarded({ capUsd: 50 })] }, /a's budget_cap_usd from 5 to 50/, capOf("a"), [5, 50]],
  [{ roster: [guarded({ capUsd: undefined })] }, /from 5 to none/, capOf("a"), [5, null]],
  [
    { roster: [guarded({ period: "day" })] },
    /from month to day/,
    async (agents) => (await agents.budget("a")).period,
    ["month", "day"],
  ],
  [
    { roster: [guarded(), { name: "a@x", capUsd: 5 }] },
    /a@x leaves/,
    async (agents) => (await agents.budget("a@x")).account,
    ["a", "a@x"],
  ],
  [{ roster: [guarded({}, { maxWakesPerHour: 9 })] }, /max_wakes_per_hour from 2 to 9/, async (agents, n) => {
    await nextRun(agents, `r${n}`);
    return (await agents.decide("a")).cause;
  }, ["loop_breaker", "signal"]],
  [
    { roster: [guarded({}, { costPerRunUsd: undefined })] },
    /cost_per_run_usd from 1 to none/,
    async (agents, n) => {
      if (n === 2) agents.advance(3600);
      return (await nextRun(agents, `r${n}`)).cost_usd;
    },
    [1, null],
  ],
  [
    { roster: [guarded()], maxRuns: 99 },
    /max_runs from 8 to 99/,
    async ({ call }) => (await call("planLaunches", { host: "desk" })).room,
    [8, 99],
  ],
  [{ roster: [guarded(), launchable("twin")] }, /a launch block for twin/, async (agents, n) => {
    await agents.push("twin", `twin-${n}`);
    return (await agents.decide("twin")).cause;
  }, ["edit_waits", "signal"]],
];

for (const [claims, listing, look, [before, after]] of EDITS) {
  behaviour(`an edit made during a run waits for the operator: ${listing.source}`, async (bus) => {
    const original = project(bus, "p", [guarded()]);
    await original.push("a", "t");
    await original.begin("a", "r");
    bus.advance(100);
    const savedAt = (rosterEditedAt, more = {}) => ({
      ...project(bus, "p", claims.roster, { ...claims, rosterEditedAt, ...more }),
      advance: bus.advance,
    });
    const edited = savedAt(bus.now());
    bus.advance(1);
    await refused(savedAt(bus.now(), { run: "r" }).call("acceptRoster"), "forbidden");
    await original.end("r", { outcome: "stopped" });
    bus.advance(100);
    const [item] = await needs(edited);
    has(item, { kind: "roster", next: "iab accept" });
    assert.match(item.problem, listing);
    await edited.call("planLaunches", { host: "desk", copy_budgets: true });
    // Saving the file again, with no run open, does not let the edit through.
    const resaved = savedAt(bus.now());
    bus.advance(100);
    assert.equal(await look(resaved, 1), before);
    assert.equal((await resaved.call("acceptRoster")).accepted.length, 1);
    assert.equal(await look(resaved, 2), after);
    assert.ok(!column(await needs(resaved), "kind").includes("roster"));
  });
}

behaviour("an edit that tightens, or that no run could have made, counts at once", async (bus) => {
  const withCap = (capUsd, rules = {}) =>
    project(bus, "p", [guarded({ capUsd }, rules)], { rosterEditedAt: bus.now() });
  await withCap(5).push("a", "t");
  await withCap(5).begin("a", "r");
  has(await withCap(2, { maxWakesPerHour: 9 }).budget("a"), { cap_usd: 2 });
  await withCap(2).end("r");
  bus.advance(1);
  const other = project(bus, "q", [launchable("b")]);
  await other.push("b", "u");
  await other.begin("b", "elsewhere");
  has(await withCap(70).budget("a"), { cap_usd: 70 });
  assert.ok(!column(await needs(withCap(70)), "kind").includes("roster"));
});
