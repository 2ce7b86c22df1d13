// What is running when a newer iab upgrades the bus.
import assert from "node:assert/strict";
import { openPostgres } from "../../lib/store/postgres.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { withLaterFormat } from "../support/migrations.ts";
import { needsPostgres, scratchDatabase } from "../support/postgres.ts";
import { agent, eventually, GATED, isAlive, rig, test } from "./rig.ts";

const REFUSAL = /ERROR: .*has format \d+.*Upgrade iab/;

async function upgrade({ session: { location } }) {
  const options = { migrations: withLaterFormat("CREATE TABLE later (id {ID})") };
  const opening = location.kind === "sqlite"
    ? openSqlite(location.path, options)
    : openPostgres(location.url, options);
  await (await opening).close();
}

async function assertEnds({ done }) {
  const { code, stdout } = await done;
  assert.match(stdout, REFUSAL);
  assert.equal(code, 1);
}

for (const engine of needsPostgres.skip ? ["sqlite"] : ["sqlite", "postgres"]) {
  test(`a newer format ends a keeper, its agent's processes and the supervisor [${engine}]`, async (t) => {
    const bus = await rig(
      t,
      [agent("kimi", GATED)],
      engine === "postgres" ? { IAB_DB: await scratchDatabase(t) } : {},
    );
    const supervisor = await bus.supervise();
    await bus.push("kimi", "t");
    await bus.marked("working");
    const { keeper_pid } = await bus.running("kimi");
    await upgrade(bus);
    await assertEnds(supervisor);
    await eventually("the keeper leaves", () => !isAlive(keeper_pid));
    bus.assertAllGone("kimi");
  });
}

test("a newer format ends a worker that waits, works or backs off", async (t) => {
  const bus = await rig(t, [{ name: "idle" }, { name: "busy" }, { name: "failing" }]);
  await bus.push("busy", "long");
  await bus.push("failing", "bad");
  const worker = (name, ...words) => bus.start("worker", "--agent", name, ...words);
  const workers = [
    worker("idle", "--", "cat"),
    worker("busy", "--", "sh", "-c", 'echo $$ >> "$RIG/busy.pids"; exec sleep 600'),
    worker("failing", "--max-failures", "1", "--", "false"),
  ];
  await bus.marked("busy.pids");
  await eventually("it backs off", () => /failed in a row/.test(workers[2].stderr()));
  await upgrade(bus);
  for (const worker of workers) await assertEnds(worker);
  bus.assertAllGone("busy");
});
