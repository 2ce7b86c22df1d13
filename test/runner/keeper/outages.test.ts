// The bus goes away while launches are under way.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { BusError } from "../../../lib/base/errors.ts";
import { prepareJob } from "../../../lib/runner/keeper/job.ts";
import { keep } from "../../../lib/runner/keeper/keeper.ts";
import { queueRun } from "../../../lib/runner/keeper/queue-run.ts";
import { shimIn } from "../../../lib/runner/shim.ts";
import { agent, eventually, GATED, isAlive, rig, test } from "../rig.ts";

/** The product goes through a hub, which is down at first. The test's own connection stays on the file. */
async function behindHub(t, agents) {
  // With no retries of single calls, every outage is one that the launcher has to ride out itself.
  const bus = await rig(t, agents, { IAB_RETRY: "0" });
  const probe = createServer();
  await new Promise((resolve) => probe.listen(0, "127.0.0.1", resolve));
  const { port } = probe.address();
  await new Promise((resolve) => probe.close(resolve));
  await bus.ok("hub", "init", "--name", `127.0.0.1:${port}`);
  async function serve() {
    const hub = bus.start("hub", "serve", "--listen", `127.0.0.1:${port}`);
    await eventually("the hub listens", () => /^OK/.test(hub.stdout()));
    return () => (process.kill(hub.child.pid, "SIGKILL"), hub.done);
  }
  return { ...bus, serve };
}

test("a supervisor rides out its hub being down at the start, in a run, and at the run's end", async (t) => {
  const bus = await behindHub(t, [
    agent("kimi", `${GATED}; mark published; gate leave; echo '{"total_cost_usd":2}'`),
  ]);
  await bus.push("kimi", "t1");
  const supervisor = await bus.supervise();
  await supervisor.says(/ERROR: /);
  let crash = await bus.serve();
  await bus.marked("working");
  const { agent_pid } = await bus.running("kimi");

  await crash();
  const [{ lock_until }] = await bus.call("openRuns", {});
  crash = await bus.serve();
  await eventually("a renewal", async () => (await bus.call("openRuns", {}))[0].lock_until > lock_until);
  bus.open("go");
  await bus.marked("published");

  await crash();
  bus.open("leave");
  await eventually("the agent has left", () => !isAlive(agent_pid));
  await bus.push("kimi", "t2");
  crash = await bus.serve();
  const { outcome, cost_usd } = await bus.ended("kimi");
  assert.deepEqual([outcome, cost_usd], ["ok", 2]);
  await bus.ended("kimi", 2);
  for (const id of ["t1", "t2"]) await bus.assertDoneOnce(id);

  await crash();
  process.kill(supervisor.child.pid, "SIGTERM");
  assert.equal((await supervisor.done).code, 0);
});

test("Ctrl-C with the hub down still ends the run, and a second one leaves the rest to the keeper", async (t) => {
  const bus = await behindHub(t, [agent("kimi", GATED)]);
  const crash = await bus.serve();
  await bus.push("kimi", "t1");
  const supervisor = await bus.supervise();
  await bus.marked("working");
  await crash();
  process.kill(supervisor.child.pid, "SIGINT");
  await eventually("the run's processes are gone", () => !bus.lines("kimi.pids").some(isAlive));
  await supervisor.says(/Ctrl-C again/);
  process.kill(supervisor.child.pid, "SIGINT");
  assert.equal((await supervisor.done).code, 130);
  await bus.serve();
  assert.equal((await bus.ended("kimi")).outcome, "stopped");
});

test("a worker waits for its hub, and renewals that fail cost neither the command nor its result", async (t) => {
  const bus = await behindHub(t, [{ name: "llama" }]);
  await bus.push("llama", "t1");
  const { command } = agent("llama", "mark working; gate go; cat").launch;
  const worker = bus.start("worker", "--lease", 1, "--", ...command, { env: { IAB_AGENT_NAME: "llama" } });
  const warnings = () => worker.stderr().match(/keeps trying/g)?.length;
  await eventually("it finds the hub down", () => warnings() === 1);
  const crash = await bus.serve();
  await bus.marked("working");
  await crash();
  await bus.reaches("t1", "queued");
  bus.open("go");
  await eventually("it cannot publish", () => warnings() === 2);
  await bus.serve();
  await bus.reaches("t1", "done");
  assert.equal(bus.lines("llama.starts").length, 1);
});

test("a keeper whose first reply is lost asks again, and runs the agent once", async (t) => {
  const bus = await rig(t, [agent("kimi", ":")]);
  await bus.push("kimi", "t1");
  const { session } = bus;
  const site = { session, shim: shimIn(session.project.dataDir), host: "desk", manual: false };
  let lost = 0;
  const lossy = {
    async call(name, ...rest) {
      const reply = await bus.call(name, ...rest);
      if (name === "beginRun" && lost++ === 0) throw new BusError("unavailable", "the connection broke");
      return reply;
    },
  };
  const job = prepareJob(site, { agent: "kimi", cwd: null });
  await keep(lossy, job, queueRun(lossy, job), new AbortController().signal, () => {});
  assert.equal(lost, 2);
  assert.equal(bus.lines("kimi.starts").length, 1);
  assert.deepEqual((await bus.runs()).map((run) => run.outcome), ["idle"]);
});

test("a file that is not a bus ends the supervisor, since waiting would not help", async (t) => {
  const bus = await rig(t, [agent("kimi", ":")]);
  writeFileSync(bus.path("notes.txt"), "not a database, but long enough to be taken for one. ".repeat(99));
  const { code, stdout } = await bus.run("supervise", "--db", bus.path("notes.txt"));
  assert.equal(code, 1);
  assert.match(stdout, /^ERROR: .*notes\.txt/);
});
