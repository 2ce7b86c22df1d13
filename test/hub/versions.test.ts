import assert from "node:assert/strict";
import { join } from "node:path";
import { isOutage } from "../../lib/bus/client.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { callerOn, openConnection, startTestHub } from "../support/hub.ts";
import { withLaterFormat } from "../support/migrations.ts";
import { test } from "../support/scratch.ts";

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
