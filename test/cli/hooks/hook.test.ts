import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { eventually, test } from "../../support/scratch.ts";
import { filesUnder, projectWith, read, write } from "../../setup/support.ts";

const agents = [{ name: "ann" }, { name: "bob" }];
const QUIET = { code: 0, signal: null, stdout: "", stderr: "" };
const listening = (project) =>
  eventually("ann listens", async () => (await project.json("presence")).some((row) => row.listening));

test("a hook with no bus, or an agent that the bus does not know, is quiet and creates nothing", async (t) => {
  const project = projectWith(t, {}, { agents });
  assert.deepEqual(await project.run("hook", "--agent", "ann", "--wait"), QUIET);
  assert.deepEqual(filesUnder(project.home), []);
  await project.ok("register", "ann");
  assert.deepEqual(await project.run("hook", "--agent", "eve", "--wait"), QUIET);
  assert.ok(!existsSync(join(project.env.IAB_HOME, "hooks")));
});

test("a hook reports each signal once, in the client's folder, with no peer's text", async (t) => {
  const project = projectWith(t, {}, { agents });
  const options = { cwd: project.home, input: JSON.stringify({ cwd: project.dir }) };
  const hook = (env) => project.ok("hook", "--agent", "ann", { ...options, env });
  await project.ok("push", "ann", "secret-id", "secret text");
  assert.equal(await hook({ IAB_RUN: "a-run" }), "");
  const replies = (await Promise.all([hook(), hook(), hook()])).filter(Boolean);
  assert.equal(replies.length, 1);
  assert.equal(JSON.parse(replies[0]).decision, "block");
  assert.doesNotMatch(replies[0], /secret/);
  const steps = [
    [["push", "ann", "later", "text", "--after", "secret-id"], false],
    [["notify", "bob", "ann", "hello"], true],
    [["broadcast", "bob", "*", "hello"], true],
    [["claim", "ann"], false],
    [["requeue", "secret-id"], true],
  ];
  for (const [words, isNew] of steps) {
    await project.ok(...words);
    assert.equal(await hook() !== "", isNew, words[0]);
  }
});

test("a waiting hook gives way to the next, which exits 2 at a new signal only", async (t) => {
  const project = projectWith(t, {}, { agents });
  const start = () => project.start("hook", "--agent", "ann", "--wait", { input: '{"session_id": "../s"}' });
  await project.ok("register", "ann");
  const first = start();
  await listening(project);
  const second = start();
  assert.deepEqual(await first.done, QUIET);
  await project.ok("push", "ann", "t1", "text");
  const woken = await second.done;
  assert.deepEqual([woken.code, woken.stdout], [2, ""]);
  assert.match(woken.stderr, /1 task, 0 notifications/);
  const third = start();
  await project.ok("signals", "ann");
  await project.ok("notify", "bob", "ann", "hello");
  assert.match((await third.done).stderr, /1 task, 1 notification/);
});

test("watch --exec runs once for a burst, not again for what still waits, and goes on after a failure", async (t) => {
  const project = projectWith(t, { tell: 'echo "$1 $IAB_SIGNALS" >> runs; exit 3' }, { agents });
  const log = write(join(project.dir, "runs"), "");
  const counts = () =>
    read(log).split("\n").filter(Boolean).map((line) => /^a b;.*"task_count":(\d)/.exec(line)[1]);
  await project.ok("push", "bob", "root", "text");
  for (const id of ["t1", "t2", "t3"]) await project.ok("push", "ann", id, "text", "--after", "root");
  const watch = project.start("watch", "ann", "--exec", "--", "tell", "a b;");
  await listening(project);
  await project.ok("publish", "bob", "root", "done", "--force");
  await eventually("the first run", () => watch.stderr().includes("tell failed (exit 3)"));
  await project.ok("claim", "ann");
  await project.ok("claim", "ann");
  await project.ok("push", "ann", "t4", "text");
  await eventually("the second run", () => counts().length > 1);
  // Deno's child.kill() reports the signal as the cause, however the child then exits.
  process.kill(watch.child.pid, "SIGTERM");
  assert.equal((await watch.done).code, 143);
  assert.deepEqual(counts(), ["3", "2"]);
  assert.match(await project.ok("watch", "ann", "--timeout", 0, "--exec", "--", "tell"), /ran 1 time\./);
  assert.match((await project.run("watch", "ann", "--exec", "--", "absent")).stdout, /^ERROR: .*not found/);
  assert.equal((await project.run("watch", "ann", "--exec")).code, 2);
});
