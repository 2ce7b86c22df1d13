// The scheduling policy alone, over random plans that are played to their end.
import assert from "node:assert/strict";
import fc from "fast-check";
import { harnessOf } from "../../lib/base/names.ts";
import { writersOf } from "../../lib/plans/candidates.ts";
import { decide } from "../../lib/plans/decide.ts";
import { afterStep, isAgentStep, NOT_STARTED } from "../../lib/plans/task-state.ts";
import { test } from "../support/scratch.ts";

const AGENTS = ["a", "a@two", "b", "c"];
const WORK = { commit: "1".repeat(40), base: "0".repeat(40) };
const RESULTS = {
  work: [{ outcome: "finished", wrote: true, work: WORK }, { outcome: "limited", wrote: true, work: WORK }],
  verify: [{ outcome: "passed", passed: "key" }, { outcome: "failed" }],
  review: [{ outcome: "approved" }, { outcome: "changes" }, { outcome: "no_verdict" }],
  merge: [{ outcome: "merged", merged: WORK.commit }, { outcome: "conflict" }],
};

const some = fc.shuffledSubarray(AGENTS, { minLength: 1 });
const nights = fc.record({
  terms: fc.record({
    review: fc.constantFrom("agent", "any", "off"),
    parallel: fc.integer({ min: 1, max: 3 }),
    rounds: fc.integer({ min: 1, max: 3 }),
    budget_usd: fc.option(fc.integer({ min: 1, max: 12 }), { nil: undefined }),
    providers: fc.constant({}),
  }),
  teams: fc.array(fc.record({ agents: some, reviewers: some }), { minLength: 1, maxLength: 6 }),
  dice: fc.infiniteStream(fc.nat(99)),
});

/** Plays a plan in which each agent's step costs $1. `look` sees every decision, with what it was made from. */
function play({ terms, teams, dice }, look) {
  const roll = () => dice.next().value;
  const tasks = teams.filter((team) => writersOf(team, terms.review).length > 0)
    .map((team, at) => ({ id: `p/${at}`, team, state: NOT_STARTED }));
  const plan = { terms, isStopped: false, isBroken: false, spentUsd: 0, steps: [] };
  for (let turn = 0; turn < 2000; turn++) {
    // Troubles come and go at first, and then stop, so that the plan has to come to an end.
    const isTroubled = () => turn < 60 && roll() < 15;
    plan.isStopped = isTroubled();
    const agents = new Map(AGENTS.map((agent) => [
      agent,
      plan.steps.some((step) => step.isOpen && step.agent === agent)
        ? { status: "busy" }
        : isTroubled()
        ? { status: "held", hold: { agent, until: turn + 1 } }
        : { status: "free", turnEnds: isTroubled() ? turn + 1 : turn },
    ]));
    const ready = tasks.filter(({ state }) => !state.need && !state.merged);
    const { offer, delays } = decide(plan, ready, agents, turn);
    const task = tasks.find(({ id }) => id === offer?.task_id);
    look({ plan, ready, agents, offer, delays, task, now: turn });
    const open = plan.steps.filter(({ isOpen }) => isOpen);
    if (offer) plan.steps.push({ ...offer, isOpen: true, expectedUsd: Number(isAgentStep(offer.kind)) });
    else if (open.length > 0) end(open[roll() % open.length]);
    else if (turn >= 60) return { plan, tasks };
  }
  assert.fail("the plan never came to rest");

  function end(step) {
    plan.spentUsd += step.expectedUsd;
    const task = tasks.find(({ id }) => id === step.task_id);
    const isLost = step.kind === "work" && roll() < 15;
    if (isLost) Object.assign(step, { isOpen: false, expectedUsd: 0 });
    else plan.steps = plan.steps.filter(({ task_id }) => task_id !== step.task_id);
    if (step.kind === "save") return;
    const results = RESULTS[step.kind];
    const result = isLost ? { outcome: "crashed" } : results[roll() < 60 ? 0 : roll() % results.length];
    task.state = afterStep(task.state, step, result, terms);
  }
}

const always = (check) => fc.assert(fc.property(nights, check), { seed: 24, numRuns: 300 });

test("no task has two steps at once, no tree has two tasks, and merges go one at a time", () => {
  always((night) =>
    void play(night, ({ plan: { steps }, offer, task }) => {
      if (!offer) return;
      const isSave = offer.kind === "save";
      const rivals = steps.filter((step) => step.task_id === offer.task_id || step.tree === offer.tree);
      assert.deepEqual(rivals.map(({ isOpen, tree }) => [isOpen, tree]), isSave ? [[false, offer.tree]] : []);
      if (!isSave) assert.equal(offer.kind, task.state.next);
      if (offer.kind === "merge") assert.ok(steps.every(({ kind }) => kind !== "merge"));
    })
  );
});

test("a step goes to an allowed agent, and a review never to its author's client while another is allowed", () => {
  always((night) =>
    void play(night, ({ offer, task, agents }) => {
      if (offer?.kind === "work") assert.ok(task.team.agents.includes(offer.agent));
      if (offer?.kind !== "review") return;
      const author = task.state.authors.at(-1);
      const others = task.team.reviewers.filter((agent) => harnessOf(agent) !== harnessOf(author));
      if (others.includes(offer.agent)) return;
      assert.deepEqual([night.terms.review, offer.agent], ["any", author]);
      assert.ok(others.every((agent) => agents.get(agent).status === "held"));
    })
  );
});

test("`parallel`, the budget, a pause and an agent's limit or turn all hold", () => {
  always((night) => {
    const { parallel, budget_usd = Infinity } = night.terms;
    const { plan } = play(night, ({ plan, offer, agents, now }) => {
      if (!offer || offer.kind === "save") return;
      assert.equal(plan.isStopped, false);
      if (!isAgentStep(offer.kind)) return;
      assert.deepEqual(agents.get(offer.agent), { status: "free", turnEnds: now });
      assert.ok(plan.steps.filter(({ kind }) => isAgentStep(kind)).length < parallel);
    });
    assert.ok(plan.spentUsd <= budget_usd);
  });
});

test("a step begins whenever one can, and each task ends merged, with a need, or at the budget", () => {
  always((night) => {
    const { parallel, budget_usd = Infinity, review } = night.terms;
    const { plan, tasks } = play(night, ({ plan, ready, agents, offer, delays, now }) => {
      if (offer) return;
      assert.deepEqual([...delays.keys()], ready.map(({ id }) => id));
      const isFree = (agent) => agents.get(agent).turnEnds === now;
      const inUse = (set) =>
        plan.steps.filter(({ tree, kind }) => tree.startsWith(set) && kind !== "save").length;
      const hasMoney = plan.steps.reduce((sum, step) => sum + step.expectedUsd, plan.spentUsd) < budget_usd;
      for (const { id, team, state } of plan.isStopped ? [] : ready) {
        if (plan.steps.some(({ task_id }) => task_id === id)) continue;
        if (state.next === "verify") assert.equal(inUse("check"), parallel);
        const writers = writersOf(team, review).filter((agent) => !state.failed_by.includes(agent));
        // A task that is being handed over waits for a stronger agent that will soon be free.
        const stronger = state.hand_over
          ? writersOf(team, review).slice(writersOf(team, review).indexOf(state.hand_over.from) + 1)
          : [];
        if (stronger.some((agent) => agents.get(agent).status !== "held" && !isFree(agent))) continue;
        if (state.next === "work" && hasMoney && writers.some(isFree)) assert.equal(inUse("agent"), parallel);
      }
    });
    for (const { state } of tasks) assert.ok(state.merged || state.need || plan.spentUsd >= budget_usd);
  });
});

test("on a failing tip only its mender runs, but a merge that may have landed is always looked into", () => {
  const team = { agents: ["a"], reviewers: ["b"] };
  const terms = { review: "agent", parallel: 3, providers: {} };
  const agents = new Map([["a", { status: "free" }]]);
  const tasks = ["p/other", "p/mend"].map((id) => ({ id, team, state: NOT_STARTED }));
  const plan = { terms, spentUsd: 0, steps: [] };
  assert.equal(decide({ ...plan, soleTask: "p/mend" }, tasks, agents, 0).offer.task_id, "p/mend");
  const landing = { id: "p/x", team, state: { ...NOT_STARTED, next: "merge", landing: WORK.commit } };
  assert.equal(decide({ ...plan, isStopped: true }, [...tasks, landing], agents, 0).offer.kind, "merge");
});
