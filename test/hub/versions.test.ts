import assert from "node:assert/strict";
import { join } from "node:path";
import { isOutage } from "../../lib/bus/client.ts";
import { askHub } from "../../lib/connect/hub-request.ts";
import { bearer, CHECKED } from "../../lib/connect/wire.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { callerOn, openConnection, startTestHub } from "../support/hub.ts";
import { withLaterFormat } from "../support/migrations.ts";
import { test } from "../support/scratch.ts";
import { refused } from "./rig.ts";

test("a hub refuses what a newer member needs and it lacks, and serves what it has", async (t) => {
  const hub = await startTestHub(t);
  const pairing = await hub.pair("laptop");
  const call = callerOn(openConnection(t, pairing));
  await call("register", { name: "kimi" });
  const ask = (name, input, needs) =>
    askHub({
      ...hub,
      path: `/call/${CHECKED}${name}`,
      headers: { authorization: bearer(pairing.machine, pairing.credential) },
      body: JSON.stringify({ caller: { program: "iab", roster: [] }, input, needs }),
    });
  const task = { agent: "kimi", task_id: "t", payload: "x", priority: 5 };

  await refused(ask("later", {}, []), /too old for later\./, "unsupported");
  await refused(
    ask("push", { ...task, colour: "red" }, ["priority", "colour"]),
    /push with colour\./,
    "unsupported",
  );
  await refused(
    ask("push", task, ["caller.roster.launch.mood"]),
    /caller\.roster\.launch\.mood/,
    "unsupported",
  );
  await refused(ask("push", task, ["constructor"]), /too old/, "unsupported");
  assert.deepEqual((await call("tasks")).items, []);

  await ask("push", task, ["priority", "caller.roster.launch.host"]);
  assert.equal((await call("show", { task_id: "t" })).priority, 5);
  assert.equal((await ask("waitSignal", { agent: "kimi" }, ["on"])).signalled, true);
});

test("a hub whose database a newer iab has upgraded is an outage to its members", async (t) => {
  const path = join(t.folder(), "bus.db");
  const faults = [];
  const hub = await startTestHub(t, {
    store: await openSqlite(path),
    onFault: (error) => faults.push(error.code),
  });
  const call = callerOn(openConnection(t, await hub.pair("laptop")));
  await (await openSqlite(path, { migrations: withLaterFormat("CREATE TABLE later (id {ID})") })).close();
  await assert.rejects(call("state"), (error) => {
    assert.match(error.message, /Upgrade iab on the hub/);
    return isOutage(error) && !error.message.includes(path);
  });
  assert.deepEqual(faults, ["newer_format"]);
});
