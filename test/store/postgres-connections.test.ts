import assert from "node:assert/strict";
import { driverUrl } from "../../lib/store/postgres-url.ts";
import { openPostgres } from "../../lib/store/postgres.ts";
import { needsPostgres, query } from "../support/postgres.ts";
import { scratchProject } from "../support/product.ts";
import { needsRelease, releaseIn } from "../support/release.ts";
import { eventually, test } from "../support/scratch.ts";
import { databaseOfAnotherRole, needsPgBouncer, pooled } from "./pgbouncer.ts";

// Each transaction then goes to the session that has been idle for longest.
const BY_TRANSACTION = ["pool_mode = transaction", "server_round_robin = 1"];

async function schemasWithTables(url) {
  const rows = await query("SELECT DISTINCT schemaname FROM pg_tables WHERE tableowner = current_user", url);
  return rows.map((row) => row.schemaname);
}

for (
  const [mode, settings, parameters] of [
    ["session", ["pool_mode = session"], ""],
    ["transaction", BY_TRANSACTION, "?prepare=false"],
  ]
) {
  test(`a task goes round, and a wait ends, through PgBouncer in ${mode} mode`, needsPgBouncer, async (t) => {
    const direct = await databaseOfAnotherRole(t);
    const IAB_DB = await pooled(t, direct, settings) + parameters;
    const project = scratchProject(t, { agents: [{ name: "ann" }], env: { IAB_DB } });
    const watch = project.start("watch", "ann");
    await eventually(
      "ann listens",
      async () => (await project.json("presence")).some((row) => row.listening),
    );
    await project.ok("push", "ann", "t1", "ping");
    assert.equal(JSON.parse((await watch.done).stdout).task_count, 1);
    await project.ok("claim", "ann");
    await project.ok("publish", "ann", "t1", "pong");
    assert.equal(await project.ok("result", "t1", "--raw"), "pong");
    assert.deepEqual(await schemasWithTables(direct), ["iab"]);
  });
}

test("the doorbell rings through PgBouncer in session mode", needsPgBouncer, async (t) => {
  const store = await openPostgres(await pooled(t, await databaseOfAnotherRole(t), ["pool_mode = session"]));
  t.defer(() => store.close());
  let rings = 0;
  t.defer(await store.onChange(() => rings++, 3_600_000));
  const before = rings;
  await store.write((tx) => Promise.resolve(tx.ring()));
  await eventually("it rings", () => rings > before);
});

test("a shared session has iab's settings only during iab's transactions", needsPgBouncer, async (t) => {
  const url = await pooled(t, await databaseOfAnotherRole(t), [...BY_TRANSACTION, "default_pool_size = 1"]);
  const store = await openPostgres(`${url}?prepare=false`);
  t.defer(() => store.close());
  const show = "SELECT current_setting('search_path') AS path, current_setting('lock_timeout') AS timeout";
  for (const kind of ["read", "write"]) {
    assert.deepEqual(await store[kind]((tx) => tx.all(show)), [{ path: "iab", timeout: "15s" }]);
    assert.deepEqual(await query(show, url), [{ path: '"$user", public', timeout: "0" }]);
  }
});

test("what a pooler refuses is not taken for an outage", needsPgBouncer, async (t) => {
  const direct = await databaseOfAnotherRole(t);
  const refuses = (url, message) => assert.rejects(openPostgres(url), { code: "storage", message });
  const url = await pooled(t, direct, ["pool_mode = statement"]);
  await refuses(url, /session or transaction mode/);
  await refuses(url.replace("hunter2", "hunter3"), /user and password/);
  await refuses(`${url}x`, /database that the pooler lists/);
  await refuses(`${url}?work_mem=8MB`, /work_mem.*Remove that parameter/);

  // This drops prepared statements between transactions, as a change of session does.
  const forgetful = await pooled(t, direct, [...BY_TRANSACTION, "server_reset_query_always = 1"]);
  const project = scratchProject(t, { env: { IAB_DB: forgetful } });
  assert.match((await project.run("register", "ann")).stdout, /^ERROR: .*add prepare=false/);
  await project.ok("register", "ann", "--db", `${forgetful}?prepare=false`);
});

test("a URL for psql works, and cannot move the tables", needsPostgres, async (t) => {
  const direct = await databaseOfAnotherRole(t);
  const parameters = "keepalives=1&keepalives_idle=30&gssencmode=disable&sslmode=prefer&connect_timeout=20" +
    "&client_encoding=LATIN1&search_path=public&options=-c%20search_path%3Dpublic";
  // A variable that was set for another server does not force TLS on this one.
  const env = { IAB_DB: `${direct}?${parameters}`, PGSSLROOTCERT: "/no/such.pem" };
  const project = scratchProject(t, { agents: [{ name: "ann" }], env });
  await project.ok("push", "ann", "t1", "é😀");
  assert.deepEqual(await query("SELECT payload FROM iab.payloads", direct), [{ payload: "é😀" }]);
  assert.deepEqual(await schemasWithTables(direct), ["iab"]);
  for (
    const [parameter, message] of [
      ["gssencmode=require", /cannot honour/],
      ["sslcrl=revoked.pem", /cannot honour/],
      ["sslmdoe=require", /sslmdoe.*Remove that parameter/],
      ["sslrootcert=/no/such.pem", /cannot be opened: .*such\.pem/],
    ]
  ) await assert.rejects(openPostgres(`${direct}?${parameter}`), { code: "storage", message });
});

test("a client's certificate does not switch verify-ca off", () => {
  const url = driverUrl("postgres://h/d?sslmode=verify-ca", "bus", { PGSSLCERT: "me.pem" });
  assert.match(url, /sslcert=me.pem&sslrootcert=system$/);
});

for (const [way, tasks] of [["keep", ["old"]], ["start", []]]) {
  test(`a bus that the release made in public has a way out: ${way}`, {
    skip: needsPostgres.skip || needsRelease.skip,
  }, async (t) => {
    const direct = await databaseOfAnotherRole(t);
    const env = { IAB_DB: `${direct}?search_path=public` };
    const project = scratchProject(t, { agents: [{ name: "ann" }], env });
    await releaseIn(project).ok("push", "ann", "old", "text");
    const { code, stdout } = await project.run("register", "ann");
    assert.deepEqual([code, await schemasWithTables(direct)], [1, ["public"]]);
    await query(RegExp(`To ${way}.*?: (.*?;)( To |\\n)`).exec(stdout)[1], direct);
    await project.ok("register", "ann");
    assert.deepEqual((await project.json("tasks")).map((task) => task.task_id), tasks);
    if (way === "keep") assert.deepEqual(await schemasWithTables(direct), ["iab"]);
  });
}
