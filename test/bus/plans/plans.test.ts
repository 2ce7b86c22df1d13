// The plan's rules on a clock that the test moves. No git runs: the test reports what each step found.
import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, DAY, has, HOUR, launchable } from "../shorthand.ts";

const WORK = { commit: "1".repeat(40), base: "0".repeat(40) };
const FINISHED = { outcome: "finished", text: "Did it.", work: WORK, wrote: true, saved: true };

async function planOn(bus, { names = ["a", "b"], ids = ["x"], terms = {} } = {}) {
  const short = await cast(bus, ...names.map((name) => typeof name === "string" ? launchable(name) : name));
  const { call } = short;
  const agents = names.map((agent) => agent.name ?? agent);
  const tasks = ids.map((id) => (
    { id, title: id, text: id, fingerprint: id, after: [], agents, reviewers: agents, tested: true }
  ));
  const all = {
    revision: "abc",
    source: ["p.md"],
    review: "agent",
    parallel: 3,
    rounds: 3,
    agents,
    providers: {},
    ...terms,
  };
  await call("pushPlan", { name: "p", host: "desk", repository: "/r", base: WORK.base, terms: all, tasks });
  let runs = 0;
  const next = () => call("planNextStep", { name: "p" });
  /** Takes the next step, and returns who took which. */
  async function step(result, ending = {}) {
    const { agent, ...offer } = (await next()).offer;
    const id = `r${++runs}`;
    const keeper = { id, host: "desk", keeper_pid: 1, keeper_birth: "b", log: "/l", timeout_seconds: 60 };
    await call("beginStep", {
      ...keeper,
      ...offer,
      name: "p",
      revision: "abc",
      agent: agent === "bus" ? undefined : agent,
    });
    await call("endStep", { run: { id, outcome: "ok", detail: "exit 0", ...ending }, result });
    return `${offer.kind} ${agent}`;
  }
  const limit = (
    hours,
  ) => [{ outcome: "limited", saved: true }, {
    outcome: "limited",
    resets_at: bus.now() + hours * HOUR * 1000,
  }];
  const serve = () => call("reportPlanServer", { name: "p", pid: 1, birth: "b" });
  const attention = async () => (await call("overview")).attention.map(({ problem }) => problem);
  return { ...short, next, step, limit, serve, attention, report: () => call("showPlan", { name: "p" }) };
}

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
    has(await next(), { offer: null, at_rest: false, retry_ms: 5 * HOUR * 1000 });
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
    has(await next(), { offer: null, at_rest: false });
    await call("resume", {});
    assert.equal(await step(FINISHED, { cost_usd: 1 }), "work a");
    await step({ outcome: "passed", passed: "k" });
    has(await next(), { offer: null, at_rest: true });
    assert.deepEqual((await report()).tasks.map(({ needs }) => needs.next), [
      "iab approve p/x",
      "iab budget a --reset",
    ]);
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
