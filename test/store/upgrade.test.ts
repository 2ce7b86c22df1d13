import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { withLaterFormat } from "../support/migrations.ts";
import { needsPostgres, scratchSchema } from "../support/postgres.ts";
import { test } from "../support/scratch.ts";

const migrations = withLaterFormat("ALTER TABLE spending ADD COLUMN colour TEXT NOT NULL DEFAULT 'red'");
const ROWS = 450;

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
  "a preview has every row, needs no write lock, and keeps its writes to itself",
  async (open) => {
    const bus = await open();
    await bus.write(async (tx) => {
      for (let n = 0; n < ROWS; n++) {
        await tx.run("INSERT INTO spending VALUES (?, ?, 1, ?, 0)", `a${n % 7}`, n, n);
      }
    });
    const everything = (store) => store.read((tx) => tx.all("SELECT * FROM spending ORDER BY day"));
    const rows = await everything(bus);
    const preview = await open({ migrations, olderBus: "preview" });
    assert.deepEqual(
      await bus.write(() => everything(preview)),
      rows.map((row) => ({ ...row, colour: "red" })),
    );
    await preview.write((tx) => tx.run("DELETE FROM spending"));
    assert.equal((await everything(bus)).length, ROWS);
  },
);

onBothEngines(
  "a guard is asked under the write lock, and its refusal leaves the bus as it is",
  async (open) => {
    const bus = await open();
    const allow = (tx) => Promise.reject(new Error(`refused, writable: ${tx.writable}`));
    await assert.rejects(open({ migrations, olderBus: { allow } }), /refused, writable: true/);
    await bus.write((tx) => tx.run("DELETE FROM spending"));
    await open({ migrations });
    await assert.rejects(bus.read(async () => {}), { code: "newer_format" });
  },
);

onBothEngines("a preview survives an upgrade that comes while it makes its copy", async (open) => {
  await open();
  const later = withLaterFormat("ALTER TABLE spending RENAME TO costs");
  // The copy's tables are made after the bus's format has been read, and before its rows are.
  const upgradeFirst = async (tx, dialect) => {
    await open({ migrations: later });
    await later[0](tx, dialect);
  };
  const preview = await open({ migrations: later.with(0, upgradeFirst), olderBus: "preview" });
  assert.deepEqual(await preview.read((tx) => tx.all("SELECT * FROM costs")), []);
});

test("a migration that fails leaves no backup behind", async (t) => {
  const folder = t.folder();
  const path = join(folder, "bus.db");
  await (await openSqlite(path)).close();
  await assert.rejects(openSqlite(path, { migrations: withLaterFormat("NOT SQL") }), /syntax/);
  assert.deepEqual(readdirSync(folder), ["bus.db"]);
});
