// Records the statements of the hot operations on a large bus, and asks SQLite how it runs them.
import assert from "node:assert/strict";
import { connectToStore } from "../../lib/connect/local.ts";
import { IN_MEMORY, openSqlite } from "../../lib/store/sqlite.ts";
import { openTestBus } from "../support/backends.ts";
import { test } from "../support/scratch.ts";
import { cast, has, launchable } from "./shorthand.ts";

/** Tables with a row per agent or process, and the working table of a walk upstream. */
const SMALL = [
  "agents",
  "queues",
  "roster_terms",
  "rosters",
  "result_waits",
  "limits",
  "capabilities",
  "settings",
  "supervisors",
  "upstream",
];
/** Indexes that hold only what is in progress. */
const LIVE_INDEX = /INDEX (tasks_claimed|runs_open|plans_unfinished|steps_holding)\b/;
/** A search by these alone still visits all that an agent ever had, or every blocked task. */
const WIDE_SEARCH = /(tasks_by_agent|messages_\w+|events_by_agent|runs_by_agent|tasks_parked) \(\w+=\?\)/;

async function recordedBus(t) {
  let store;
  let statements = new Map();
  let transactions = 0;
  const recording = (tx) => {
    transactions++;
    const record = (method) => (sql, ...params) => {
      statements.set(sql, params);
      return tx[method](sql, ...params);
    };
    return {
      ...tx,
      all: record("all"),
      get: record("get"),
      run: record("run"),
      insert: record("insert"),
    };
  };
  const bus = await openTestBus(t, {
    async open(t, clock) {
      store = await openSqlite(IN_MEMORY, { clock });
      const dispatcher = connectToStore({
        label: store.label,
        read: (work) => store.read((tx) => work(recording(tx))),
        write: (work, options) => store.write((tx) => work(recording(tx)), options),
        onChange: (listener, pollMs) => store.onChange(listener, pollMs),
        close: () => store.close(),
      });
      t.defer(() => dispatcher.close());
      return dispatcher;
    },
  });
  async function record(action) {
    statements = new Map();
    await action();
    assert.ok(statements.size > 0);
    return statements;
  }
  async function scansOf(recorded) {
    const scans = [];
    for (const [sql, params] of recorded) {
      const plan = await store.read((tx) => tx.all(`EXPLAIN QUERY PLAN ${sql}`, ...params));
      const steps = plan.map((step) => step.detail);
      scans.push(
        ...steps.filter((step) => growsWithHistory(step, steps, sql)).map((step) => `${step}: ${sql}`),
      );
    }
    return scans;
  }
  return { bus, store, record, scansOf, transactions: () => transactions };
}

function growsWithHistory(step, steps, sql) {
  const [, verb, alias] = /^(SCAN|SEARCH) (\w+)/.exec(step) ?? [];
  if (!verb || alias === "CONSTANT" || LIVE_INDEX.test(step)) return false;
  const table = RegExp(`(?:FROM|JOIN) (\\w+) ${alias}\\b`).exec(sql)?.[1] ?? alias;
  if (SMALL.includes(table)) return false;
  // These stop after a few rows: the end of a key, or the newest rows in the table's own order.
  if (/SELECT MAX\(seq\)/.test(sql) && verb === "SEARCH") return false;
  const isSorted = steps.some((other) => other.includes("TEMP B-TREE FOR ORDER BY"));
  if (!isSorted && RegExp(`ORDER BY (${alias}\\.)?seq DESC LIMIT`).test(sql)) return false;
  if (isSorted && step.includes("tasks_queued")) return true;
  return verb === "SCAN" || step.includes("AUTOMATIC") || WIDE_SEARCH.test(step) || !step.includes("(");
}

/** Copies a blocked task, since pushing so many one by one would take most of the suite's time. */
function multiply(store, id, copies) {
  return store.write(async (tx) => {
    const { seq, id: _, ...row } = await tx.get("SELECT * FROM tasks WHERE id = ?", id);
    const { last } = await tx.get("SELECT MAX(seq) AS last FROM tasks");
    const columns = Object.keys(row);
    await tx.run(
      `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
       INSERT INTO tasks (id, ${columns}) SELECT id || '-' || i, ${columns} FROM n, tasks WHERE seq = ?`,
      copies,
      seq,
    );
    await tx.run(
      "INSERT INTO payloads (task_seq, payload) SELECT seq, 'copy' FROM tasks WHERE seq > ?",
      last,
    );
    await tx.run(
      `INSERT INTO dependencies (task_seq, needs_seq, ordinal, is_review)
       SELECT t.seq, d.needs_seq, d.ordinal, d.is_review FROM tasks t, dependencies d
       WHERE t.seq > ? AND d.task_seq = ?`,
      last,
      seq,
    );
    await tx.run("UPDATE queues SET blocked = blocked + ? WHERE agent = ?", copies, row.agent);
  });
}

test("no hot operation scans a table that grows with history", async (t) => {
  const { bus, store, record, scansOf } = await recordedBus(t);
  const { call, push, claim, publish, show, begin, end, finish, inRun } = await cast(
    bus,
    launchable("a", { wakeOn: ["task", "notification"] }, { capUsd: 100 }),
    launchable("b"),
    { name: "c", capUsd: 1, fallback: "b" },
    "desk@general",
  );
  await push("b", "never");
  await push("a", "parked", { after: ["never"] });
  await multiply(store, "parked", 99_999);
  await push("a", "root", { sender: "b" });
  await push("b", "dependant", { review_of: ["root"] });
  await multiply(store, "dependant", 999);
  await call("broadcast", { author: "b", message: "hi" });
  const hot = {
    "a claim beside 100,000 blocked tasks": async () => has(await claim("a"), { task_id: "root" }),
    "settling with 1,000 dependants": () => publish("a", "root", { cost_usd: 1 }),
    "a claim with inputs": () => claim("b", { task_id: "dependant" }),
    extend: () => call("extend", { task_id: "dependant" }),
    "a push": () => push("a", "plain"),
    "a push of a review": () => push("c", "review", { after: ["parked"], review_of: ["plain"] }),
    "a push that replaces": () => push("a", "better", { replaces: "plain" }),
    notify: () => call("notify", { author: "b", agent: "a", message: "hi", wake: true }),
    signals: () => call("signals", { agent: "a" }),
    "a wait": () => call("waitSignal", { agent: "a" }),
    planLaunches: () => call("planLaunches", { host: "desk" }),
    poll: () => call("poll", { agent: "a" }),
    state: () => call("state"),
    show: () => show("review"),
    log: () => call("events", { agent: "a" }),
    "the end of a lease": () => (bus.advance(900), call("state")),
    "a run": () => begin("a", "r").then(() => inRun("r").finish("a", "better")).then(() => end("r")),
    "a shared queue": async () => {
      await push("desk@general", "anyone");
      await call("waitSignals", { agents: ["a", "desk@general"], since: "1:0" });
      await claim("desk@general", { by: "a" });
      await call("decline", { agent: "desk@general", task_id: "anyone", reason: "no" });
      await show("anyone");
    },
    "a hand-over": () => push("c", "dear").then(() => finish("c", "dear", { cost_usd: 1 })),
  };
  const scans = [];
  for (const [name, action] of Object.entries(hot)) {
    scans.push(...(await scansOf(await record(action))).map((scan) => `${name}: ${scan}`));
  }
  assert.deepEqual(scans, []);
  const { queues } = await call("state");
  has(queues.a, { blocked: 100_000 });
  has(queues.b, { queued: 1001, blocked: 1 });
});

test("the check sees the scans that follow when an index is lost", async (t) => {
  const { bus, store, record, scansOf } = await recordedBus(t);
  const { push, claim, publish } = await cast(bus, "a");
  for (
    const [index, action] of [["tasks_queued", () => claim("a")], [
      "dependencies_by_need",
      () => publish("a", "t"),
    ]]
  ) {
    await push("a", "t");
    const recorded = await record(action);
    assert.deepEqual(await scansOf(recorded), []);
    await store.write((tx) => tx.run(`DROP INDEX ${index}`));
    // Spelt differently, so that SQLite does not answer from the statement it has already prepared.
    assert.notDeepEqual(await scansOf([...recorded].map(([sql, params]) => [`${sql} `, params])), []);
  }
});

test("a wait at the cap does not spin on the task that it may not claim", async (t) => {
  const { bus, transactions } = await recordedBus(t);
  const { call, push } = await cast(bus, { name: "a", capUsd: 0, period: "day" });
  await push("a", "t");
  const before = transactions();
  has(await call("waitSignal", { agent: "a", timeout_seconds: 1 }), { signalled: false });
  // Arming, a first and a last look, and the safety-net poll. A slow machine makes no more of them.
  assert.ok(transactions() - before < 12, `${transactions() - before} transactions`);
});
