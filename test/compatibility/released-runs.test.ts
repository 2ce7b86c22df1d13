import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { isAlive } from "../runner/rig.ts";
import { connectClient } from "../support/mcp.ts";
import { eventually } from "../support/scratch.ts";
import { NEWEST, onBothEngines, says, test, upgradeRig } from "./rig.ts";

function edit(path, statement) {
  const database = new DatabaseSync(path);
  database.exec(`PRAGMA busy_timeout = 60000; ${statement}`);
  database.close();
}

onBothEngines(
  "a run of the release finishes while the new build is called, and then the bus is upgraded",
  async (rig) => {
    const { wake, run } = await rig.beginOldRun();
    const waitsForRun = new RegExp(`waits for kimi's run ${run.id}`);

    assert.equal(await rig.ok("wake", "kimi", "--dry-run"), "BUSY");
    assert.equal((await rig.json("status")).totals.claimed, 1);
    const push = await rig.run("push", "quick", "next", { input: "from a pipe" });
    assert.match(push.stdout, /^OK/);
    assert.match(push.stderr, waitsForRun);
    assert.match((await rig.run("install", "claude")).stderr, waitsForRun);
    assert.match(readFileSync(join(rig.home, ".claude.json"), "utf8"), /bin\/iab/);
    const refused = await rig.run("wake", "quick");
    assert.equal(refused.code, 1);
    assert.match(refused.stdout, waitsForRun);
    const supervisor = rig.start("supervise");
    const worker = rig.start("worker", "--agent", "claude", "--", "cat");
    await Promise.all([says(supervisor, waitsForRun), says(worker, waitsForRun)]);
    await rig.ok("push", "claude", "piped", "x");
    assert.equal(await rig.format(), 1);
    rig.assertCopyIsOld();

    rig.finishRun();
    assert.match((await wake.done).stdout, /^OK: kimi's run .*settled 1 task/);
    await Promise.all([says(supervisor, /OK: quick's run/), says(worker, /OK: .*piped/)]);
    assert.equal(await rig.format(), NEWEST);
    rig.assertCopyIsNew();
    assert.equal((await rig.json("result", "held")).content, `made by ${run.id}`);
    assert.equal((await rig.json("show", "next")).payload, "from a pipe");
  },
);

onBothEngines(
  "calls to the new build from inside that run are served, with their input and exit codes",
  async (rig, t) => {
    const { wake, run } = await rig.beginOldRun();
    const env = { IAB_RUN: run.id, IAB_AGENT_NAME: "kimi" };
    const stale = await rig.run("publish", "kimi", "held", "x", "--attempt", "7", { env });
    assert.deepEqual(stale, await rig.old.run("publish", "kimi", "held", "x", "--attempt", "7", { env }));
    assert.equal(stale.code, 1);
    assert.equal((await rig.run("extend", "held", "--lease", "0", { env })).code, 2);

    const mcp = await connectClient(t, rig, { env });
    assert.match(
      await mcp.ok("push_task", { target_agent: "claude", task_id: "asked", payload: "by MCP" }),
      /^OK/,
    );
    const text = "\ufeffé\r\n😀\n";
    const input = Buffer.from(`\ufeff${text}`, "utf16le");
    await rig.ok("publish", "kimi", "held", "--attempt", "1", { env, input });
    assert.equal(await rig.format(), 1);
    rig.finishRun();
    await wake.done;
    assert.equal((await rig.json("result", "held")).content, text);
    assert.equal((await rig.json("show", "asked")).payload, "by MCP");
    assert.equal((await rig.json("runs"))[0].settled, 1);
  },
);

test("the new build stops a run of the release", async (t) => {
  const rig = await upgradeRig(t);
  const { run } = await rig.beginOldRun();
  assert.match(await rig.ok("stop", "kimi"), new RegExp(`run ${run.id} has ended`));
  await eventually("the keeper leaves", () => !isAlive(run.keeper_pid));
  await rig.ok("resume", "kimi");
  assert.equal(await rig.format(), NEWEST);
});

test("a suspended keeper holds the upgrade back though its lock has lapsed, and a dead one does not", async (t) => {
  const rig = await upgradeRig(t);
  const { wake, run } = await rig.beginOldRun();
  wake.child.kill("SIGKILL");
  // Under the write lock, so that the keeper is not suspended while it holds that.
  const database = new DatabaseSync(rig.bus);
  database.exec("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE");
  process.kill(run.keeper_pid, "SIGSTOP");
  database.exec("UPDATE runs SET lock_until = 1, timeout_at = 1; COMMIT");
  database.close();
  // From another data folder, where only the bus can tell of the run.
  const elsewhere = { env: { IAB_HOME: t.folder(), IAB_DB: rig.bus } };
  const { code, stdout } = await rig.run("push", "claude", "a", "x", elsewhere);
  assert.equal(code, 1);
  assert.match(stdout, new RegExp(`^ERROR: .*waits for kimi's run ${run.id}.* stop kimi`));
  assert.equal(await rig.format(), 1);

  process.kill(run.keeper_pid, "SIGKILL");
  await eventually("the keeper is gone", () => !isAlive(run.keeper_pid));
  edit(rig.bus, `UPDATE runs SET lock_until = ${Date.now() + 1e7}`);
  await rig.ok("stop", "kimi");
  assert.equal(await rig.format(), NEWEST);
  assert.equal((await rig.json("runs"))[0].outcome, "lost");
});

test("a run on a machine that cannot be seen holds the upgrade back until its timeout", async (t) => {
  const rig = await upgradeRig(t);
  await rig.old.ok("push", "quick", "t", "x");
  await rig.old.ok("wake", "quick");
  edit(
    rig.bus,
    `UPDATE runs SET ended_at = NULL, outcome = NULL, host = 'far', keeper_birth = 'other/boot/1',
       lock_until = 1, timeout_at = ${Date.now() + 1e7}`,
  );
  assert.match((await rig.run("pause")).stderr, /waits for quick's run \S+ on far/);
  assert.equal(await rig.format(), 1);
  edit(rig.bus, "UPDATE runs SET timeout_at = 1");
  await rig.ok("resume");
  assert.equal(await rig.format(), NEWEST);
});

test("a run on another project's bus keeps the shared copy, and every bus that needs it, as they are", async (t) => {
  const rig = await upgradeRig(t);
  const [older, fresh] = ["older.db", "fresh.db"].map((name) => ({ env: { IAB_DB: join(rig.root, name) } }));
  await rig.old.ok("push", "claude", "a", "x", older);
  const { wake, run } = await rig.beginOldRun();
  const waitsForRun = new RegExp(`waits for kimi's run ${run.id} \\(keeper process ${run.keeper_pid}\\)`);
  assert.match((await rig.run("push", "claude", "b", "x", older)).stderr, waitsForRun);
  assert.equal((await rig.old.json("tasks", older)).length, 2);
  await rig.ok("push", "quick", "c", "x", fresh);
  const supervisor = rig.start("supervise", fresh);
  await says(supervisor, waitsForRun);
  rig.assertCopyIsOld();

  rig.finishRun();
  assert.equal((await wake.done).code, 0);
  await says(supervisor, /OK: quick's run/);
  rig.assertCopyIsNew();
  assert.equal(await rig.format(), 1);
});

test("a supervisor of the release goes on launching after the shim is replaced, until a new one takes over", async (t) => {
  const rig = await upgradeRig(t);
  const older = rig.old.start("supervise");
  await eventually("it is listed", async () => (await rig.old.json("status")).supervisors.length === 1);
  await rig.ok("install", "claude");
  rig.assertCopyIsNew();
  assert.match((await rig.run("push", "quick", "a", "x")).stderr, /waits for the supervisor on/);
  await says(older, /OK: quick's run .*settled 1 task/);
  assert.equal(await rig.format(), 1);

  const newer = rig.start("supervise");
  await says(newer, /upgraded the bus[^]*older supervisor on .* Stop it/);
  await says(older, /Upgrade iab, and restart/);
  await rig.ok("push", "quick", "b", "x");
  await says(newer, /OK: quick's run .*settled 1 task/);

  // The release puts its own copy back before it finds that it cannot use the bus.
  await rig.old.run("wake", "quick");
  rig.assertCopyIsOld();
  await rig.ok("push", "quick", "c", "x");
  await says(newer, /(OK: quick's run [^]*){2}/);
  rig.assertCopyIsNew();
});

test("a copy of a later format or version is never overwritten", async (t) => {
  const rig = await upgradeRig(t);
  const copy = join(rig.bin, "iab.mjs");
  await rig.ok("install", "claude");
  const own = readFileSync(copy, "utf8");
  const stamped = (stamp) => own.replace(/iab-stamp\/\d+\/[\w.+-]+\//, `iab-stamp/${stamp}/`);
  for (const later of [stamped(`${NEWEST + 1}/0.0.1`), stamped(`${NEWEST}/10.0.0`)]) {
    writeFileSync(copy, later);
    await rig.ok("install", "claude");
    await rig.ok("wake", "quick");
    assert.ok(later !== own && readFileSync(copy, "utf8") === later);
  }
  writeFileSync(copy, stamped(`${NEWEST}/0.0.1`));
  await rig.ok("install", "claude");
  rig.assertCopyIsNew();
});
