import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { IN_MEMORY, openSqlite } from "../../lib/store/sqlite.ts";
import { needsPostgres, scratchSchema } from "../support/postgres.ts";
import { ROOT } from "../support/product.ts";
import { test } from "../support/scratch.ts";

const addQueue = (tx) => tx.run("INSERT INTO queues (agent) VALUES (?)", "a");
const queuesIn = (tx) => tx.all("SELECT agent FROM queues");

for (
  const [engine, options, open] of [
    ["sqlite", {}, () => openSqlite(IN_MEMORY)],
    ["postgres", needsPostgres, (t) => scratchSchema(t).open()],
  ]
) {
  test(`a write that fails undoes its whole transaction [${engine}]`, options, async (t) => {
    const store = await open(t);
    t.defer(() => store.close());
    await assert.rejects(store.write((tx) => addQueue(tx).then(() => addQueue(tx))), /unique/i);
    assert.deepEqual(await store.read(queuesIn), []);
  });

  test(`a dry run returns what it saw, and keeps nothing [${engine}]`, options, async (t) => {
    const store = await open(t);
    t.defer(() => store.close());
    const seen = await store.write((tx) => addQueue(tx).then(() => queuesIn(tx)), { dryRun: true });
    assert.deepEqual([seen, await store.read(queuesIn)], [[{ agent: "a" }], []]);
  });
}

test("a transaction that PostgreSQL has rolled back never passes for committed", needsPostgres, async (t) => {
  const store = await scratchSchema(t).open();
  t.defer(() => store.close());
  await assert.rejects(store.write((tx) => addQueue(tx).then(() => addQueue(tx)).catch(() => {})), /ignored/);
  assert.deepEqual(await store.read(queuesIn), []);
});

test("no write to a task or the journal is left without an await, which the type checker cannot see", () => {
  const unawaited = /(?<!function |await |return |=> |\w)(journal|changeTask|endDelay)\(/;
  assert.match("if (ready) journal(tx)", unawaited);
  for (const path of readdirSync(join(ROOT, "lib"), { recursive: true })) {
    if (path.endsWith(".ts")) {
      assert.equal(unawaited.exec(readFileSync(join(ROOT, "lib", path), "utf8"))?.[0], undefined, path);
    }
  }
});
