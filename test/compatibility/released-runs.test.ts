import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { planRig, VERIFY, WRITE } from "../plans/rig.ts";
import { isAlive } from "../runner/rig.ts";
import { releaseIn } from "../support/release.ts";
import { eventually } from "../support/scratch.ts";
import { NEWEST, onBothEngines, says, test, upgradeRig } from "./rig.ts";

function edit(path, statement) {
  const database = new DatabaseSync(path);
  database.exec(`PRAGMA busy_timeout = 60000; ${statement}`);
  database.close();
}

/** Returns the one line with which the command was refused. */
async function refusal(running, pattern) {
  const { code, stdout, stderr } = await running;
  assert.deepEqual([code, stdout.trim().split("\n").length, stderr], [1, 1, ""], stdout);
  assert.match(stdout, /^ERROR: an older iab is still /);
  assert.match(stdout, pattern);
  return stdout.trim();
}

for (const format of [1, 2]) {
  onBothEngines(
    `an open run on format ${format} is named in a refusal, and keeps its result`,
    format,
    async (rig) => {
      const { wake, run } = await rig.beginOldRun();
      const commands = [
        "status",
        "push quick next x",
        "wake quick",
        "supervise",
        "worker --agent claude -- cat",
      ];
      for (const line of commands) {
        await refusal(rig.run(...line.split(" ")), new RegExp(`kimi's run ${run.id}`));
      }
      assert.match((await rig.run("install", "claude")).stderr, new RegExp(`kimi's run ${run.id}`));
      assert.equal(await rig.format(), format);
      rig.assertCopyIsOld();

      rig.finishRun();
      assert.match((await wake.done).stdout, /^OK: kimi's run .*settled 1 task/);
      await eventually("the keeper leaves", () => !isAlive(run.keeper_pid));
      assert.equal((await rig.json("result", "held")).content, `made by ${run.id}`);
      rig.assertCopyIsNew();
    },
  );
}

test("the refusal's command stops the run, and a result sent to the new iab from inside it is delivered", async (t) => {
  const rig = await upgradeRig(t);
  const { run } = await rig.beginOldRun();
  const env = { IAB_RUN: run.id, IAB_AGENT_NAME: "kimi" };
  const inside = await refusal(
    rig.run("publish", "kimi", "held", "mine", "--attempt", "1", { env }),
    /is saved/,
  );
  assert.doesNotMatch(inside, / stop /);
  assert.ok((await refusal(rig.run("stop", "kimi"), /kimi's run/)).endsWith(`${rig.bin}/iab stop kimi`));
  assert.match((await rig.shim("stop", "kimi")).stdout, /has ended/);
  await eventually("the keeper leaves", () => !isAlive(run.keeper_pid));
  assert.equal((await rig.json("result", "held")).content, "mine");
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
  assert.match(stdout, new RegExp(`^ERROR: .*kimi's run ${run.id}.* stop kimi`));
  assert.equal(await rig.format(), 2);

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
  await refusal(rig.run("pause"), /quick's run \S+ on far/);
  edit(rig.bus, "UPDATE runs SET timeout_at = 1");
  await eventually("the keeper has left the launcher", async () => (await rig.run("pause")).code === 0);
});

test("a run on another project's bus keeps the launcher's copy from being replaced", async (t) => {
  const rig = await upgradeRig(t);
  const [older, fresh] = ["older.db", "fresh.db"].map((name) => ({ env: { IAB_DB: join(rig.root, name) } }));
  await rig.old.ok("push", "claude", "a", "x", older);
  const { run } = await rig.beginOldRun();
  const namesRun = new RegExp(`kimi's run ${run.id} \\(process ${run.keeper_pid}\\)`);
  await refusal(rig.run("tasks", older), namesRun);
  await rig.ok("push", "quick", "b", "x", fresh);
  await refusal(rig.run("wake", "quick", fresh), namesRun);
  rig.assertCopyIsOld();
});

test("an older supervisor is named in a refusal, and goes on launching until it is ended", async (t) => {
  const rig = await upgradeRig(t);
  const older = rig.old.start("supervise");
  await eventually("it is listed", async () => (await rig.old.json("status")).supervisors.length === 1);
  await refusal(rig.run("supervise"), /the supervisor on .*service uninstall/);
  await rig.run("install", "claude");
  await rig.old.ok("push", "quick", "a", "x");
  await says(older, /OK: quick's run .*settled 1 task/);
  older.child.kill();
  await older.done;
  await eventually("the keeper has left the launcher", async () => (await rig.run("status")).code === 0);
  assert.equal(await rig.format(), NEWEST);
});

test("a plan that an older iab is running is named in a refusal, and this iab takes it to its end", async (t) => {
  const rig = planRig(t, { work: `${WRITE}; if [ $task = two ]; then mark working; gate go; fi` });
  rig.plan({ verify: VERIFY }, "one", "two", "three");
  const older = releaseIn(rig, 2).start("plan", "run", "p.md");
  await rig.marked("working");
  await refusal(rig.run("plan", "run", "p.md"), new RegExp(`the plan p \\(process ${older.child.pid} on`));
  older.child.kill("SIGINT");
  await older.done;
  rig.open("go");
  await eventually("its keepers have left", async () => (await rig.run("status")).code === 0);
  await rig.finish();
  assert.deepEqual(rig.mergedTasks().map((id) => id.replace("p/", "")), ["one", "two", "three"]);
  assert.equal(rig.lines("steps").filter((step) => step.startsWith("work one")).length, 1);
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
