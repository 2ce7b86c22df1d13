import assert from "node:assert/strict";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeCertificate } from "../../lib/hub/certificate.ts";
import { withoutPassword } from "../../lib/store/postgres-url.ts";
import { MIGRATIONS } from "../../lib/store/schema.ts";
import {
  freePort,
  needsPostgres,
  needsPostgresPrograms,
  ownServer,
  query,
  scratchSchema,
} from "../support/postgres.ts";
import { scratchProject } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";
import { withLaterFormat } from "../support/migrations.ts";

async function openMany(t, count) {
  const { open } = scratchSchema(t);
  const stores = await Promise.all(Array.from({ length: count }, () => open()));
  for (const store of stores) t.defer(() => store.close());
  return stores;
}

test("simultaneous starters create one bus, and their writes take turns", needsPostgres, async (t) => {
  const stores = await openMany(t, 4);
  await stores[0].write((tx) => tx.run("INSERT INTO settings (name, value) VALUES ('n', '0')"));
  const count = async (tx) => Number((await tx.get("SELECT value FROM settings")).value);
  const addOne = async (tx) => tx.run("UPDATE settings SET value = ?", String(await count(tx) + 1));
  await Promise.all(stores.flatMap((store) => Array.from({ length: 10 }, () => store.write(addOne))));
  assert.equal(await stores[1].read(count), 40);
});

test("a read sees one snapshot, and a write that throws leaves nothing", needsPostgres, async (t) => {
  const [store] = await openMany(t, 1);
  const names = (tx) => tx.all("SELECT name FROM settings");
  const add = (tx, name) => tx.run("INSERT INTO settings (name, value) VALUES (?, 'why?')", name);
  await store.read(async (tx) => {
    await store.write((tx) => add(tx, "kept"));
    assert.deepEqual(await names(tx), []);
  });
  await assert.rejects(
    store.write((tx) => add(tx, "lost").then(() => Promise.reject(new Error("no")))),
    /no/,
  );
  assert.deepEqual(await store.read(names), [{ name: "kept" }]);
});

test("another application's schema and a newer format are refused untouched", needsPostgres, async (t) => {
  const foreign = scratchSchema(t);
  await query(`CREATE SCHEMA ${foreign.schema} CREATE TABLE orders (id int)`);
  await assert.rejects(foreign.open(), /not an iab bus/);
  assert.equal((await query(`SELECT 1 FROM pg_tables WHERE schemaname = '${foreign.schema}'`)).length, 1);

  const { open } = scratchSchema(t);
  const older = await open();
  t.defer(() => older.close());
  await (await open({ migrations: withLaterFormat("CREATE TABLE later (id {ID})") })).close();
  const refusal = new RegExp(`has format ${MIGRATIONS.length + 1}.*Upgrade iab`);
  await assert.rejects(open(), refusal);
  await assert.rejects(older.write((tx) => tx.run("DELETE FROM tasks")), refusal);
});

test("the doorbell rings without a poll, also after its connection was cut", needsPostgres, async (t) => {
  const { open, schema } = scratchSchema(t);
  const [listener, writer] = [await open(), await open()];
  for (const store of [listener, writer]) t.defer(() => store.close());
  let rings = 0;
  t.defer(await listener.onChange(() => rings++, 3_600_000));
  const ringsAfter = async (step) => {
    const before = rings;
    await step();
    await eventually("it rings", () => rings > before);
  };
  const commit = () => writer.write((tx) => Promise.resolve(tx.ring()));
  await ringsAfter(commit);
  await ringsAfter(() =>
    query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = 'listen "${schema}"'`)
  );
  await ringsAfter(commit);
});

test("a password is left out of a URL however it is written", () => {
  for (
    const url of [
      "u:secret@h/d",
      "u:se@cr/e?t@h/d",
      "u@h/d?password=secret",
      "u@h/d?sslmode=require&password=se@cret",
    ]
  ) {
    assert.equal(withoutPassword(`postgres://${url}`), "postgres://u@h/d");
  }
  assert.doesNotMatch(withoutPassword("postgres://h:5432/d?password=se@cret"), /cret/);
});

test("a server that is not there is an error that shows no password", async (t) => {
  const project = scratchProject(t, { env: { IAB_RETRY: "0", IAB_DEBUG: "1" } });
  const port = await freePort();
  for (const [password, cause] of [["hunter2", /did not answer/], ["hunter/2", /%2F/]]) {
    const { code, stdout, stderr } = await project.run(
      "state",
      "--db",
      `postgres://me:${password}@127.0.0.1:${port}/bus`,
    );
    assert.equal(code, 1);
    assert.match(stdout, cause);
    assert.doesNotMatch(stdout + stderr, /hunter/);
  }
});

test(
  "verify-full checks the certificate and its name, and passwords never show",
  needsPostgresPrograms,
  async (t) => {
    const [own, other] = [await makeCertificate("localhost"), await makeCertificate("localhost")];
    const server = await ownServer(t, (folder, giveToServer) => {
      for (const [name, text] of [["server.crt", own.certificate], ["server.key", own.key]]) {
        writeFileSync(join(folder, name), text);
        giveToServer(join(folder, name));
      }
      appendFileSync(join(folder, "postgresql.conf"), "ssl = on\n");
      writeFileSync(
        join(folder, "pg_hba.conf"),
        "host all iab all trust\nhostssl all me all scram-sha-256\n",
      );
    });
    await query("CREATE USER me PASSWORD 'hunter2'; CREATE SCHEMA iab AUTHORIZATION me", server.url);
    const project = scratchProject(t);
    const whoami = async (login, { certificate }) => {
      const root = join(project.root, "root.pem");
      writeFileSync(root, certificate);
      const url = `postgres://me:${login}:${server.port}/postgres?sslmode=verify-full&sslrootcert=${root}`;
      const { stdout, stderr } = await project.run("whoami", "--db", url);
      assert.doesNotMatch(stdout + stderr, /hunter/);
      return stdout;
    };
    assert.equal(
      JSON.parse(await whoami("hunter2@localhost", own)).bus,
      `postgres://me@localhost:${server.port}/postgres`,
    );
    assert.match(await whoami("hunter2@localhost", other), /^ERROR: .*sslrootcert/);
    assert.match(await whoami("hunter2@127.0.0.1", own), /^ERROR: .*sslrootcert/);
    assert.match(await whoami("hunter3@localhost", own), /^ERROR: .*user and password/);

    const plain = `postgres://me:hunter2@localhost:${server.port}/postgres`;
    // The server admits this user only over TLS.
    for (const runtime of [process.execPath, process.env.IAB_TEST_DENO].filter(Boolean)) {
      for (const url of [plain, plain.replace("localhost", "127.0.0.1")]) {
        await project.ok("whoami", "--db", url, { runtime });
      }
    }
    const unencrypted = await project.run("whoami", "--db", `${plain}?sslmode=disable`);
    assert.match(unencrypted.stdout, /^ERROR: .*accepts only TLS/);
    await project.ok("whoami", "--db", `${plain}?sslmode=require`);
    const env = { IAB_DB: plain, PGSSLMODE: "verify-full", PGSSLROOTCERT: join(project.root, "root.pem") };
    await project.ok("whoami", { env });
    writeFileSync(env.PGSSLROOTCERT, other.certificate);
    assert.match((await project.run("whoami", { env })).stdout, /^ERROR: .*PGSSLROOTCERT/);
  },
);
