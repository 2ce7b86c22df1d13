import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, has, launchable, refused, shorthand } from "../shorthand.ts";

const POOL = "desk@general";

function onPool({ call, claim }) {
  return {
    take: (by, more) => claim(POOL, { by, ...more }),
    decline: (by, task_id, more) =>
      call("decline", { agent: POOL, task_id, by, reason: "not mine", ...more }),
    concerns: async () => (await call("overview")).attention.map(({ kind, task_id }) => `${kind} ${task_id}`),
  };
}

behaviour(
  "eight agents that race over a shared queue, and decline, get each attempt exactly once",
  async (bus) => {
    const names = [..."abcdefgh"];
    const agents = await cast(bus, ...names, POOL);
    const { take, decline, concerns } = onPool(agents);
    // Task N is declined N times, so the last one by everybody.
    const ids = Array.from({ length: 9 }, (_, index) => `t${index}`);
    for (const id of ids) await agents.push(POOL, id, { max_attempts: 1 });
    const claims = [];
    for (let before = -1; claims.length > before;) {
      before = claims.length;
      await Promise.all(names.map(async (by) => {
        for (let claim; (claim = await take(by));) {
          const { task_id, attempts: attempt } = claim;
          claims.push({ task_id, attempt, by });
          if (attempt <= ids.indexOf(task_id)) await decline(by, task_id, { attempt });
          else await agents.publish(POOL, task_id, { attempt });
        }
      }));
    }
    for (const [index, id] of ids.entries()) {
      const own = claims.filter(({ task_id }) => task_id === id);
      assert.deepEqual(column(own, "attempt"), names.slice(0, index + 1).map((_, at) => at + 1));
      assert.equal(new Set(column(own, "by")).size, own.length);
      if (index < 8) has(await agents.call("result", { task_id: id }), { author: own.at(-1).by });
    }
    assert.deepEqual(await concerns(), ["declined t8"]);
    await agents.call("requeue", { task_id: "t8" });
    has(await take("a"), { task_id: "t8", attempts: 9 });
  },
);

behaviour(
  "a declined task neither wakes nor is offered to its decliner, and fails on a personal queue",
  async (bus) => {
    const agents = await cast(bus, "a", "b");
    const { call, push, claim, history, show, publish } = agents;
    const { take, decline, concerns } = onPool(agents);
    await refused(push(POOL, "t"), "not_found");
    const ending = new AbortController();
    const waits = { agents: ["a", POOL], timeout_seconds: 200 };
    has(await call("waitSignals", { ...waits, timeout_seconds: 0 }), { signalled: false });
    await push(POOL, "t");
    await take("a");
    await refused(decline("a", "t", { reason: " " }), "invalid", /reason is empty/);
    await refused(decline("b", "t"), "stale");
    await refused(claim("a", { by: "b" }), "conflict", /personal queue/);
    const others = call("waitSignals", { ...waits, agents: [POOL, "b"] }, ending.signal);
    has(await decline(undefined, "t"), { by: "a", state: "queued" });
    has((await others).by[POOL], { signalled: true, tasks: ["t"] });
    has(await call("waitSignals", { ...waits, timeout_seconds: 0 }), { signalled: false });
    assert.equal(await take("a"), null);
    assert.equal(await shorthand(bus.as({ agent: "a" })).claim(POOL), null);
    await refused(take("a", { task_id: "t" }), "conflict", /declined/);
    await refused(publish("a", "t"), "stale");
    assert.deepEqual(await history("t"), ["push", "claim", "decline"]);
    has(await show("t"), { attempts_left: 3 });
    bus.advance(60);
    assert.deepEqual(await concerns(), ["unserved t"]);
    assert.match((await show("t")).why, /a declined it, and no other agent is listening/);

    await push("a", "own", { sender: "b" });
    await claim("a");
    await call("decline", { agent: "a", task_id: "own", reason: "no time" });
    has(await call("result", { task_id: "own" }), { status: "failed", content: "DECLINED by a: no time" });
    assert.match((await agents.mail("b"))[0].message, /own is failed/);
  },
);

behaviour("self-review and budgets follow the agent that takes from a shared queue", async (bus) => {
  const agents = await cast(bus, { name: "a", capUsd: 1 }, "b", "c", POOL);
  const { push, publish, budget } = agents;
  const { take } = onPool(agents);
  await push(POOL, "work");
  await push(POOL, "check", { review_of: ["work"] });
  await push("c", "second-check", { review_of: ["work"] });
  assert.equal(await take("c"), null);
  await take("b");
  await publish(POOL, "work");
  assert.equal(await take("b"), null);
  await refused(take("b", { task_id: "check" }), "conflict", /no self-review/);
  await take("a");
  await publish(POOL, "check", { cost_usd: 2 });
  has(await budget("a"), { spent_usd: 2 });
  await push(POOL, "more");
  await refused(take("a"), "conflict", /a may not claim/);
  has(await take("b"), { task_id: "more" });
});

behaviour(
  "after_seconds holds a launch until the oldest task has waited, and a run's decline ends the launches",
  async (bus) => {
    const agents = await cast(bus, "a", launchable(POOL, { afterSeconds: 100 }));
    const { push, decide, begin, end, inRun } = agents;
    await push(POOL, "old");
    bus.advance(60);
    await push(POOL, "young", { priority: 5 });
    has(await decide(POOL, { manual: true }), { verdict: "NO_SIGNAL", retry_ms: 40_000 });
    await onPool(agents).take("a");
    bus.advance(40);
    has(await begin(POOL, "r1"), { verdict: "LAUNCH" });
    has(await inRun("r1").claim(POOL), { task_id: "old" });
    await onPool(inRun("r1")).decline("a", "old");
    has(await end("r1"), { outcome: "ok" });
    has(await decide(POOL), { verdict: "NO_SIGNAL", retry_ms: null });
  },
);
