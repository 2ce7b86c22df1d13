import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { readRecording } from "../../clients/recordings.ts";
import { agent, eventually, isAlive, rig, test } from "../rig.ts";

const sh = (script) => agent("llama", script).launch.command;
const HELD = "sleep 600 & track $!; mark working; gate go; cat";

async function workerRig(t, ...ids) {
  const bus = await rig(t, [{ name: "llama" }], { IAB_AGENT_NAME: "llama" });
  for (const id of ids) await bus.push("llama", id);
  return {
    ...bus,
    worker: (command, ...flags) => bus.start("worker", "--agent", "llama", ...flags, "--", ...command),
    result: async (task_id) => (await bus.call("result", { task_id })).content,
  };
}

test("a worker waits between tasks, pipes text through exactly, and appends inputs", async (t) => {
  const bus = await workerRig(t);
  assert.equal((await bus.worker(["cat"], "--once").done).stdout, "NO_TASK\n");
  const worker = bus.worker(["cat"]);
  await eventually("it listens", async () => (await bus.call("presence", {}))[0]?.listening);
  const payload = "é $(x) `y`\r\n\n";
  await bus.push("llama", "t1", { payload });
  // Past 1 MiB the claim leaves the content out, and the worker has to fetch it.
  const large = "é".repeat(600_000);
  await bus.push("llama", "t2", { payload: large });
  await bus.push("llama", "t3", { payload: "sum up", after: ["t1", "t2"] });
  await bus.reaches("t3", "done");
  assert.equal(await bus.result("t1"), payload);
  const heading = (id) => `\n\n--- input: the result of ${id}, by llama ---\n`;
  assert.ok(await bus.result("t3") === `sum up${heading("t1")}${payload}${heading("t2")}${large}`);
  process.kill(worker.child.pid, "SIGTERM");
  const { code, stdout } = await worker.done;
  assert.deepEqual([code, stdout], [0, "OK: t1 is done.\nOK: t2 is done.\nOK: t3 is done.\n"]);
});

test("each kind of failure publishes ERROR with the end of both streams, and --once exits 1", async (t) => {
  const bus = await workerRig(t);
  const failures = [
    ["echo half; echo broke >&2; exit 3", /failed \(exit 3\)[^]*half[^]*broke/],
    ["echo ' '; echo why >&2", /printed nothing[^]*why/],
    ["yes", /more than the limit of 8 MiB/],
    ["printf 'a\\0b'", /printed no text/],
    ["trap '' TERM; sleep 600 & track $!; wait", /timed out after 1 s/, "--task-timeout", 1],
  ];
  for (const [n, [script, cause, ...flags]] of failures.entries()) {
    await bus.push("llama", `t${n}`);
    assert.equal((await bus.worker(sh(script), "--once", ...flags).done).code, 1);
    assert.equal(await bus.state(`t${n}`), "failed");
    assert.match(await bus.result(`t${n}`), cause);
  }
  bus.assertAllGone("llama");
});

test("a slip on the command line fails no task", async (t) => {
  const bus = await workerRig(t, "t1");
  const missing = await bus.worker(["no-such-program"]).done;
  assert.equal(missing.code, 1);
  assert.match(missing.stdout, /^ERROR: .*not found on PATH/);
  assert.equal((await bus.worker([]).done).code, 2);
  assert.equal((await bus.worker(["cat"], "--lease", 0).done).code, 2);
  const typo = await bus.run("worker", "--agent", "lama", "--once", "--", "cat");
  assert.match(typo.stderr, /lama was not known, and is now registered\. Did you mean llama\?/);
  assert.deepEqual(await bus.events("claim"), []);
});

test("a worker whose command is down does not fail its whole queue", async (t) => {
  const ids = ["t1", "t2", "t3", "t4", "t5", "t6"];
  const bus = await workerRig(t, ...ids);
  const states = () => Promise.all(ids.map(bus.state));
  const worker = bus.worker(sh('[ -e "$RIG/up" ] && cat'));
  await eventually("the first pause", () => /3 tasks failed in a row.* 30 s/.test(worker.stderr()));
  await bus.call("resume", { agent: "llama" });
  await eventually("the second pause", () => /4 tasks failed in a row.* 900 s/.test(worker.stderr()));
  assert.deepEqual(await states(), ["failed", "failed", "failed", "failed", "queued", "queued"]);
  bus.open("up");
  await bus.call("resume", {});
  await bus.reaches("t6", "done");
});

test("the lease is renewed while the command runs", async (t) => {
  const bus = await workerRig(t, "t1");
  const worker = bus.worker(sh(HELD), "--once", "--lease", 1);
  await eventually(
    "renewals for longer than the lease",
    async () => (await bus.events("extend")).length >= 5,
  );
  bus.open("go");
  assert.equal((await worker.done).code, 0);
  assert.equal((await bus.events("claim")).length, 1);
  await bus.assertDoneOnce("t1");
  bus.assertAllGone("llama");
});

test("a cancel or a requeue ends the command, and the worker goes on", async (t) => {
  const bus = await workerRig(t, "t1", "t2");
  bus.worker(sh(HELD));
  await bus.marked("working");
  await bus.call("cancel", { task_id: "t1" });
  await bus.marked("working", 2);
  await bus.call("requeue", { task_id: "t2" });
  await bus.marked("working", 3);
  bus.open("go");
  await bus.reaches("t2", "done");
  await bus.assertDoneOnce("t2");
  assert.equal(await bus.state("t1"), "cancelled");
});

test("Ctrl-C ends the command and gives the task back with no attempt used", async (t) => {
  const bus = await workerRig(t);
  await bus.push("llama", "t1", { max_attempts: 1 });
  const worker = bus.worker(sh(HELD));
  await bus.marked("working");
  process.kill(worker.child.pid, "SIGINT");
  assert.equal((await worker.done).code, 0);
  assert.equal(await bus.state("t1"), "queued");
  bus.assertAllGone("llama");
});

test("worker mode empties the queue in one run, with inputs appended", async (t) => {
  const bus = await rig(t, [{ name: "llama", launch: { mode: "worker", command: ["tr", "a-z", "A-Z"] } }]);
  await bus.push("llama", "t1");
  await bus.push("llama", "t2", { after: ["t1"] });
  assert.match(await bus.ok("wake", "llama"), /^OK: .*settled 2 tasks/);
  assert.match((await bus.call("result", { task_id: "t2" })).content, /^DO T2\n\n--- INPUT.*\nDO T1$/);
});

test("worker mode with its command down backs off, and then risks one task a run", async (t) => {
  const bus = await rig(t, [agent("llama", "exit 1", { mode: "worker" })]);
  for (let n = 1; n <= 5; n++) await bus.push("llama", `t${n}`);
  const failed = async () => (await bus.events("publish")).length;
  assert.equal((await bus.run("supervise", "--once")).code, 1);
  assert.equal(await failed(), 3);
  assert.match(await bus.ok("supervise", "--once"), /^HELD: .*back-off/);
  for (const count of [4, 5]) {
    await bus.run("wake", "llama");
    assert.equal(await failed(), count);
  }
  // That the queue ran empty says nothing good about the command.
  await bus.push("llama", "t6");
  assert.match(await bus.ok("supervise", "--once"), /^HELD: .*after 3 fruitless runs/);
});

test("stopping a run in worker mode fails no task", async (t) => {
  const bus = await rig(t, [agent("llama", HELD, { mode: "worker" })]);
  await bus.push("llama", "t1");
  bus.start("wake", "llama");
  await bus.marked("working");
  await bus.ok("stop", "llama");
  assert.equal(await bus.state("t1"), "queued");
  bus.assertAllGone("llama");
});

test("SIGKILL of the worker in worker mode: the keeper ends the command and frees the task", async (t) => {
  const bus = await rig(t, [agent("llama", HELD, { mode: "worker" })]);
  await bus.push("llama", "t1");
  bus.start("wake", "llama");
  await bus.marked("working");
  process.kill((await bus.running("llama")).agent_pid, "SIGKILL");
  await bus.reaches("t1", "queued");
  bus.assertAllGone("llama");
});

test("a worker whose vendor refuses it gives the task back and waits, but publishes an answer that quotes one", async (t) => {
  const bus = await workerRig(t);
  const refusal = readRecording("claude-bad-key").stdout.trim().split("\n").at(-1);
  await bus.push("llama", "t1", { payload: refusal, max_attempts: 1 });
  const worker = bus.worker(sh('if [ -e "$RIG/up" ]; then echo It says:; cat; else cat; exit 1; fi'));
  await eventually("it warns", () => /llama gave t1 back: it is signed out/.test(worker.stderr()));
  assert.deepEqual([await bus.state("t1"), bus.lines("llama.starts").length], ["queued", 1]);
  bus.open("up");
  await bus.call("resume", { agent: "llama" });
  await bus.reaches("t1", "done");
});

test("in worker mode a limit's exit code fails no task, and ends the run as limited", async (t) => {
  const launch = { mode: "worker", limit_exit_codes: 75, cost_per_run_usd: 1 };
  const bus = await rig(t, [agent("llama", "echo slow down >&2; exit 75", launch)]);
  for (const id of ["t1", "t2"]) await bus.push("llama", id, { max_attempts: 1 });
  assert.match((await bus.run("wake", "llama")).stdout, /slow down/);
  const { outcome, cost_usd } = await bus.ended("llama");
  assert.deepEqual([outcome, cost_usd, await bus.state("t1"), await bus.state("t2")], [
    "limited",
    0,
    "queued",
    "queued",
  ]);
});

test("the program of a worker that is killed is ended, with its children", async (t) => {
  const bus = await workerRig(t, "t1");
  const worker = bus.worker(sh("trap '' TERM; cat > /dev/null; sleep 600 & track $!; mark working; wait"));
  await bus.marked("working");
  process.kill(worker.child.pid, "SIGKILL");
  await eventually("they are gone", () => !bus.lines("llama.pids").some(isAlive), 30_000);
});

test("inputs that are together too long for one string reach the program", async (t) => {
  const ids = Array.from({ length: 66 }, (_, n) => `t${n + 10}`);
  const bus = await workerRig(t, ...ids);
  const largest = 8 * 1024 * 1024;
  for (const task_id of ids) {
    await bus.call("publish", {
      agent: "llama",
      task_id,
      content: "x".repeat(task_id === "t10" ? largest : 1),
      force: true,
    });
  }
  // They share one stored result, which spares the disk half a gigabyte.
  const database = new DatabaseSync(bus.session.location.path);
  database.exec("UPDATE tasks SET result_seq = 1");
  database.close();
  await bus.push("llama", "sum", { after: ids });
  assert.equal((await bus.worker(["wc", "-c"], "--once").done).stdout, "OK: sum is done.\n");
  const heading = "\n\n--- input: the result of t10, by llama ---\n";
  assert.equal(Number(await bus.result("sum")), "do sum".length + ids.length * (heading.length + largest));
});
