// What a task costs the bus, in statements and rows, must not depend on the size of its plan or on what is merged.
import assert from "node:assert/strict";
import { connectToStore } from "../../../lib/connect/local.ts";
import { IN_MEMORY, openSqlite } from "../../../lib/store/sqlite.ts";
import { openTestBus } from "../../support/backends.ts";
import { test } from "../../support/scratch.ts";
import { planOn } from "./rig.ts";

async function countedPlan(t, size, keysOf) {
  let store, counts, statements;
  const counting = (tx) => {
    const count = (method) => async (sql, ...params) => {
      const found = await tx[method](sql, ...params);
      if (!counts) return found;
      statements.set(sql, params);
      counts.statements++;
      counts.rows += method === "all" ? found.length : 0;
      return found;
    };
    return { ...tx, all: count("all"), get: count("get"), run: count("run"), insert: count("insert") };
  };
  const bus = await openTestBus(t, {
    async open(t, clock) {
      store = await openSqlite(IN_MEMORY, { clock });
      const dispatcher = connectToStore({
        label: store.label,
        read: (work) => store.read((tx) => work(counting(tx))),
        write: (work, options) => store.write((tx) => work(counting(tx)), options),
        onChange: (listener, pollMs) => store.onChange(listener, pollMs),
        close: () => store.close(),
      });
      t.defer(() => dispatcher.close());
      return dispatcher;
    },
  });
  const plan = await planOn(bus, {
    ids: Array.from({ length: size }, (_, n) => ({ id: `t${n}`, ...keysOf(n) })),
  });
  async function costOf(action) {
    [counts, statements] = [{ statements: 0, rows: 0 }, new Map()];
    await action();
    return counts;
  }
  /** With the look that a server takes while each step runs. */
  const costOfTask = () =>
    costOf(async () => {
      for (let steps = 0; steps < 4; steps++) {
        const { end } = await plan.begin();
        await plan.next();
        await end();
      }
    });
  /** Those of the last statements that go through every task of a plan, or through other queues. */
  async function wideReads() {
    const found = [];
    for (const [sql, params] of statements) {
      for (const { detail } of await store.read((tx) => tx.all(`EXPLAIN QUERY PLAN ${sql}`, ...params))) {
        const isWide = /^SCAN (t|p|d|tasks|plan_tasks|steps|runs|events)\b(?!.*(steps_holding|runs_open))/;
        if (isWide.test(detail) || detail.includes("tasks_by_agent")) found.push(`${detail}: ${sql}`);
      }
    }
    return found;
  }
  return { ...plan, costOf, costOfTask, wideReads };
}

const chain = (n) => ({ after: n > 0 ? [`t${n - 1}`] : [] });

test("a task in a chain costs the same in a plan of 1,000 as in one of 5, and after 50 are merged", async (t) => {
  const [short, long] = [await countedPlan(t, 5, chain), await countedPlan(t, 1000, chain)];
  await short.costOfTask();
  await long.costOfTask();
  const expected = await short.costOfTask();
  for (let n = 0; n < 50; n++) assert.deepEqual(await long.costOfTask(), expected);
  assert.deepEqual(await long.wideReads(), []);
});

test("with one writer and one reviewer, 1,000 tasks that are ready cost no more each than 100", async (t) => {
  const costs = [];
  for (const size of [100, 1000]) {
    const plan = await countedPlan(t, size, () => ({ agents: ["a"], reviewers: ["b"] }));
    const task = await plan.costOfTask();
    assert.deepEqual(await plan.wideReads(), []);
    await plan.call("pause", {});
    const paused = await plan.costOf(plan.next);
    // Its rows include the latest events, of which the smaller plan has fewer.
    const { statements: status } = await plan.costOf(plan.attention);
    assert.deepEqual((await plan.wideReads()).filter((read) => read.includes("plan_tasks")), []);
    costs.push({ task, paused, status });
  }
  assert.deepEqual(costs[1], costs[0]);
});
