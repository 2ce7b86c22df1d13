import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { narrowed } from "./frozen-bus.ts";
import { NEWEST, onBothEngines, test, upgradeRig } from "./rig.ts";

const QUESTIONS = [
  ["state"],
  ["log"],
  ["tasks"],
  ["runs"],
  ["budget"],
  ["machines"],
  ["channel"],
  ["replies", "1"],
  ["poll", "claude", "--since", "0"],
  ["signals", "claude"],
  ["result", "made"],
  ...["made", "failed", "again", "blocked", "claimed"].map((id) => ["show", id]),
];

async function fill(old) {
  await old.ok("push", "quick", "made", "é\r\n😀", "--from", "claude");
  await old.ok("wake", "quick");
  await old.ok("push", "claude", "failed", "x");
  await old.ok("publish", "claude", "failed", "ERROR: no", "--force", "--cost-usd", "0.25");
  await old.ok("push", "claude", "again", "x", "--replaces", "failed");
  await old.ok("push", "kimi", "blocked", "x", "--after", "again");
  await old.ok("push", "claude", "claimed", "x");
  await old.ok("claim", "claude", "--task-id", "claimed");
  await old.ok("broadcast", "claude", "*", "anyone?");
  await old.ok("notify", "kimi", "claude", "here", "--reply-to", "1");
  await old.ok("announce", "claude", "topic", "news");
}

/** Wording is free to change, and presence lapses with time. */
async function answers(iab) {
  const volatile = ["why", "next", "alive", "now"];
  const replies = await Promise.all(QUESTIONS.map((words) => iab.ok(...words)));
  return replies.map((reply) =>
    JSON.parse(reply, (key, value) => volatile.includes(key) ? undefined : value)
  );
}

for (const format of [1, 2]) {
  onBothEngines(
    `a format-${format} bus is upgraded once, and gives the same answers`,
    format,
    async (rig) => {
      await fill(rig.old);
      const expected = await answers(rig.old);
      const openers = await Promise.all([1, 2, 3].map(() => rig.run("status")));
      assert.deepEqual(openers.map(({ code }) => code), [0, 0, 0]);
      const [note, ...otherNotes] = openers.map(({ stderr }) => stderr).filter(Boolean);
      assert.match(note, new RegExp(`upgraded the bus .* from format ${format} to ${NEWEST}`));
      assert.deepEqual(otherNotes, []);
      assert.deepEqual(narrowed(await answers(rig), expected), expected);

      await rig.ok("publish", "claude", "claimed", "late", "--attempt", "1");
      assert.match((await rig.old.run("state")).stdout, /Upgrade iab/);
      assert.equal(JSON.parse((await rig.shim("result", "claimed")).stdout).content, "late");
      if (rig.isPostgres) return;
      const [backup, ...otherBackups] = rig.backups();
      assert.deepEqual([note.includes(backup), otherBackups, statSync(backup).mode & 0o777], [
        true,
        [],
        0o600,
      ]);
      assert.equal((await rig.old.json("show", "claimed", "--db", backup)).status, "claimed");
    },
  );
}

test("hub init counts the tasks of an older bus that it hides, and leaves that bus as it is", async (t) => {
  const rig = await upgradeRig(t);
  await rig.old.ok("push", "quick", "t", "x");
  const { stderr } = await rig.run("hub", "init", "--name", "127.0.0.1:1", "--db", "other.db");
  assert.match(stderr, /hides the bus .*unsettled tasks: 1\)/);
  assert.deepEqual([await rig.format(), rig.backups()], [2, []]);
});

test("a bus that cannot be backed up is not upgraded", async (t) => {
  // The backup's name is longer than a file's name may be.
  const [folder, name] = [t.folder(), "b".repeat(240)];
  const rig = await upgradeRig(t, { env: { IAB_DB: join(folder, name) } });
  await rig.old.ok("push", "claude", "before", "x");
  const { code, stdout } = await rig.run("push", "claude", "t", "x");
  assert.equal(code, 1);
  assert.match(stdout, /^ERROR: .* was not upgraded, since it could not be backed up/);
  assert.equal(await rig.format(), 2);
  assert.deepEqual(readdirSync(folder).filter((file) => file.includes("format")), []);
  assert.equal((await rig.old.json("tasks")).length, 1);
});
