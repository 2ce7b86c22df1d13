// No launch twice, and no money for nothing.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { agent, eventually, GATED, QUICK, rig, test } from "../rig.ts";

const wakes = async (bus, agent, word) =>
  (await bus.events("wake", { agent })).filter(({ detail }) => detail.startsWith(`${word} `));

/** Once the canary has been launched, the supervisor has looked at everything that happened before. */
async function afterAnotherLook(bus) {
  const nth = (await bus.runs("canary")).length + 1;
  await bus.push("canary", `canary-${nth}`);
  await bus.ended("canary", nth);
}

test("four supervisors and a repeated --once: one launch at a time, and the hourly limit is exact", async (t) => {
  const bus = await rig(t, [agent("kimi", GATED, { max_wakes_per_hour: 3 })]);
  await Promise.all([1, 2, 3, 4].map(() => bus.supervise()));
  let racing = true;
  const replies = [];
  const repeated = (async () => {
    while (racing) replies.push(await bus.ok("supervise", "--once"));
  })();
  for (let n = 1; n <= 6; n++) await bus.push("kimi", `t${n}`);
  await bus.marked("working");
  assert.equal(await bus.ok("wake", "kimi"), "BUSY");
  assert.equal(bus.lines("kimi.starts").length, 1);
  bus.open("go");
  await eventually("two refused rounds", () => replies.filter((reply) => /^REFUSED/.test(reply)).length >= 2);
  racing = false;
  await repeated;
  assert.equal(bus.lines("kimi.starts").length, 3);
  for (const id of ["t1", "t2", "t3"]) await bus.assertDoneOnce(id);
  assert.equal(await bus.state("t4"), "queued");
  assert.deepEqual(
    (await bus.events("wake")).map(({ detail }) => detail.split(" ")[0]),
    ["start", "end", "start", "end", "start", "end", "refused"],
  );
});

test("two agents that answer each other with --wake stop at the limit, across a restart", async (t) => {
  const launch = { wake_on: ["notification"], max_wakes_per_hour: 2 };
  const bus = await rig(t, [
    agent("ping", "iab poll ping; iab notify ping pong again --wake", launch),
    agent("pong", "mark working; gate go; iab poll pong; iab notify pong ping again --wake", launch),
  ]);
  const restart = async (supervisor) => {
    process.kill(supervisor.child.pid, "SIGKILL");
    await supervisor.done;
    return bus.supervise();
  };
  let supervisor = await bus.supervise();
  await bus.ok("notify", "pong", "ping", "go on", "--wake");
  await bus.marked("working");
  supervisor = await restart(supervisor);
  bus.open("go");
  await supervisor.says(/REFUSED: ping: the loop breaker/);
  await (await restart(supervisor)).says(/REFUSED: ping: the loop breaker/);
  assert.deepEqual([bus.lines("ping.starts").length, bus.lines("pong.starts").length], [2, 2]);
  assert.equal((await wakes(bus, "ping", "refused")).length, 1);
});

test("an idle bus launches nothing; a message wakes only if listed and sent with wake, and once", async (t) => {
  const bus = await rig(t, [
    agent("tasks", ":"),
    agent("direct", ":", { wake_on: ["notification"] }),
    agent("all", ":", { wake_on: ["broadcast"] }),
    agent("canary", QUICK),
    { name: "boss" },
  ]);
  const starts = () => ["tasks", "direct", "all"].map((name) => bus.lines(`${name}.starts`).length);
  const tell = async (wake) => {
    for (const agent of ["tasks", "direct", "all"]) {
      await bus.call("notify", { author: "boss", agent, message: "hello", wake });
    }
  };
  assert.equal(await bus.ok("supervise", "--once"), "NO_SIGNAL");
  await bus.supervise();
  await tell(false);
  await bus.ok("broadcast", "boss", "tasks,direct,all", "hello");
  await bus.call("announce", { author: "boss", topic: "news", message: "hello" });
  await afterAnotherLook(bus);
  assert.deepEqual(starts(), [0, 0, 0]);
  await tell(true);
  assert.equal((await bus.ended("direct")).reason, "a notification");
  await bus.ok("broadcast", "boss", "tasks,direct,all", "hello", "--wake");
  assert.equal((await bus.ended("all")).reason, "a broadcast");
  // Neither agent has polled, so both messages are still unread.
  await afterAnotherLook(bus);
  assert.deepEqual(starts(), [0, 1, 1]);
});

test("an agent that exits 0 without claiming is reported and backed off, until resume", async (t) => {
  const bus = await rig(t, [agent("kimi", "echo permission denied")]);
  const supervisor = await bus.supervise();
  await bus.push("kimi", "t1");
  await supervisor.says(/HELD: kimi: it is in back-off/);
  const run = await bus.ended("kimi");
  assert.equal(run.outcome, "idle");
  assert.ok(supervisor.stdout().includes(`exit 0; settled nothing while a task waits. Log: ${run.log}`));
  assert.match(supervisor.stdout(), /^ERROR: kimi's run/);
  assert.match((await bus.json("show", "t1")).why, /back-off/);
  // A person's wake is not held back.
  assert.equal((await bus.run("wake", "kimi")).code, 1);
  await supervisor.says(/after 2 fruitless runs/);
  assert.equal(bus.lines("kimi.starts").length, 2);
  await bus.ok("resume", "kimi");
  await bus.ended("kimi", 3);
});

test("an open client that takes its task within the grace, or holds a lease, is not launched over", async (t) => {
  const bus = await rig(t, [agent("kimi", QUICK, { grace_seconds: 3600 }), agent("canary", QUICK)]);
  const supervisor = await bus.supervise();
  await bus.call("heartbeat", { agent: "kimi", ttl_seconds: 3600 });
  await bus.push("kimi", "t1");
  await supervisor.says(/HELD: kimi: it is alive/);
  await bus.call("claim", { agent: "kimi" });
  await bus.push("kimi", "t2");
  // With no grace at all, only the lease protects it.
  bus.writeRoster([agent("kimi", QUICK, { grace_seconds: 0 }), agent("canary", QUICK)]);
  await afterAnotherLook(bus);
  assert.equal(await bus.ok("wake", "kimi"), "BUSY");
  assert.deepEqual(await bus.runs("kimi"), []);
  await bus.call("publish", { agent: "kimi", task_id: "t1", content: "by hand" });
  await bus.reaches("t2", "done");
});

test("an alive agent that leaves its task is launched when the grace ends", async (t) => {
  const bus = await rig(t, [agent("kimi", QUICK, { grace_seconds: 2 })]);
  await bus.supervise();
  await bus.call("heartbeat", { agent: "kimi", ttl_seconds: 3600 });
  await bus.push("kimi", "t1");
  const [{ started_at }, [push]] = [await bus.ended("kimi"), await bus.events("push")];
  assert.ok(Date.parse(started_at) >= Date.parse(push.at) + 2000);
  assert.equal((await bus.call("presence", {}))[0].status, "asleep");
});

test("a slow agent does not delay another's launch", async (t) => {
  const bus = await rig(t, [agent("a-slow", GATED), agent("b-quick", QUICK)]);
  for (const name of ["a-slow", "b-quick"]) await bus.push(name, name);
  const once = bus.start("supervise", "--once");
  await bus.reaches("b-quick", "done");
  await bus.marked("working");
  await bus.supervise();
  await bus.push("b-quick", "later");
  await bus.reaches("later", "done");
  assert.equal(once.child.exitCode, null);
  bus.open("go");
  assert.equal((await once.done).stdout.match(/^OK: /gm).length, 2);
});

test("a dozen runs go side by side, and the supervisor says nothing but their starts and ends", async (t) => {
  const names = Array.from({ length: 12 }, (_, n) => `agent${n}`);
  const agents = names.map((name) => agent(name, "mark working; gate go", { wake_on: ["broadcast"] }));
  const bus = await rig(t, agents);
  writeFileSync(join(bus.dir, "roster.json"), JSON.stringify({ max_runs: 12, agents }));
  for (const name of names) await bus.call("register", { name });
  await bus.call("broadcast", { author: "agent0", scope: names.join(), message: "hello", wake: true });
  const once = bus.start("supervise", "--once");
  await bus.marked("working", 12);
  bus.open("go");
  const { stdout, stderr } = await once.done;
  assert.match(stdout, /^(OK: .*\n){12}$/);
  assert.match(stderr, /^(launched .*\n){12}$/);
});
