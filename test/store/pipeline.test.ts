// Statements that travel together must behave as if each had been waited for.
import assert from "node:assert/strict";
import { connectToStore } from "../../lib/connect/local.ts";
import { openPostgres } from "../../lib/store/postgres.ts";
import { IN_MEMORY, openSqlite } from "../../lib/store/sqlite.ts";
import { distantUrl, needsPostgres, scratchDatabase, scratchSchema } from "../support/postgres.ts";
import { test } from "../support/scratch.ts";

const ADD = "INSERT INTO queues (agent) VALUES (?)";
const queuesIn = (tx) => tx.all("SELECT agent FROM queues ORDER BY agent");
const engines = [
  ["sqlite", {}, () => openSqlite(IN_MEMORY)],
  ["postgres", needsPostgres, (t) => scratchSchema(t).open()],
];

for (const [engine, options, open] of engines) {
  test(
    `a write that is sent and fails, or fails its check, undoes its transaction [${engine}]`,
    options,
    async (t) => {
      const store = await open(t);
      t.defer(() => store.close());
      const refuse = (changed) => assert.fail(`changed ${changed}`);
      const faults = [[(tx) => tx.send(ADD, ["a"]), /unique/i], [
        (tx) => tx.send(ADD, ["b"], refuse),
        /changed 1/,
      ]];
      for (const [fault, error] of faults) {
        for (const last of [() => {}, queuesIn, (tx) => queuesIn(tx).catch(() => {})]) {
          const work = async (tx) => {
            tx.send(ADD, ["a"]);
            fault(tx);
            await last(tx);
          };
          await assert.rejects(store.write(work), error);
          assert.deepEqual(await store.read(queuesIn), []);
        }
      }
    },
  );

  test(`what was read ahead is forgotten at any kind of write [${engine}]`, options, async (t) => {
    const store = await open(t);
    t.defer(() => store.close());
    const writes = [
      (tx) => tx.send(ADD, ["a"]),
      (tx) => tx.run(ADD, "b"),
      (tx) => tx.get(`${ADD} RETURNING agent`, "c"),
    ];
    for (const [earlier, write] of writes.entries()) {
      const work = async (tx) => (await write(tx), queuesIn(tx));
      assert.equal((await store.write(work, { readAhead: queuesIn })).length, earlier + 1);
    }
  });
}

test("a push, a claim and a publish ask PostgreSQL for at most 16 answers", needsPostgres, async (t) => {
  const link = await distantUrl(t, await scratchDatabase(t), 0);
  const connection = connectToStore(await openPostgres(link.url));
  t.defer(() => connection.close());
  let request = 0;
  const call = (name, input) =>
    connection.call({ program: "iab", role: "admin", roster: [], request: `r${request++}` }, name, input);
  await call("register", { name: "kimi" });
  const before = link.syncs;
  await call("push", { agent: "kimi", task_id: "t", payload: "work" });
  assert.equal((await call("claim", { agent: "kimi" })).payload, "work");
  assert.equal((await call("publish", { agent: "kimi", task_id: "t", content: "done" })).status, "done");
  // Some of them are on their way at the same time, so there are fewer round trips still.
  assert.ok(link.syncs - before >= 6 && link.syncs - before <= 16, `${link.syncs - before} answers`);
});
