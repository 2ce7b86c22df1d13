// The plan's rules on a clock that the test moves. No git runs: the test reports what each step found.
import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, DAY, has, HOUR, launchable } from "../../bus/shorthand.ts";
import { FINISHED, planOn, WORK } from "./rig.ts";

behaviour(
  "a reviewer who wrote nothing is preferred, then another provider, and never the last author",
  async (bus) => {
    const providers = { a: "one", b: "one", c: "two" };
    const { step, limit, report } = await planOn(bus, { names: ["a", "b", "c"], terms: { providers } });
    const passed = { outcome: "passed", passed: "k" };
    const taken = [await step(FINISHED), await step(passed), await step({ outcome: "changes" })];
    taken.push(await step(...limit(1)), await step(FINISHED), await step(passed), await step(...limit(9)));
    bus.advance(HOUR);
    taken.push(await step({ outcome: "approved" }), await step({ outcome: "merged", merged: WORK.commit }));
    assert.equal(
      taken.join(),
      "work a,verify bus,review c,work a,work b,verify bus,review c,review a,merge bus",
    );
    has((await report()).tasks[0], {
      status: "merged",
      authors: ["a", "b"],
      reviewer: "a",
      reviewer_wrote: true,
      rounds: 2,
    });
  },
);

behaviour(
  "a review that waits over an hour for a limit is listed, and still resumes by itself",
  async (bus) => {
    const { step, limit, next, serve, attention, report } = await planOn(bus);
    await step(FINISHED);
    await step({ outcome: "passed", passed: "k" });
    await step(...limit(5));
    has(await next(), { offer: null, needs_human: false, retry_ms: 5 * HOUR * 1000 });
    await serve();
    assert.deepEqual(await attention(), []);
    bus.advance(HOUR + 1);
    await serve();
    assert.match(
      (await attention()).join(),
      /^p\/x: Nobody can take its review step: b: its vendor has limited it/,
    );
    assert.deepEqual([(await report()).state, (await report()).tasks[0].status], ["running", "reviewing"]);
    bus.advance(4 * HOUR);
    assert.match((await attention()).join(), /Nothing on desk serves the plan/);
    assert.equal(await step({ outcome: "approved" }), "review b");
  },
);

behaviour(
  "pauses and caps hold steps, and the loop breaker, a back-off and other leases do not",
  async (bus) => {
    const names = [{ ...launchable("a", { maxWakesPerHour: 0 }), capUsd: 1, fallback: "b" }];
    const { call, push, claim, step, next, report } = await planOn(bus, {
      names,
      ids: ["x", "y"],
      terms: { review: "human" },
    });
    await push("a", "ordinary");
    await claim("a");
    await call("pause", {});
    has(await next(), { offer: null, needs_human: false });
    await call("resume", {});
    assert.equal(await step(FINISHED, { cost_usd: 1 }), "work a");
    await step({ outcome: "passed", passed: "k" });
    has(await next(), { offer: null, needs_human: true });
    assert.deepEqual((await report()).tasks.map(({ needs }) => needs.next), [
      "iab approve p/x --commit 111111111111",
      "iab budget a --reset",
    ]);
    await assert.rejects(call("approve", { task_id: "p/x", commit: "2222222" }), /its work has changed/);
    await assert.rejects(call("approve", { task_id: "p/x", commit: "1" }), /commit must be a commit's id/);
    has(await call("approve", { task_id: "p/x" }), { commit: WORK.commit });
  },
);

behaviour("prune forgets a plan as a whole, and only once it has finished", async (bus) => {
  const { call, step } = await planOn(bus, { ids: ["x", "y"], terms: { review: "off" } });
  const prune = async () => {
    bus.advance(2 * DAY);
    for (let from; (from = (await call("prune", { older_than_seconds: DAY, from })).next ?? undefined););
  };
  for (const result of [FINISHED, { outcome: "passed" }, { outcome: "merged", merged: WORK.commit }]) {
    await step(result);
  }
  await prune();
  has((await call("plans"))[0], { merged: 1, total: 2 });
  await call("cancelPlan", { name: "p" });
  await prune();
  assert.deepEqual([await call("plans"), (await call("tasks")).items], [[], []]);
});

behaviour(
  "answer gives an ordinary failed task fresh attempts, with the text as a further input",
  async (bus) => {
    const { call, push, fail, claim } = await cast(bus, "a");
    await push("a", "t");
    await assert.rejects(call("answer", { task_id: "t", text: "early" }), /waits for no answer/);
    await fail("a", "t");
    await call("answer", { task_id: "t", text: "use tabs" });
    assert.deepEqual((await claim("a")).inputs, [{ task_id: "t", author: "operator", content: "use tabs" }]);
    await assert.rejects(call("approve", { task_id: "t" }), /belongs to no plan/);
  },
);

const many = (count, own) => Array.from({ length: count }, (_, n) => ({ id: `t${n}`, ...own }));

behaviour("a task for a free agent is found behind many that wait for a busy one", async (bus) => {
  const ids = [...many(130, { agents: ["a"], reviewers: ["b"] }), {
    id: "last",
    agents: ["b"],
    reviewers: ["a"],
  }];
  const { begin } = await planOn(bus, { ids });
  assert.deepEqual([(await begin()).key, (await begin()).key, await begin()], ["t0", "last", undefined]);
});

behaviour("a review is found behind many that wait for a limited reviewer", async (bus) => {
  const ids = [...many(22, { agents: ["a"], reviewers: ["b"] }), {
    id: "last",
    agents: ["a"],
    reviewers: ["c"],
  }];
  const { step, limit } = await planOn(bus, { names: ["a", "b", "c"], ids });
  await step();
  await step();
  assert.equal(await step(...limit(1)), "review b");
  for (let n = 0; n < 22; n++) assert.deepEqual([await step(), await step()], ["work a", "verify bus"]);
  assert.equal(await step(), "review c");
});

behaviour(
  "a merge that crashes on its last attempt after moving the branch is still recorded",
  async (bus) => {
    const { call, step, begin, report } = await planOn(bus);
    for (let n = 0; n < 3; n++) await step();
    for (const id of ["r4", "r5", "r6"]) {
      const { end } = await begin();
      if (id === "r6") await call("reportMerge", { id, landing: "2".repeat(40) });
      await end({ outcome: "crashed" }, { outcome: "failed" });
    }
    const { kind, taskState, end } = await begin();
    assert.deepEqual([kind, taskState.landing], ["merge", "2".repeat(40)]);
    await end();
    assert.equal((await report()).state, "done");
  },
);
