import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { allCommands } from "../../lib/cli/commands/table.ts";
import { scratchProject } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

const agents = [{ name: "claude" }, { name: "kimi" }];

test("a task goes from push to result, with nothing on standard error", async (t) => {
  const project = scratchProject(t, { agents });
  const push = await project.run("push", "kimi", "t1", "- a list item", "-p", "-5", "--from", "claude");
  assert.match(
    push.stdout,
    /^OK: t1 is queued for kimi\. But nobody is listening and it has no launch block/,
  );
  assert.equal(push.stderr, "");
  const early = await project.run("result", "t1");
  assert.deepEqual([early.code, /^ERROR: .*queued/.test(early.stdout)], [1, true]);
  const claim = await project.json("claim", "kimi", "--lease", "15m");
  assert.deepEqual(Object.keys(claim), [
    "task_id",
    "payload",
    "priority",
    "attempts",
    "created_at",
    "lease_deadline",
    "inputs",
  ]);
  assert.deepEqual([claim.payload, claim.priority], ["- a list item", -5]);
  assert.equal(await project.ok("claim", "kimi"), "NO_TASK");
  assert.match(await project.ok("extend", "t1", "--lease=3h"), /^OK:/);
  assert.match(await project.ok("publish", "kimi", "t1", "--attempt", "1", "--", "--help"), /^OK:/);
  assert.equal((await project.run("result", "t1", "--raw")).stdout, "--help");
  assert.deepEqual((await project.json("state")).completed_tasks, ["t1"]);
  assert.deepEqual((await project.json("log", "t1")).map((entry) => entry.event), [
    "push",
    "claim",
    "extend",
    "publish",
  ]);
  assert.deepEqual((await project.json("poll", "claude")).map((message) => message.author), ["bus"]);
});

test("messages, the channel and presence work from the command line", async (t) => {
  const project = scratchProject(t, { agents });
  await project.ok("heartbeat", "kimi", "--capabilities", '["go"]', "--model", "k2");
  const { broadcast_id } = await project.json("broadcast", "claude", "model:k*", "who?", "--alive-only");
  assert.deepEqual((await project.json("signals", "kimi")).broadcasts, [broadcast_id]);
  await project.ok("notify", "kimi", "claude", "--reply-to", broadcast_id, { input: "me" });
  assert.deepEqual((await project.json("replies", broadcast_id)).map((reply) => reply.message), ["me"]);
  await project.ok("announce", "claude", "news", "hi");
  assert.equal((await project.json("channel", "--agent", "kimi")).length, 1);
  assert.deepEqual(await project.json("channel", "--agent", "kimi"), []);
  assert.deepEqual((await project.json("presence")).map((row) => [row.agent, row.status]), [[
    "claude",
    "unknown",
  ], ["kimi", "alive"]]);
});

test("watch wakes on a push from another process, and exits 0 at its timeout", async (t) => {
  const project = scratchProject(t, { agents });
  assert.equal((await project.json("watch", "kimi", "--timeout", "0.05")).signalled, false);
  // With the safety net out of reach, only the doorbell can end this wait.
  const watch = project.start("watch", "kimi", "--timeout", "30d", "--interval", "1h");
  await eventually("listening", async () => (await project.json("presence")).some((row) => row.listening));
  assert.equal(await project.ok("push", "kimi", "t1", "x"), "OK: t1 is queued for kimi.");
  assert.deepEqual(JSON.parse((await watch.done).stdout).tasks, ["t1"]);
  await project.ok("claim", "kimi", "--lease", "1");
  assert.deepEqual((await project.json("watch", "kimi", "--interval", "1h")).tasks, ["t1"]);
});

test("push --wait reads like a function call", async (t) => {
  const project = scratchProject(t, { agents });
  for (const [id, answer, code] of [["good", "fine\r\n", 0], ["bad", "ERROR: no", 1]]) {
    const call = project.start("push", "kimi", id, "--wait", { input: "diff" });
    await project.ok("watch", "kimi");
    await project.ok("claim", "kimi");
    await project.ok("publish", "kimi", id, { input: answer });
    const ended = await call.done;
    assert.deepEqual([ended.stdout, ended.code], [answer, code]);
  }
  const stuck = await project.run("push", "kimi", "next", "x", "--after", "bad", "--wait");
  assert.deepEqual([stuck.code, stuck.stdout], [1, ""]);
  assert.match(stuck.stderr, /^ERROR: .*blocked on bad, which is failed/);
});

test("usage errors exit 2 on standard error, and change nothing", async (t) => {
  const project = scratchProject(t, { agents });
  const cases = [
    [["push", "kimi", "t", "x", "--prioo", "5"], /unknown flag "--prioo". Did you mean --priority/],
    [["push", "kimi", "t", "x", "-p", "high"], /--priority takes a number/],
    [["push", "kimi", "t", "x", "-p", "1.5"], /whole number/],
    [["push", "kimi", "t", "two", "words"], /one argument too many/],
    [["push", "kimi", "t", "x", "--file", "f"], /not both/],
    [["push", "kimi", "t", "x", "--from", "--wait"], /--from needs a value/],
    [["push", "kimi"], /ID is missing/],
    [["claim", "kimi", "--lease", "31d"], /30 days/],
    [["claim", "kimi", "--lease", "0"], /above 0/],
    [["claim", "kimi", "--db", ""], /--db is empty/],
    [["watch", "kimi", "--on", "mail"], /task, notification, any/],
    [["cliam"], /Did you mean claim/],
  ];
  for (const [words, message] of cases) {
    const { code, stdout, stderr } = await project.run(...words);
    assert.deepEqual([code, stdout], [2, ""], words.join(" "));
    assert.match(stderr, message);
    assert.equal(stderr.trim().split("\n").length, 1);
  }
  assert.deepEqual(await project.json("log"), []);
});

test("a typo in a name is one error that names the bus, with a stack only when debugging", async (t) => {
  const project = scratchProject(t, { agents });
  const { code, stdout, stderr } = await project.run("push", "kimmi", "t", "x");
  assert.deepEqual([code, stderr], [1, ""]);
  assert.match(stdout, /^ERROR: no agent kimmi.*Did you mean kimi\?.*bus\.db\)\n$/);
  assert.match((await project.run("push", "kimmi", "t", "x", { env: { IAB_DEBUG: "1" } })).stderr, /\n +at /);
});

test("help lists what plans need, --all lists every command, and none of it creates a bus", async (t) => {
  const project = scratchProject(t);
  const short = await project.ok("help");
  assert.equal(await project.ok("--help"), short);
  assert.equal(short.match(/^ {2}\w/gm).length, 23);
  assert.match(short, /\n {2}plan run [^]*\n {2}answer [^]* help --all$/m);
  assert.doesNotMatch(short, /\n {2}(push|review) /);
  assert.match(await project.ok("help", "hub"), /\n {2}hub serve /);
  const overview = await project.ok("help", "--all");
  assert.match(overview, /\nTasks\n {2}push /);
  for (const { name } of (await allCommands()).filter((command) => command.group)) {
    assert.ok(overview.includes(`\n  ${name} `), name);
  }
  assert.match(await project.ok("claim", "--help"), /--lease[^]*EXAMPLE\n\n.* claim kimi/);
  assert.match(await project.ok(), /bus: +.*bus\.db[^]*demo[^]*init/);
  assert.equal((await project.json("whoami")).source, "none");
  assert.equal(existsSync(project.env.IAB_HOME), false);
});
