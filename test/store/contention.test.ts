import assert from "node:assert/strict";
import { join } from "node:path";
import { connectToStore } from "../../lib/connect/local.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { onRuntime, ROOT, scratchProject, startProcess } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

test("16 processes starting together on a missing database all succeed", async (t) => {
  for (let round = 0; round < 3; round++) {
    const project = scratchProject(t);
    await Promise.all(Array.from({ length: 16 }, (_, index) => project.ok("register", `agent${index}`)));
    assert.equal((await project.json("state")).agents.length, 16);
  }
});

test("8 processes racing over 1,000 tasks get each (task, attempt) exactly once", async (t) => {
  const IAB_DB = join(t.folder(), "bus.db");
  const bus = connectToStore(await openSqlite(IAB_DB, { sync: "normal" }));
  t.defer(() => bus.close());
  const call = (name, input = {}) => bus.call({ program: "iab", role: "admin", roster: [] }, name, input);
  await call("register", { name: "kimi" });
  const ids = Array.from({ length: 1000 }, (_, index) => `t${index}`);
  for (const task_id of ids) await call("push", { agent: "kimi", task_id, payload: "x" });

  const command = onRuntime(join(ROOT, "test/store/racer.ts")).filter((word) => word !== "--no-config");
  const racers = Array.from(
    { length: 8 },
    () => startProcess(t, command, { cwd: ROOT, env: { ...process.env, IAB_DB } }),
  );
  const watcher = await openSqlite(IAB_DB);
  t.defer(() => watcher.close());
  await eventually(
    "all are ready",
    async () => (await watcher.read((tx) => tx.all("SELECT 1 FROM listeners"))).length === 8,
  );
  await call("notify", { author: "kimi", agent: "kimi", message: "go" });

  const ended = await Promise.all(racers.map((racer) => racer.done));
  const shares = ended.map(({ code, stdout, stderr }) =>
    code === 0 ? JSON.parse(stdout) : assert.fail(stderr)
  );
  const expected = [
    ...ids.map((id) => `${id}#1`),
    ...ids.filter((id) => id.endsWith("0")).map((id) => `${id}#2`),
  ];
  assert.deepEqual(shares.flat().sort(), expected.sort());
  assert.ok(shares.filter((share) => share.length > 0).length > 1, "they did not race");
  assert.equal((await call("state")).queues.kimi.done, 1000);
});

test("a writer that holds the lock too long is named as the cause", async (t) => {
  const path = join(t.folder(), "bus.db");
  const [holder, waiter] = [await openSqlite(path), await openSqlite(path, { lockWaitMs: 50 })];
  t.defer(() => Promise.all([holder.close(), waiter.close()]));
  await holder.write(() =>
    assert.rejects(waiter.write(() => Promise.resolve()), {
      code: "unavailable",
      message: /stopped inside a write/,
    })
  );
  assert.equal(await waiter.write(() => Promise.resolve("free")), "free");
});
