import assert from "node:assert/strict";
import { connect } from "../../lib/connect/open.ts";
import { callerOn, openConnection, startTestHub } from "../support/hub.ts";
import { needsPostgres, scratchDatabase } from "../support/postgres.ts";
import { test } from "../support/scratch.ts";
import { lossyProxy } from "./rig.ts";

/** `call` loses no reply; `loseReply()` makes the next call lose its first. */
async function eachHasOneEffect(call, loseReply, proxy) {
  const lossy = (name, input) => (loseReply(), call(name, input));
  await call("register", { name: "kimi" });
  const agent = "kimi";
  assert.equal((await lossy("push", { agent, task_id: "t1", payload: "x" })).repeated, false);
  await call("push", { agent, task_id: "t2", payload: "x" });
  assert.equal((await lossy("claim", { agent })).task_id, "t1");
  assert.equal((await lossy("publish", { agent, task_id: "t1", content: "y", cost_usd: 1 })).repeated, false);
  const { seq } = await lossy("notify", { author: agent, agent, message: "hi" });
  assert.deepEqual((await lossy("poll", { agent })).items.map((message) => message.seq), [seq]);
  assert.deepEqual((await call("poll", { agent })).items, []);
  assert.equal(proxy.dropped, 5);
  assert.deepEqual(
    (await call("events")).items.map(({ event }) => event),
    ["register", "push", "push", "claim", "publish", "notify"],
  );
}

test("a call whose reply from the hub is lost has one effect", async (t) => {
  const hub = await startTestHub(t);
  const proxy = await lossyProxy(t, hub.port);
  const pairing = { ...await hub.pair("laptop"), url: `https://127.0.0.1:${proxy.port}` };
  // The connection is kept from call to call, so the next bytes from the hub are the reply.
  await eachHasOneEffect(callerOn(openConnection(t, pairing)), () => proxy.dropNext(), proxy);
});

test("a call whose commit PostgreSQL never confirms has one effect", needsPostgres, async (t) => {
  const url = new URL(await scratchDatabase(t));
  const proxy = await lossyProxy(t, Number(url.port || 5432));
  const connection = await connect(
    { kind: "postgres", url: Object.assign(url, { port: proxy.port }).href },
    {},
  );
  t.defer(() => connection.close());
  await eachHasOneEffect(
    callerOn(connection),
    () => proxy.dropNext((chunk) => chunk.includes("COMMIT")),
    proxy,
  );
});
