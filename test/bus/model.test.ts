// Plays random operations and clock jumps on the bus and on the model, and compares them after each.
// IAB_MODEL_SEED and IAB_MODEL_RUNS explore further than the fixed seed does.
import assert from "node:assert/strict";
import fc from "fast-check";
import { backends, openTestBus } from "../support/backends.ts";
import { test } from "../support/scratch.ts";
import { Model, POOL, Refusal } from "./model.ts";
import { cast, column, DAY, has } from "./shorthand.ts";

const SEED = Number(process.env.IAB_MODEL_SEED ?? 20300115);
const AGENTS = ["a", "b", "c"];
const REFUSALS = ["conflict", "stale", "not_found"];

const sometimes = (arbitrary, oneIn) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: oneIn - 1 }, { arbitrary, weight: 1 });
const agent = fc.constantFrom(...AGENTS);
const queue = fc.constantFrom(...AGENTS, POOL, POOL);
/** Chooses among the tasks that exist when the step is played. */
const pick = fc.nat(60);
const MISSING = 31;
const lease_seconds = fc.constantFrom(10, 60, 900);
const mostly = fc.constantFrom(true, true, true, false);
const slip = sometimes(fc.constantFrom("omitted", "earlier"), 4);

const rosters = fc.tuple(...AGENTS.map((name) =>
  fc.record({
    name: fc.constant(name),
    capUsd: fc.constantFrom(undefined, 1, 3, 5),
    period: fc.constantFrom("total", "day"),
    fallback: fc.constantFrom(undefined, ...AGENTS.filter((other) => other !== name)),
  })
));

const step = (weight, name, fields) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(name), fc.record(fields)),
});
const someSteps = fc.array(
  fc.oneof(
    step(7, "push", {
      agent: queue,
      reuse: sometimes(pick, 10),
      payload: fc.constantFrom("p", "q"),
      priority: fc.constantFrom(1, 2),
      max_attempts: fc.constantFrom(1, 2),
      sender: sometimes(fc.constant("boss"), 2),
      after: sometimes(fc.array(pick, { minLength: 1, maxLength: 2 }), 3),
      review_of: sometimes(fc.array(pick, { minLength: 1, maxLength: 2 }), 3),
      replaces: sometimes(pick, 5),
    }),
    step(8, "claim", { agent: queue, by: agent, apt: mostly, task: sometimes(pick, 2), lease_seconds }),
    step(7, "publish", {
      task: pick,
      apt: mostly,
      agent: sometimes(queue, 4),
      slip,
      content: fc.constantFrom("fine", "good", "great", "ERROR: no"),
      cost_usd: fc.constantFrom(undefined, 0.5, 1, 2),
      force: sometimes(fc.constant(true), 4),
    }),
    step(2, "extend", { task: pick, apt: mostly, slip, lease_seconds }),
    step(2, "decline", { task: pick, apt: mostly, by: sometimes(agent, 4), slip }),
    step(1, "cancel", { task: pick }),
    step(3, "requeue", { task: pick, to: sometimes(queue, 2) }),
    step(1, "resetBudget", { agent }),
    step(3, "advance", { seconds: fc.constantFrom(9, 10, 50, 900, DAY / 2) }),
  ),
  { maxLength: 35, size: "max" },
);
/** Rarely short, and yet free to shrink to nothing. */
const steps = fc.tuple(someSteps, someSteps, someSteps, someSteps).map((parts) => parts.flat());

/** Turns picks into ids. An `apt` step goes where there is work or a claim, or few would be accepted. */
function inputOf(model, name, { task, apt, slip, reuse, ...input }) {
  const claimed = model.tasks.filter((task) => task.claimant && !task.result);
  const shared = name === "decline" ? claimed.filter((task) => task.agent === POOL) : [];
  const pool = (apt && [shared, claimed].find((tasks) => tasks.length > 0)) || model.tasks;
  const idOf = (index) => index === MISSING ? "missing" : pool[index % pool.length]?.id;
  if (name === "push") {
    const [after, review_of] = [input.after, input.review_of].map((picks = []) =>
      picks.map(idOf).filter(Boolean)
    );
    const task_id = idOf(reuse) ?? `t${model.tasks.length}`;
    // Replacing matters most for a task that others need.
    const replaces = model.tasks.flatMap((task) => task.needs)[input.replaces % 6] ?? idOf(input.replaces);
    return { ...input, task_id, after, review_of, replaces };
  }
  if (name === "claim" && apt) {
    const takerOf = (name) => name === POOL ? input.by : name;
    const agent = [input.agent, POOL, ...AGENTS].find((name) =>
      model.claimable(name, takerOf(name)).length > 0
    ) ?? input.agent;
    return { ...input, agent, by: takerOf(agent) };
  }
  if (name === "claim" && input.agent !== POOL && input.by !== "c") delete input.by;
  if (!["publish", "extend", "decline"].includes(name)) return { ...input, task_id: idOf(task) };
  const { attempts = 0, claimant, agent = "a" } = model.find(idOf(task)) ?? {};
  const attempt = slip === "omitted" ? undefined : Math.max(attempts - (slip ? 1 : 0), 1);
  if (name === "decline") {
    return { agent, task_id: idOf(task), by: input.by ?? claimant ?? "a", attempt, reason: "no" };
  }
  return { ...input, task_id: idOf(task), agent: input.agent ?? claimant ?? "a", attempt };
}

async function outcomeOf(play) {
  try {
    return { refused: false, answer: await play() };
  } catch (error) {
    if (error instanceof Refusal || REFUSALS.includes(error.code)) return { refused: true, error };
    throw error;
  }
}

async function compareTask({ show }, model, task) {
  const shown = await show(task.id);
  has(shown, {
    task_id: task.id,
    agent: task.agent,
    status: model.status(task),
    attempts: task.attempts,
    attempts_left: task.attemptsLeft,
    after: task.needs,
    review_of: task.needs.filter((id) => task.reviews.includes(id)),
    lease_deadline: task.phase === "claimed" ? new Date(task.deadline).toISOString() : null,
  });
  if (task.result) has(shown.results.at(-1), task.result);
  assert.doesNotMatch(shown.why, /undefined|null/);
}

async function compareQueues({ call }, model) {
  const { queues, presence } = await call("state");
  for (const { name, capUsd } of [...model.roster, { name: POOL }]) {
    const counts = { blocked: 0, queued: 0, claimed: 0, done: 0, failed: 0, dead: 0, cancelled: 0 };
    for (const task of model.tasks) if (task.agent === name) counts[model.status(task)]++;
    has(queues[name], counts);
    const budget_left_usd = capUsd === undefined ? null : Math.max(capUsd - model.spent(name), 0);
    has(presence.find((row) => row.agent === name), { budget_left_usd });
  }
}

async function playBoth(bus, roster, script, seen) {
  const agents = await cast(bus, ...roster, "boss", POOL);
  const model = new Model(roster, bus.now());
  const looks = () => model.tasks.map((task) => JSON.stringify([task, model.status(task)]));
  for (const [name, fields] of script) {
    if (model.tasks.length === 0 && name !== "push") continue;
    const input = inputOf(model, name, fields);
    const before = looks();
    const expected = await outcomeOf(() => model.play(name, input));
    const actual = await outcomeOf(() =>
      name === "advance" ? bus.advance(input.seconds) : agents.call(name, input)
    );
    assert.equal(
      actual.refused,
      expected.refused,
      `${name} ${JSON.stringify(input)}: ${actual.error ?? "accepted"}`,
    );
    if (expected.answer) has(actual.answer, expected.answer);
    if (expected.answer === null) assert.equal(actual.answer, null);
    seen.add(`${name} ${actual.refused ? "refused" : "accepted"}`);
    if (input.agent === POOL && actual.answer) seen.add(`shared ${name}`);
    seen.add(/no self-review|is a cycle|is spent|stale/.exec(actual.error?.message)?.[0]);
    await compareQueues(agents, model);
    const { attention } = await agents.call("overview", { activity: false });
    assert.deepEqual(model.unaccounted(attention), [], "these neither move nor need anyone");
    for (const [n, look] of looks().entries()) {
      if (look !== before[n]) await compareTask(agents, model, model.tasks[n]);
    }
  }
  for (const task of model.tasks) await compareTask(agents, model, task);
  for (const agent of AGENTS) {
    has(await agents.call("signals", { agent }), { tasks: column(model.claimable(agent), "id") });
    const { by } = await agents.call("waitSignals", { agents: [agent, POOL], timeout_seconds: 0 });
    has(by[POOL], { tasks: column(model.claimable(POOL, agent), "id") });
  }
  const notices = (await agents.mail("boss")).map(({ message }) =>
    /^task (\S+) is (\w+)/.exec(message).slice(1)
  );
  assert.deepEqual(notices, model.notices);
  for (const { event, detail } of (await agents.call("events", { limit: 10_000 })).items) {
    seen.add(detail.endsWith("forced") ? "forced" : event);
  }
}

async function onFreshBus(t, backend, play) {
  const cleanups = [];
  try {
    await play(await openTestBus({ ...t, defer: (cleanup) => cleanups.push(cleanup) }, backend));
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
}

for (const backend of backends) {
  test(`the bus behaves as the model does [${backend.name}]`, backend.options, async (t) => {
    const seen = new Set();
    await fc.assert(
      fc.asyncProperty(
        rosters,
        steps,
        (roster, script) => onFreshBus(t, backend, (bus) => playBoth(bus, roster, script, seen)),
      ),
      { seed: SEED, numRuns: Number(process.env.IAB_MODEL_RUNS ?? (backend.name === "sqlite" ? 60 : 10)) },
    );
    const wanted = [
      ...["push", "claim", "publish", "extend", "cancel", "requeue", "decline"].flatMap((name) => [
        `${name} accepted`,
        `${name} refused`,
      ]),
      ...["unblock", "replace", "expire", "dead", "handover", "forced", "shared claim", "shared decline"],
      ...["no self-review", "is a cycle", "is spent", "stale"],
    ];
    assert.deepEqual(wanted.filter((what) => !seen.has(what)), [], "the random plays never reached these");
  });
}
