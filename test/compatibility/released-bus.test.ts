import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { narrowed } from "./frozen-bus.ts";
import { formatOf, NEWEST, onBothEngines, says, test, upgradeRig } from "./rig.ts";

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

onBothEngines("the release's bus gives the same answers, before and after its upgrade", async (rig) => {
  await fill(rig.old);
  const expected = await answers(rig.old);
  assert.deepEqual(narrowed(await answers(rig), expected), expected);
  assert.equal(await rig.format(), 1);

  // A write that changes none of the answers.
  const { stderr } = await rig.run("prune", "--older-than", "30d");
  assert.match(stderr, new RegExp(`upgraded the bus .* from format 1 to ${NEWEST}`));
  assert.equal(await rig.format(), NEWEST);
  assert.deepEqual(narrowed(await answers(rig), expected), expected);
  await rig.ok("publish", "claude", "claimed", "late", "--attempt", "1");
  assert.match((await rig.old.run("state")).stdout, /Upgrade iab/);
  // The launcher was the release's, which would now refuse every client.
  assert.equal(JSON.parse((await rig.shim("result", "claimed")).stdout).content, "late");
});

onBothEngines("looking and dry runs upgrade neither the bus nor the shim", async (rig) => {
  await rig.old.ok("push", "quick", "first", "x");
  await rig.old.ok("wake", "quick");
  await rig.old.ok("push", "quick", "t", "x");
  const looks = [
    [[], /Next:/],
    [["whoami"], /"bus"/],
    [["status"], /"queued":1/],
    [["presence"], /"quick"/],
    [["doctor"], /launcher .* starts an older iab/],
    [["wake", "quick", "--dry-run"], /^DRY_RUN: quick would be launched/],
    [["supervise", "--once", "--dry-run"], /DRY_RUN: quick would be launched/],
    [["prune", "--older-than", "0", "--dry-run"], /would remove 1 task/],
    [["install", "claude", "--dry-run"], /^DRY_RUN/],
    [["service", "install", "--print", "--platform", "linux"], /ExecStart/],
    [["hook", "--agent", "quick"], /waiting for quick: 1 task/],
    ...rig.isPostgres ? [] : [[["backup", "copy.db"], /^OK/]],
  ];
  for (const [words, reply] of looks) {
    assert.match((await rig.run(...words)).stdout, reply);
    assert.equal(await rig.format(), 1, words.join(" "));
  }
  rig.assertCopyIsOld();
  if (rig.isPostgres) return;
  assert.equal(formatOf(join(rig.dir, "copy.db")), 1);
  const { stderr } = await rig.run("hub", "init", "--name", "127.0.0.1:1", "--db", "other.db");
  assert.match(stderr, /hides the bus .*unsettled tasks: 1\)/);
  assert.deepEqual([await rig.format(), rig.backups()], [1, []]);
});

onBothEngines(
  "a reader that stays open follows the release's writes, and goes on after the upgrade",
  async (rig) => {
    await rig.old.ok("push", "claude", "one", "x");
    const [status, log] = [rig.start("status", "--watch"), rig.start("log", "-f")];
    const result = rig.start("result", "one", "--wait", "--raw");
    await Promise.all([says(status, /"queued":1/), says(log, /"one"/)]);
    await rig.old.ok("push", "claude", "two", "x");
    await Promise.all([says(status, /"queued":2/), says(log, /"two"/)]);
    await rig.old.ok("publish", "claude", "one", "answer", "--force");
    assert.equal((await result.done).stdout, "answer");
    assert.equal(await rig.format(), 1);
    for (const id of ["three", "four"]) await rig.ok("push", "claude", id, "x");
    await Promise.all([says(status, /"queued":3/), says(log, /"four"/)]);
    assert.equal(log.stdout(), (await rig.json("log")).map((event) => `${JSON.stringify(event)}\n`).join(""));
  },
);

onBothEngines(
  "of simultaneous starters one upgrades, after one backup that the release can read",
  async (rig) => {
    await rig.old.ok("push", "claude", "before", "x");
    const pushes = await Promise.all([1, 2, 3, 4].map((n) => rig.run("push", "claude", `t${n}`, "x")));
    assert.deepEqual(pushes.map(({ code }) => code), [0, 0, 0, 0]);
    const notes = pushes.map(({ stderr }) => stderr).filter(Boolean);
    assert.equal(notes.length, 1);
    assert.equal((await rig.json("tasks")).length, 5);
    if (rig.isPostgres) return;
    const [backup, ...others] = rig.backups();
    assert.deepEqual(others, []);
    assert.ok(notes[0].includes(backup));
    assert.equal(statSync(backup).mode & 0o777, 0o600);
    assert.deepEqual((await rig.old.json("tasks", "--db", backup)).map((task) => task.task_id), ["before"]);
  },
);

test("a bus that cannot be backed up is not upgraded", async (t) => {
  // The backup's name is longer than a file's name may be.
  const [folder, name] = [t.folder(), "b".repeat(240)];
  const rig = await upgradeRig(t, { IAB_DB: join(folder, name) });
  await rig.old.ok("push", "claude", "before", "x");
  const { code, stdout } = await rig.run("push", "claude", "t", "x");
  assert.equal(code, 1);
  assert.match(stdout, /^ERROR: .* was not upgraded, since it could not be backed up/);
  assert.equal(await rig.format(), 1);
  assert.deepEqual(readdirSync(folder).filter((file) => file.includes("format")), []);
  assert.equal((await rig.old.json("tasks")).length, 1);
});
