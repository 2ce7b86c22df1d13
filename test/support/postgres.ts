// PostgreSQL for tests: buses on the server that IAB_TEST_POSTGRES names, and servers of a test's own.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { chmodSync, chownSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import postgres from "postgres";
import { uniqueId } from "../../lib/base/names.ts";
import { openPostgres } from "../../lib/store/postgres.ts";

const { IAB_TEST_POSTGRES: SERVER, IAB_TEST_POSTGRES_BIN: PROGRAMS } = process.env;
const NOBODY = 65534;

/** Test options that skip without PostgreSQL. */
export const needsPostgres = {
  skip: !SERVER && "no server: source .ci/services/postgres.sh",
};
export const needsPostgresPrograms = {
  skip: !PROGRAMS && "no initdb: source .ci/services/postgres.sh",
};

export async function query(statement, url = SERVER) {
  assert.ok(url, "IAB_TEST_POSTGRES is not set");
  const sql = postgres(url, { max: 1, fetch_types: false, onnotice() {} });
  try {
    return [...await sql.unsafe(statement)];
  } finally {
    await sql.end();
  }
}

/** A schema is far cheaper than a database. `open(options)` gives a store on it, which the caller closes. */
export function scratchSchema(t) {
  assert.ok(SERVER, "IAB_TEST_POSTGRES is not set");
  const schema = `test_${uniqueId()}`;
  t.defer(() => query(`DROP SCHEMA IF EXISTS ${schema} CASCADE`));
  return { schema, open: (options = {}) => openPostgres(SERVER, { schema, sync: "normal", ...options }) };
}

export async function scratchDatabase(t, settings = "") {
  const name = `test_${uniqueId()}`;
  await query(`CREATE DATABASE ${name} ${settings}`);
  t.defer(() => query(`DROP DATABASE ${name} WITH (FORCE)`));
  return Object.assign(new URL(SERVER), { pathname: `/${name}` }).href;
}

/** A server that the test may crash. `prepare(folder, own)` may add files to its data folder first. */
export async function ownServer(t, prepare = () => {}) {
  assert.ok(PROGRAMS, "IAB_TEST_POSTGRES_BIN is not set");
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  const [folder, port] = [t.folder(), await freePort()];
  const own = (path, mode = 0o600) => {
    chmodSync(path, mode);
    if (user.uid) chownSync(path, NOBODY, NOBODY);
  };
  own(folder, 0o700);
  const run = (program, ...args) =>
    promisify(execFile)(join(PROGRAMS, program), ["-D", folder, ...args], { cwd: folder, ...user });
  await run("initdb", "-U", "iab", "-A", "trust", "-E", "UTF8", "--locale=C", "-N");
  await prepare(folder, own);
  // The kernel keeps what a crashed process has written, so fsync would only cost time.
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off`;
  const server = {
    port,
    url: `postgres://iab@127.0.0.1:${port}/postgres`,
    start: () => run("pg_ctl", "-w", "-l", join(folder, "log"), "-o", settings, "start"),
    crash: () => run("pg_ctl", "-w", "-m", "immediate", "stop"),
  };
  t.defer(() => server.crash().catch(() => {}));
  await server.start();
  return server;
}

/** A way to the server on which a round trip takes `delayMs` longer. */
export async function distantUrl(t, url, delayMs) {
  const { hostname, port } = new URL(url);
  const sockets = [];
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: hostname, port, noDelay: true });
    const cut = () => [client, upstream].forEach((socket) => socket.destroy());
    for (const socket of [client, upstream]) sockets.push(socket.on("error", cut).on("close", cut));
    upstream.pipe(client);
    client.on("data", (chunk) => setTimeout(() => upstream.write(chunk), delayMs));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.defer(() => {
    server.close();
    sockets.forEach((socket) => socket.destroy());
  });
  const host = `127.0.0.1:${server.address().port}`;
  return { url: Object.assign(new URL(url), { host }).href };
}

/** From below the range that the system hands out, so that it stays free while its server restarts. */
export async function freePort() {
  for (;;) {
    const [probe, port] = [createServer(), 10_000 + Math.floor(Math.random() * 20_000)];
    const isFree = await new Promise((resolve) =>
      probe.on("error", () => resolve(false)).listen(
        port,
        "127.0.0.1",
        () => probe.close(() => resolve(true)),
      )
    );
    if (isFree) return port;
  }
}
