import assert from "node:assert/strict";
import { join } from "node:path";
import { connectToStore } from "../../lib/connect/local.ts";
import { TASK_STATUSES } from "../../lib/bus/tasks/rows.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { test } from "../support/scratch.ts";

// Tables as long as the list of agents, and indexes that hold only work in hand.
const SMALL =
  /^SCAN (CONSTANT|agents|a\b|queues|capabilities|supervisors|result_waits|limits|budgets|u\b)|INDEX (tasks_queued|tasks_claimed|runs_open|plans_unfinished)/;
const TAIL = /(FROM \w+|WHERE 1 = 1)\s+ORDER BY (t\.)?seq DESC LIMIT/;

test("no query of overview or tasks reads through history", async (t) => {
  const store = await openSqlite(join(t.folder(), "bus.db"), { sync: "normal" });
  const plans = new Map();
  const read = store.read.bind(store);
  const explaining = (tx, method) => async (sql, ...params) => {
    plans.set(sql, (await tx.all(`EXPLAIN QUERY PLAN ${sql}`, ...params)).map((step) => step.detail));
    return tx[method](sql, ...params);
  };
  store.read = (work) =>
    read((tx) => work({ ...tx, all: explaining(tx, "all"), get: explaining(tx, "get") }));
  const bus = connectToStore(store);
  t.defer(() => bus.close());
  const call = (name, input) => bus.call({ program: "iab", role: "admin", roster: [] }, name, input);
  for (const name of ["ann", "bob"]) await call("register", { name });
  for (const task_id of TASK_STATUSES) {
    const agent = task_id === "queued" ? "bob" : "ann";
    await call("push", { agent, task_id, payload: "x" });
  }
  await call("push", { agent: "ann", task_id: "later", payload: "x", after: ["failed"] });
  await call("claim", { agent: "ann", task_id: "claimed" });
  await call("publish", { agent: "ann", task_id: "done", content: "ok", force: true });
  await call("publish", { agent: "ann", task_id: "failed", content: "ERROR: no", force: true });
  await call("cancel", { task_id: "cancelled" });

  plans.clear();
  await call("overview", {});
  for (const agent of [undefined, "ann"]) {
    for (const state of [undefined, ...TASK_STATUSES]) await call("tasks", { agent, state });
  }
  assert.ok(plans.size > 25);
  for (const [sql, steps] of plans) {
    const stopsEarly = /LIMIT/.test(sql) && !steps.some((step) => step.includes("TEMP B-TREE"));
    for (const step of steps.filter((step) => !SMALL.test(step))) {
      if (step.startsWith("SCAN")) assert.ok(stopsEarly && TAIL.test(sql), `${sql}\n${step}`);
      if (!step.includes("tasks_by_agent")) continue;
      assert.ok(stopsEarly && !/state = '(?!done)/.test(sql), `${sql}\n${step}`);
    }
  }
});
