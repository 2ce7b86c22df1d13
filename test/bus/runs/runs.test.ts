import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, DAY, has, HOUR, launchable, refused } from "../shorthand.ts";

async function withTask(bus, rules = {}, entry = {}) {
  const agents = await cast(bus, launchable("a", rules, entry), "b");
  await agents.push("a", "t");
  return agents;
}

async function wakeEvents({ call }) {
  const { items } = await call("events");
  return items.filter((item) => item.event === "wake").map((item) => item.detail.split(" ")[0]);
}

behaviour("of racing launchers one begins a run, and presence lasts as long as the run", async (bus) => {
  const agents = await withTask(bus);
  const { begin, end, presence, inRun } = agents;
  const ids = ["r1", "r2", "r3"];
  const verdicts = column(await Promise.all(ids.map((id) => begin("a", id))), "verdict");
  assert.deepEqual(verdicts.toSorted(), ["BUSY", "BUSY", "LAUNCH"]);
  const run = ids[verdicts.indexOf("LAUNCH")];
  has(await begin("a", run), { verdict: "LAUNCH" });
  bus.advance(HOUR);
  has(await presence("a"), { status: "alive" });
  await inRun(run).call("heartbeat", { agent: "a" });
  await inRun(run).finish("a", "t");
  has(await end(run), { outcome: "ok", settled: 1 });
  has(await end(run, { outcome: "failed" }), { outcome: "ok" });
  has(await presence("a"), { status: "asleep" });
  has(await begin("a", "r4"), { verdict: "NO_SIGNAL" });
  assert.deepEqual(await wakeEvents(agents), ["start", "end"]);
});

behaviour("a lease inside a run lasts as long as the run, no shorter and no longer", async (bus) => {
  const { begin, end, status, inRun } = await withTask(bus);
  const inside = inRun("r");
  await begin("a", "r");
  await inside.claim("a", { lease_seconds: 1 });
  bus.advance(DAY);
  assert.equal(await status("t"), "claimed");
  await inside.call("extend", { task_id: "t", lease_seconds: DAY });
  await end("r", { outcome: "failed" });
  assert.equal(await status("t"), "queued");
  await refused(inside.claim("a"), "conflict", /has ended/);
  await refused(inside.call("extend", { task_id: "t" }), "conflict", /has ended/);
  has(await inside.publish("a", "t"), { status: "done" });
});

behaviour("a lease outside a run makes the agent busy; another host does not launch it", async (bus) => {
  const { claim, decide } = await withTask(bus, { host: "Desk.example.org" });
  has(await decide("a", { host: "laptop" }), { verdict: "NOT_HERE" });
  has(await decide("a"), { verdict: "LAUNCH" });
  await claim("a");
  has(await decide("a"), { verdict: "BUSY" });
});

behaviour("a lapsed lock frees nothing until the run's timeout has passed too", async (bus) => {
  const { call, begin } = await withTask(bus, { timeoutSeconds: HOUR });
  await begin("a", "r");
  bus.advance(HOUR - 1);
  has(await call("abandonRun", { id: "r" }), { outcome: "running" });
  has(await begin("a", "r2"), { verdict: "BUSY" });
  bus.advance(1);
  has(await call("abandonRun", { id: "r" }), { outcome: "lost" });
});

behaviour("cancelling the task that a run holds asks the run to stop", async (bus) => {
  const { call, begin, inRun } = await withTask(bus);
  await begin("a", "r");
  await inRun("r").claim("a");
  await call("cancel", { task_id: "t" });
  assert.match((await call("readRun", { id: "r" })).stop_reason, /t was cancelled/);
});

const COSTS = [
  ["its own figure replaces what was published in it", { published: 3, estimate: 2, reported: 0.5 }, 0.5],
  ["with no figure, its estimate counts", { published: 1, estimate: 2 }, 2],
  ["with no figure, what was published counts if that is more", { published: 3, estimate: 2 }, 3],
  ["with tokens only, its dollars are unknown and not zero", {}, null],
];
for (const [rule, { published, estimate, reported }, cost_usd] of COSTS) {
  behaviour(`the cost of a run: ${rule}`, async (bus) => {
    const { begin, end, budget, inRun } = await withTask(bus, { costPerRunUsd: estimate }, { capUsd: 3 });
    await begin("a", "r");
    await inRun("r").finish("a", "t", { cost_usd: published });
    has(await budget("a"), { at_cap: published === 3 });
    has(await end("r", { cost_usd: reported, tokens: 1234 }), { cost_usd, tokens: 1234 });
    has(await budget("a"), {
      spent_usd: cost_usd,
      tokens: 1234,
      unknown_cost_runs: Number(cost_usd === null),
      at_cap: cost_usd === 3,
    });
  });
}

behaviour("fruitless runs back off for 30 s, 15 min, 1 h, then 6 h, until one settles", async (bus) => {
  const { call, push, begin, end, decide, inRun } = await withTask(bus);
  for (const [n, seconds] of [30, 900, HOUR, 6 * HOUR, 6 * HOUR].entries()) {
    has(await begin("a", `r${n}`), { verdict: "LAUNCH" });
    has(await end(`r${n}`), { outcome: "idle" });
    has(await decide("a"), { verdict: "HELD", cause: "backoff", retry_ms: seconds * 1000 });
    has(await decide("a", { manual: true }), { verdict: "LAUNCH" });
    bus.advance(seconds);
  }
  await push("a", "next");
  await begin("a", "good");
  await inRun("good").finish("a", "t");
  await end("good");
  await begin("a", "bad");
  await end("bad");
  has(await decide("a"), { retry_ms: 30_000 });
  await call("resume", { agent: "a" });
  has(await decide("a"), { verdict: "LAUNCH" });
});

behaviour("the loop breaker counts a sliding hour, and its refusal is journaled once", async (bus) => {
  const agents = await withTask(bus, { maxWakesPerHour: 2 });
  const { begin, end, decide } = agents;
  for (const id of ["r1", "r2"]) {
    await begin("a", id);
    await end(id);
    bus.advance(1000);
  }
  has(await decide("a"), { verdict: "REFUSED", cause: "loop_breaker", retry_ms: 1_600_000 });
  has(await begin("a", "r3", { manual: true }), { verdict: "REFUSED" });
  assert.deepEqual(await wakeEvents(agents), ["start", "end", "start", "end", "refused"]);
  bus.advance(1600);
  has(await decide("a"), { verdict: "LAUNCH" });
});

behaviour("an agent that is alive gets its grace, and a pause holds launches", async (bus) => {
  const { call, decide } = await withTask(bus);
  await call("heartbeat", { agent: "a", ttl_seconds: HOUR });
  bus.advance(59);
  has(await decide("a"), { verdict: "HELD", cause: "grace", retry_ms: 1000 });
  bus.advance(1);
  for (const whom of [{ agent: "a" }, {}]) {
    await call("pause", whom);
    has(await decide("a"), { verdict: "HELD", cause: "pause" });
    await call("resume", whom);
    has(await decide("a"), { verdict: "LAUNCH" });
  }
});

behaviour("a message launches only if listed and sent with wake, and once at most", async (bus) => {
  const agents = await cast(bus, launchable("a", { wakeOn: ["task", "notification"] }), "b");
  const { call, begin, end, decide } = agents;
  await call("notify", { author: "b", agent: "a", message: "quiet" });
  await call("broadcast", { author: "b", message: "not listed", wake: true });
  has(await decide("a"), { verdict: "NO_SIGNAL" });
  await call("notify", { author: "b", agent: "a", message: "loud", wake: true });
  has(await begin("a", "r"), { verdict: "LAUNCH" });
  has(await end("r"), { outcome: "ok" });
  has(await decide("a"), { verdict: "NO_SIGNAL" });
});

behaviour("a rehearsal writes nothing", async (bus) => {
  const call = bus.as({ roster: [launchable("a", {}, { capUsd: 1 })] });
  const { decisions } = await call("rehearseLaunches", { host: "desk", agent: "a", copy_budgets: true });
  has(decisions[0], { verdict: "NO_SIGNAL" });
  has(await bus.call("events"), { items: [] });
});
