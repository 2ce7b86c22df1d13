import assert from "node:assert/strict";
import { readPairing } from "../../lib/project/pairing.ts";
import { callerOn, openConnection, startTestHub } from "../support/hub.ts";
import { needsPostgres, needsPostgresPrograms, ownServer, scratchSchema } from "../support/postgres.ts";
import { eventually, test } from "../support/scratch.ts";
import { hubMachine, untilListening } from "./rig.ts";

const posixOnly = { skip: process.platform === "win32" && "its workers run cat" };
const AGENTS = [{ name: "waiter" }, { name: "worker" }, { name: "inbox" }, {
  name: "launched",
  launch: { mode: "worker", grace_seconds: 0, command: ["cat"] },
}];

/** `env` is for a wait, a worker and a supervisor, all of which start before `outage` and must outlast it. */
async function ridesOut(t, desk, outage, env = {}) {
  const call = callerOn(openConnection(t, readPairing(desk.env.IAB_HOME), 120_000));
  for (const { name } of AGENTS) await call("register", { name });
  // They must not depend on the time for which a single call is repeated.
  const options = { env: { IAB_RETRY: "0", ...env } };
  const watch = desk.start("watch", "waiter", "--timeout", "1h", options);
  desk.start("worker", "--agent", "worker", "--", "cat", options);
  desk.start("supervise", "--interval", "1h", options);
  for (const agent of ["waiter", "worker"]) await untilListening(call, agent);
  await call("push", { agent: "launched", task_id: "before", payload: "x" });
  const runsEnded = () => eventually("no run is open", async () => (await call("openRuns")).length === 0);
  await call("waitResult", { task_id: "before" });
  await runsEnded();

  const acknowledged = [];
  let loading = true;
  const load = Promise.all(["a", "b", "c"].map(async (writer) => {
    for (let count = 0; loading; count++) {
      await call("notify", { author: "inbox", agent: "inbox", message: writer + count });
      acknowledged.push(writer + count);
    }
  }));
  for (const _round of [1, 2]) {
    const enough = acknowledged.length + 30;
    await eventually("writes flow", () => acknowledged.length >= enough);
    await outage();
  }
  loading = false;
  await load;
  const stored = (await call("poll", { agent: "inbox", limit: 1e6 })).items.map(({ message }) => message);
  assert.deepEqual(stored.sort(), acknowledged.sort());

  for (const agent of ["waiter", "worker", "launched"]) {
    await call("push", { agent, task_id: agent, payload: "x" });
  }
  assert.deepEqual(JSON.parse((await watch.done).stdout).tasks, ["waiter"]);
  for (const task_id of ["worker", "launched"]) {
    assert.equal((await call("waitResult", { task_id, timeout_seconds: 90 })).status, "done");
  }
  await runsEnded();
}

test("killing the hub under load loses and repeats nothing, and its clients resume", posixOnly, async (t) => {
  const desk = await hubMachine(t, { agents: AGENTS });
  let hub = await desk.serve();
  await ridesOut(t, desk, async () => {
    hub.child.kill("SIGKILL");
    await hub.done;
    hub = await desk.serve();
  });
});

for (const route of ["through a hub", "directly"]) {
  test(`clients resume ${route} after PostgreSQL crashes under load`, needsPostgresPrograms, async (t) => {
    const server = await ownServer(t);
    const desk = await hubMachine(t, { agents: AGENTS, db: server.url });
    await desk.serve();
    const outage = () => server.crash().then(server.start);
    await ridesOut(t, desk, outage, route === "directly" ? { IAB_DB: server.url } : {});
  });
}

test(
  "two hubs on one PostgreSQL wake each other's waiters and share revocations",
  needsPostgres,
  async (t) => {
    const { open } = scratchSchema(t);
    const [first, second] = [
      await startTestHub(t, { store: await open() }),
      await startTestHub(t, { store: await open() }),
    ];
    const desk = callerOn(openConnection(t, await first.pair("desk", "admin")));
    const laptop = callerOn(openConnection(t, { ...await first.pair("laptop"), url: second.url }));
    await laptop("register", { name: "kimi" });
    const woken = laptop("waitSignal", { agent: "kimi", timeout_seconds: 3600 });
    await untilListening(desk, "kimi");
    await desk("push", { agent: "kimi", task_id: "t1", payload: "x" });
    assert.deepEqual((await woken).tasks, ["t1"]);
    const ended = assert.rejects(laptop("waitResult", { task_id: "t1" }), /revoked/);
    await desk("revoke", { name: "laptop" });
    await ended;
  },
);
