// Runs whose keeper cannot be asked. A restart and a second machine are staged as the rows that they would leave.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { DatabaseSync } from "node:sqlite";
import { uniqueId } from "../../../lib/base/names.ts";
import { processTable } from "../../../lib/runner/process/process-table.ts";
import { startProcess } from "../../support/product.ts";
import { agent, GATED, isAlive, QUICK, rig, test } from "../rig.ts";

/** An open run that holds t1, whose recorded pids now belong to a bystander. */
async function leftBehind(t, host, editBirth) {
  const bus = await rig(t, [agent("kimi", QUICK)]);
  const { pid } = startProcess(t, ["sleep", "600"]).child;
  const birth = editBirth(processTable.one(pid).birth);
  await bus.push("kimi", "t1");
  // Whoever can write the bus can name any file as a run's log.
  const log = bus.path("precious.txt");
  writeFileSync(log, "kept");
  // Recovery ends every process on the machine that carries the id, so no other test may share it.
  const id = uniqueId();
  await bus.call("beginRun", { id, agent: "kimi", host, keeper_pid: pid, keeper_birth: birth, log });
  await bus.call("renewRun", { id, remaining_ms: 3600_000, agent_pid: pid, agent_birth: birth });
  await bus.ok("claim", "kimi", { env: { IAB_RUN: id } });
  return {
    ...bus,
    setRun(assignment) {
      const database = new DatabaseSync(bus.session.location.path);
      database.exec(`PRAGMA busy_timeout = 60000; UPDATE runs SET ${assignment}`);
      database.close();
    },
    async assertRecovered(detail) {
      assert.match(await bus.ok("wake", "kimi"), /^OK: /);
      assert.match((await bus.ended("kimi")).detail, detail);
      await bus.assertDoneOnce("t1");
      assert.ok(isAlive(pid));
      assert.equal(bus.read("precious.txt"), "kept");
    },
  };
}

test("a process that reuses a dead keeper's pid is neither taken for it nor ended", async (t) => {
  const bus = await leftBehind(t, hostname(), (birth) => `${birth}0`);
  await bus.assertRecovered(/its keeper died/);
});

test("a run from before a restart is closed once its lock has lapsed", async (t) => {
  const bus = await leftBehind(t, hostname(), (birth) => `earlier${birth}`);
  bus.setRun("lock_until = timeout_at");
  assert.equal(await bus.ok("wake", "kimi"), "BUSY");
  bus.setRun("lock_until = 0");
  await bus.assertRecovered(/its machine restarted/);
  // Of its three attempts only the second run's is used.
  assert.equal((await bus.call("show", { task_id: "t1" })).attempts_left, 2);
});

test("another host's run is closed only when its timeout has passed too", async (t) => {
  const bus = await leftBehind(t, "some-laptop", (birth) => `${birth}0`);
  bus.setRun("lock_until = 0");
  assert.equal(await bus.ok("wake", "kimi"), "BUSY");
  bus.setRun("timeout_at = 0");
  await bus.assertRecovered(/stayed silent past the timeout/);
});

test("a keeper that finds its run closed by someone else ends the agent", async (t) => {
  const bus = await rig(t, [agent("kimi", GATED)]);
  await bus.push("kimi", "t1");
  const wake = bus.start("wake", "kimi");
  await bus.marked("working");
  await bus.call("endRun", { id: (await bus.running("kimi")).id, outcome: "lost", detail: "given up" });
  assert.match((await wake.done).stdout, /^ERROR: .*given up/);
  bus.assertAllGone("kimi");
});
