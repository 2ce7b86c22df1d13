import assert from "node:assert/strict";
import { behaviour } from "../support/backends.ts";

const DAY = 86400;
const launch = { wakeOn: ["task"], maxWakesPerHour: 1, graceSeconds: 0, timeoutSeconds: 600 };

async function team(call) {
  for (const name of ["ann", "bob"]) await call("register", { name });
  const push = (agent, task_id, more = {}) =>
    call("push", { agent, task_id, payload: `do ${task_id}`, ...more });
  const settle = async (agent, task_id, content = "fine", more = {}) => {
    await call("claim", { agent, task_id });
    await call("publish", { agent, task_id, content, ...more });
  };
  const ids = async (filter = {}) => (await call("tasks", filter)).items.map((task) => task.task_id);
  const attention = async () =>
    (await call("overview")).attention.map(({ kind, next }) => `${kind}: ${next}`);
  return { push, settle, ids, attention };
}

const begin = (call, id, agent) =>
  call("beginRun", { id, agent, host: "h", keeper_pid: 1, keeper_birth: "b", log: "log" });

async function prune(call, older_than_seconds, dry_run = false) {
  let step = await call("prune", { older_than_seconds, dry_run });
  while (step.next) step = await call("prune", { older_than_seconds, dry_run, from: step.next });
  return step.removed;
}

behaviour("tasks filters by agent, state and text", async ({ call }) => {
  const { push, settle, ids } = await team(call);
  await push("ann", "a1");
  await push("bob", "b1", { payload: "Cut 50% off\nthe PRICE" });
  await push("ann", "a2", { priority: 9 });
  await push("bob", "b2", { after: ["a2"] });
  await push("bob", "b3");
  await settle("ann", "a1", "a needle");
  await call("claim", { agent: "bob", task_id: "b3" });
  assert.deepEqual(await ids(), ["a1", "b1", "a2", "b2", "b3"]);
  assert.deepEqual(await ids({ agent: "ann" }), ["a1", "a2"]);
  const byState = { queued: ["b1", "a2"], blocked: ["b2"], claimed: ["b3"], done: ["a1"], dead: [] };
  for (const [state, expected] of Object.entries(byState)) assert.deepEqual(await ids({ state }), expected);
  assert.deepEqual(await ids({ state: "queued", agent: "bob" }), ["b1"]);
  const bySearch = { price: ["b1"], "%": ["b1"], _: [], "'": [], NEEDLE: ["a1"], b2: ["b2"] };
  for (const [search, expected] of Object.entries(bySearch)) {
    assert.deepEqual(await ids({ search }), expected);
  }
  const page = await call("tasks", { limit: 4 });
  assert.deepEqual([page.more, page.items[0].summary], [true, "Cut 50% off the PRICE"]);
  await assert.rejects(call("tasks", { state: "x' OR 1" }), /state must be one of/);
});

behaviour("overview names what needs a person, until it is dealt with", async ({ call, advance }) => {
  const { push, settle, attention } = await team(call);
  assert.deepEqual(await attention(), []);
  await push("ann", "dies", { max_attempts: 1 });
  await call("claim", { agent: "ann", lease_seconds: 5 });
  advance(6);
  await push("ann", "fails");
  await push("bob", "later", { after: ["fails"] });
  await settle("ann", "fails", "ERROR: no disk\nat line 3");
  await push("bob", "lonely");
  assert.deepEqual(await attention(), [
    "dead: iab requeue dies",
    "failed: iab requeue fails",
    "blocked: iab requeue fails",
    "unserved: iab claim bob",
  ]);
  const problems = (await call("overview")).attention.map((concern) => concern.problem);
  assert.equal(problems[1], "fails failed: no disk […]");
  assert.match(problems[3], /^1 task waits for bob, but nobody is listening/);
  await call("cancel", { task_id: "dies" });
  advance(2 * DAY);
  await call("claim", { agent: "bob" });
  assert.deepEqual(await attention(), ["blocked: iab requeue fails"]);
});

behaviour(
  "an old task that fails or dies again is listed first, however many came after it",
  async ({ call, advance }) => {
    const { push, settle, attention } = await team(call);
    const die = async (task_id) => {
      await call("claim", { agent: "bob", task_id, lease_seconds: 5 });
      advance(6);
    };
    for (let n = 0; n < 21; n++) {
      await push("ann", `f${n}`);
      await settle("ann", `f${n}`, "ERROR: no");
      await push("bob", `d${n}`, { max_attempts: 1 });
      await die(`d${n}`);
    }
    await attention();
    advance(3 * DAY);
    for (const task_id of ["f0", "d0"]) await call("requeue", { task_id });
    await settle("ann", "f0", "ERROR: again", { attempt: 2 });
    await die("d0");
    const listed = await attention();
    assert.deepEqual([listed[0], ...listed.slice(5)], [
      "dead: iab requeue d0",
      "dead: iab tasks --state dead",
      "failed: iab requeue f0",
    ]);
  },
);

behaviour("a failure that was replaced needs nobody, until it fails again", async ({ call }) => {
  const { push, settle, attention } = await team(call);
  await push("ann", "first");
  await settle("ann", "first", "ERROR: no disk");
  await push("ann", "second", { replaces: "first" });
  await settle("ann", "second");
  assert.deepEqual(await attention(), []);
  assert.equal((await call("show", { task_id: "first" })).next, "iab show second");
  await call("requeue", { task_id: "first" });
  await settle("ann", "first", "ERROR: still no disk", { attempt: 2 });
  assert.deepEqual(await attention(), ["failed: iab requeue first"]);
});

behaviour("overview shows a tripped breaker, a spent budget and the supervisor", async ({ as, advance }) => {
  const call = as({ roster: [{ name: "ann", launch }, { name: "bob", capUsd: 1 }] });
  const { push, settle, attention } = await team(call);
  await push("bob", "dear");
  await settle("bob", "dear", "ok", { cost_usd: 1.5 });
  await push("ann", "t");
  await begin(call, "r1", "ann");
  assert.equal((await call("overview")).agents[0].run.id, "r1");
  await call("endRun", { id: "r1", outcome: "ok", detail: "exit 0" });
  advance(60);
  await call("reportSupervisor", { id: "s", host: "h" });
  assert.deepEqual(await attention(), ["breaker: iab runs ann", "budget: iab budget bob --reset"]);
  const { supervisors, agents } = await call("overview");
  assert.deepEqual([supervisors, agents[1].budget.spent_usd], [["h"], 1.5]);
});

behaviour(
  "the timeline has the claims, and overview the graph and messages, without reading any mail",
  async ({ call, advance }) => {
    const { push, settle } = await team(call);
    await push("ann", "work");
    await push("bob", "check", { review_of: ["work"] });
    await call("claim", { agent: "ann", lease_seconds: 5 });
    advance(6);
    await settle("ann", "work", "ok", { attempt: 2 });
    await call("claim", { agent: "bob" });
    await call("notify", { author: "ann", agent: "bob", message: "hello" });
    advance(1);
    await call("announce", { author: "bob", topic: "news", message: "all" });
    const { activity, agents } = await call("overview");
    const { claims } = await call("timeline");
    assert.deepEqual(claims.map((span) => span.outcome), ["expired", "done", "claimed"]);
    assert.deepEqual(activity.graph.edges, [{ from: "work", to: "check", review: true }]);
    assert.deepEqual(activity.messages.map((item) => item.topic ?? item.recipient), ["news", "bob"]);
    assert.equal(agents[1].holding[0].task_id, "check");
    assert.equal((await call("poll", { agent: "bob" })).items.length, 1);
  },
);

behaviour("prune keeps what may still run, unread mail and spending", async ({ call, advance }) => {
  const { push, settle, ids } = await team(call);
  for (const id of ["old", "input", "root"]) {
    await push("ann", id);
    await settle("ann", id, `result of ${id}`, { cost_usd: 1 });
  }
  await push("bob", "waiting", { after: ["input"] });
  await push("bob", "broken", { after: ["root"] });
  await push("bob", "stuck", { after: ["broken"] });
  await settle("bob", "broken", "ERROR: no");
  // The replacement is newer than its dependant, and so is met first.
  await push("ann", "first");
  await push("bob", "dropped", { after: ["first"] });
  await push("ann", "second", { replaces: "first" });
  for (const task_id of ["dropped", "second"]) await call("cancel", { task_id });
  await call("notify", { author: "ann", agent: "bob", message: "read" });
  await call("poll", { agent: "bob" });
  await call("notify", { author: "ann", agent: "bob", message: "unread" });
  advance(40 * DAY);
  await push("ann", "young");
  await settle("ann", "young");

  const before = await ids();
  const rehearsed = await prune(call, 30 * DAY, true);
  assert.deepEqual(await ids(), before);
  assert.deepEqual(await prune(call, 30 * DAY), rehearsed);
  assert.deepEqual([rehearsed.tasks, rehearsed.messages], [4, 1]);
  assert.deepEqual(await ids(), ["input", "root", "waiting", "broken", "stuck", "young"]);
  const { totals, agents } = await call("overview");
  assert.deepEqual([totals.done, totals.cancelled, totals.failed], [3, 0, 1]);
  assert.deepEqual([agents[0].budget.spent_usd, agents[1].unread], [3, 1]);
  assert.deepEqual((await call("poll", { agent: "bob" })).items.map((item) => item.message), ["unread"]);
  assert.equal((await call("claim", { agent: "bob" })).inputs[0].content, "result of input");
  assert.equal((await call("show", { task_id: "input" })).history.length, 3);
  await push("ann", "old", { payload: "the id is free again" });
  assert.equal((await call("show", { task_id: "old" })).history.length, 1);
});

behaviour("prune spares the runs that the breaker counts, and open ones", async ({ as, advance }) => {
  const call = as({ roster: [{ name: "ann", launch }, { name: "bob", launch }] });
  const { push, attention } = await team(call);
  await push("ann", "a");
  await push("bob", "b");
  await begin(call, "open", "bob");
  for (const [id, wait] of [["ancient", DAY], ["recent", 20 * 60]]) {
    await begin(call, id, "ann");
    await call("endRun", { id, outcome: "ok", detail: "exit 0" });
    advance(wait);
  }
  assert.equal((await prune(call, 0)).runs, 1);
  assert.deepEqual((await call("runs")).map((run) => run.id), ["open", "recent"]);
  assert.deepEqual(await attention(), ["stuck: iab supervise", "breaker: iab runs ann"]);
});

behaviour("prune works through many batches, and the journal counts on", async ({ call, advance }) => {
  const { push, ids } = await team(call);
  for (let n = 0; n < 260; n++) {
    await push("ann", `t${n}`);
    await call("cancel", { task_id: `t${n}` });
  }
  advance(10);
  const { seq } = await call("overview");
  assert.ok((await call("prune", { older_than_seconds: 1, dry_run: true })).removed.tasks < 260);
  assert.deepEqual(await prune(call, 1), { tasks: 260, messages: 0, runs: 0, events: seq - 1 });
  assert.deepEqual(await ids(), []);
  assert.deepEqual((await call("events")).items.map((event) => event.seq), [seq, seq + 1]);
});

behaviour("a task that follows a pruned one has none of its history", async ({ call, advance }) => {
  const { push, settle } = await team(call);
  await push("ann", "old");
  await settle("ann", "old");
  advance(10);
  assert.equal((await prune(call, 1)).tasks, 1);
  await push("ann", "new");
  assert.deepEqual((await call("show", { task_id: "new" })).history.map(({ event }) => event), ["push"]);
});

behaviour("tasks counts its matches, and finds those that changed lately", async ({ call, advance }) => {
  const { push, settle, ids } = await team(call);
  for (const id of ["old", "revived"]) await push("ann", id);
  advance(7200);
  await push("bob", "new");
  await settle("ann", "revived", "ERROR: no disk");
  advance(60);
  const since_seconds = 3600;
  assert.deepEqual(await ids({ since_seconds }), ["revived", "new"]);
  assert.deepEqual(await ids({ since_seconds, agent: "ann", search: "do " }), ["revived"]);
  assert.deepEqual(await ids({ since_seconds, state: "queued" }), ["new"]);
  assert.deepEqual(await ids({ since_seconds: 30 }), []);
  for (
    const [filter, total] of [[{}, 3], [{ search: "do " }, 3], [{ since_seconds }, 2], [{ agent: "ann" }, 2]]
  ) {
    const found = await call("tasks", { ...filter, limit: 1, count: true });
    assert.deepEqual([found.items.length, found.more, found.total], [1, true, total]);
  }
  assert.equal((await call("tasks", { state: "failed" })).items[0].error, "ERROR: no disk");
  await assert.rejects(call("tasks", { since_seconds: 0 }), /must be a time above 0/);
});

behaviour("costs sums a span across midnight, whatever the caps' period", async ({ as, advance }) => {
  const roster = [{ name: "ann", launch: { ...launch, maxWakesPerHour: 9 }, capUsd: 20, period: "day" }];
  const call = as({ roster });
  const { push, settle } = await team(call);
  async function run(id, cost_usd, ...tasks) {
    for (const task_id of tasks) await push("ann", task_id);
    await begin(call, id, "ann");
    const inside = await team(as({ roster, run: id }));
    for (const task_id of tasks) await inside.settle("ann", task_id);
    await call("endRun", { id, outcome: "ok", detail: "exit 0", cost_usd });
  }
  await run("noon", 1, "before");
  advance(11 * 3600);
  await run("evening", 7.5, "a", "b");
  advance(4 * 3600);
  await run("night", 17.45, "c");
  await run("unpriced", undefined, "d");
  await push("bob", "by-hand");
  await settle("bob", "by-hand", "fine", { cost_usd: 2 });
  const { cost_usd, runs, unpriced_runs, outside_runs_usd, agents } = await call("costs", {
    since_seconds: 12 * 3600,
  });
  assert.deepEqual([cost_usd, runs, unpriced_runs, outside_runs_usd], [26.95, 3, 1, 2]);
  assert.deepEqual(agents.map((agent) => agent.cost_usd), [24.95, 2]);
  const { items } = await call("tasks", { agent: "ann" });
  assert.deepEqual(items.map((task) => task.cost_usd), [1, 3.75, 3.75, 17.45, null]);
  assert.deepEqual(items.map((task) => task.cost_is_shared), [false, true, true, false, false]);
});
