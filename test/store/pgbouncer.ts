// A PgBouncer of the test's own, in front of a scratch database whose owner is not named iab.
import assert from "node:assert/strict";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { uniqueId } from "../../lib/base/names.ts";
import { freePort, needsPostgres, query, scratchDatabase } from "../support/postgres.ts";
import { startProcess } from "../support/product.ts";
import { eventually } from "../support/scratch.ts";

const { IAB_TEST_PGBOUNCER: PROGRAM, CI } = process.env;

export const needsPgBouncer = {
  skip: needsPostgres.skip || (!PROGRAM && CI !== "true" && "no PgBouncer: source .ci/services/pgbouncer.sh"),
};

/** The default `search_path` begins with the role's name, so a role named iab would hide a wrong one. */
export async function databaseOfAnotherRole(t) {
  const role = `test_${uniqueId()}`;
  await query(`CREATE ROLE ${role} LOGIN PASSWORD 'hunter2'`);
  t.defer(() => query(`DROP ROLE ${role}`));
  const url = new URL(await scratchDatabase(t, `OWNER ${role}`));
  return Object.assign(url, { username: role, password: "hunter2" }).href;
}

/** Returns the database's URL through the pooler. */
export async function pooled(t, direct, settings) {
  assert.ok(PROGRAM, "IAB_TEST_PGBOUNCER is not set");
  const [folder, port, url] = [t.folder(), await freePort(), new URL(direct)];
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, "users"), `"${url.username}" "${url.password}"\n`);
  const lines = [
    ...["[databases]", `${url.pathname.slice(1)} = host=${url.hostname} port=${url.port}`, "[pgbouncer]"],
    ...["listen_addr = 127.0.0.1", `listen_port = ${port}`, "unix_socket_dir ="],
    ...["auth_type = scram-sha-256", `auth_file = ${join(folder, "users")}`, ...settings],
    // It refuses to run as root.
    ...process.getuid?.() === 0 ? ["user = nobody"] : [],
  ];
  writeFileSync(join(folder, "pgbouncer.ini"), `${lines.join("\n")}\n`);
  const pooler = startProcess(t, [PROGRAM, join(folder, "pgbouncer.ini")]);
  await eventually("PgBouncer is up", () => {
    assert.equal(pooler.child.exitCode, null, pooler.stderr());
    return pooler.stderr().includes("process up");
  });
  return Object.assign(url, { port }).href;
}
