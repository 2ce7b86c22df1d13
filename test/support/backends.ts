// The engines that the one behaviour suite runs on.
import { join } from "node:path";
import { connectToStore } from "../../lib/connect/local.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { openConnection, startTestHub } from "./hub.ts";
import { needsPostgres, scratchSchema } from "./postgres.ts";
import { test } from "./scratch.ts";

function dispatcherOn(t, store) {
  const connection = connectToStore(store);
  t.defer(() => connection.close());
  return connection;
}

/** `open(t, clock)` gives an empty bus as a `Connection`, on that clock, which is closed with the test. */
const everyBackend = [{
  name: "sqlite",
  open: async (t, clock) =>
    dispatcherOn(t, await openSqlite(join(t.folder(), "bus.db"), { clock, sync: "normal" })),
}, {
  name: "postgres",
  options: needsPostgres,
  open: async (t, clock) => dispatcherOn(t, await scratchSchema(t).open({ clock })),
}, {
  name: "hub",
  async open(t, clock) {
    const hub = await startTestHub(t, { clock });
    // The suite's launcher calls its host `desk`.
    return openConnection(t, await hub.pair("desk", "admin"));
  },
}];

const only = process.env.IAB_TEST_BACKEND;
const chosen = everyBackend.filter(({ name }) => !only || name === only);
if (chosen.length === 0) throw new Error(`IAB_TEST_BACKEND names no backend: ${only}`);

/** Those that can run here. */
export const backends = chosen.filter((backend) => !backend.options?.skip);

/** A bus whose clock stands still until `advance`. `as(claims)` calls with other claims, such as a roster. */
export async function openTestBus(t, backend) {
  let now = Date.UTC(2030, 0, 15, 12);
  const connection = await backend.open(t, () => now);
  const as = (claims = {}) => (name, input = {}, signal = undefined) =>
    connection.call({ program: "iab", role: "admin", roster: [], ...claims }, name, input, signal);
  return { call: as(), as, now: () => now, advance: (seconds) => void (now += Math.round(seconds * 1000)) };
}

/** Declares a test once for every backend. */
export function behaviour(name, body) {
  for (const backend of chosen) {
    test(
      `${name} [${backend.name}]`,
      backend.options,
      async (t) => await body(await openTestBus(t, backend), t),
    );
  }
}
