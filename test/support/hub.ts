// A real hub inside the test's process, on loopback.
import assert from "node:assert/strict";
import { join } from "node:path";
import { addMachine } from "../../lib/bus/machines/machines.ts";
import { connectToHub } from "../../lib/connect/hub-client.ts";
import { hashOf, newSecret } from "../../lib/connect/wire.ts";
import { makeCertificate } from "../../lib/hub/certificate.ts";
import { startHub } from "../../lib/hub/server.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";

let identity;

export async function startTestHub(t, { clock, store, ...options } = {}) {
  const { certificate, key } = await (identity ??= makeCertificate("127.0.0.1"));
  store ??= await openSqlite(join(t.folder(), "bus.db"), { clock, sync: "normal" });
  const faults = [];
  const onFault = (error) => faults.push(error);
  const hub = await startHub({ store, certificate, key, host: "127.0.0.1", port: 0, onFault, ...options });
  t.defer(async () => {
    await hub.close();
    assert.deepEqual(faults, []);
  });
  const { port } = hub.address;
  const url = `https://127.0.0.1:${port}`;
  return {
    store,
    port,
    url,
    certificate,
    /** Pairs without a journal entry, so that the journal reads as on a local bus. */
    async pair(machine, role = "member") {
      const credential = newSecret();
      await store.write((tx) =>
        addMachine(
          {
            ...tx,
            run: (sql, ...rest) => sql.includes("INTO events") || tx.run(sql, ...rest),
          },
          machine,
          role,
          hashOf(credential),
        )
      );
      return { url, certificate, machine, credential };
    },
  };
}

export function openConnection(t, pairing, patienceMs = undefined) {
  const connection = connectToHub(pairing, patienceMs);
  t.defer(() => connection.close());
  return connection;
}

/** `call(name, input, claims, signal)` through a connection. */
export function callerOn(connection) {
  return (name, input = {}, claims = {}, signal = undefined) =>
    connection.call({ program: "iab", role: "admin", roster: [], ...claims }, name, input, signal);
}
