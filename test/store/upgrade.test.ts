import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { withLaterFormat } from "../support/migrations.ts";
import { needsPostgres, scratchSchema } from "../support/postgres.ts";
import { test } from "../support/scratch.ts";

const migrations = withLaterFormat("ALTER TABLE spending ADD COLUMN colour TEXT NOT NULL DEFAULT 'red'");

function onBothEngines(name, body) {
  const closedWith = (t, open) => async (options) => {
    const store = await open(options);
    t.defer(() => store.close());
    return store;
  };
  test(`${name} [sqlite]`, (t) => {
    const path = join(t.folder(), "bus.db");
    return body(closedWith(t, (options) => openSqlite(path, options)));
  });
  test(`${name} [postgres]`, needsPostgres, (t) => body(closedWith(t, scratchSchema(t).open)));
}

onBothEngines(
  "a guard is asked under the write lock, and its refusal leaves the bus as it is",
  async (open) => {
    const bus = await open();
    const beforeUpgrade = (tx) => Promise.reject(new Error(`refused, writable: ${tx.writable}`));
    await assert.rejects(open({ migrations, beforeUpgrade }), /refused, writable: true/);
    await bus.write((tx) => tx.run("DELETE FROM spending"));
    await open({ migrations });
    await assert.rejects(bus.read(async () => {}), { code: "newer_format" });
  },
);

test("a migration that fails leaves no backup behind", async (t) => {
  const folder = t.folder();
  const path = join(folder, "bus.db");
  await (await openSqlite(path)).close();
  await assert.rejects(openSqlite(path, { migrations: withLaterFormat("NOT SQL") }), /syntax/);
  assert.deepEqual(readdirSync(folder), ["bus.db"]);
});
