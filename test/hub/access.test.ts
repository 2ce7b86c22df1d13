import assert from "node:assert/strict";
import { CALLS } from "../../lib/connect/calls.ts";
import { test } from "../support/scratch.ts";
import { refused, threeMachines, untilListening } from "./rig.ts";

const RULES = [
  "actsAs",
  "readsAs",
  "identifiesAs",
  "registers",
  "holdsTask",
  "ownsTask",
  "controlsAgent",
  "controlsRun",
];
const KEEPER = { host: "any", keeper_pid: 1, keeper_birth: "b", log: "/log" };
const BOUND = /kimi is bound to the machine laptop.* iab bind kimi \w+$/;
const MEMBER = /is a member/;

function launchable(name, host = undefined) {
  return {
    name,
    launch: { host, wakeOn: ["task"], maxWakesPerHour: 4, graceSeconds: 0, timeoutSeconds: 60 },
  };
}

async function bindings(call) {
  return Object.fromEntries(
    (await call("machines")).flatMap(({ machine, agents }) => agents.map((a) => [a, machine])),
  );
}

async function folderOf(call, agent) {
  return (await call("presence")).find((row) => row.agent === agent).cwd;
}

test("every operation has an access rule that names one of its inputs", () => {
  for (const [name, definition] of Object.entries(CALLS)) {
    const { access, input } = definition;
    const rules = typeof access === "function"
      ? [{ agent: "a" }, { force: true, agent: "a" }, { agent: "m@general" }, { agent: "m@general", by: "a" }]
        .map((given) =>
          access(Object.fromEntries(Object.entries(given).filter(([key]) => key in input.entries)))
        )
      : [access];
    for (const rule of rules.filter((rule) => rule !== "paired" && rule !== "admin")) {
      const parts = Object.entries(rule ?? {});
      const isUsable = ([kind, field]) => RULES.includes(kind) && field in input.entries;
      assert.ok(parts.length > 0 && parts.every(isUsable), `${name} has no usable access rule`);
    }
  }
});

test("only its own machine acts as an agent, admins included", async (t) => {
  const { desk, laptop, tower } = await threeMachines(t);
  await laptop("register", { name: "kimi", cwd: "/laptop" });
  await tower("push", { agent: "kimi", task_id: "t1", payload: "x" });
  await laptop("claim", { agent: "kimi" });
  const [agent, author, task_id, message] = ["kimi", "kimi", "t1", "hi"];
  const before = await desk("events");
  for (const other of [tower, desk]) {
    for (
      const [name, input, claims] of [
        ["claim", { agent }],
        ["publish", { agent, task_id, content: "x" }],
        ["extend", { task_id }],
        ["release", { task_id, attempt: 1 }],
        ["poll", { agent }],
        ["poll", { agent, since_seq: 0 }],
        ["channel", { agent }],
        ["waitSignal", { agent, timeout_seconds: 60 }],
        ["heartbeat", { agent }],
        ["touch", { agent }],
        ["notify", { author, agent, message }],
        ["broadcast", { author, message }],
        ["announce", { author, topic: "t", message }],
        ["push", { agent, task_id: "t2", payload: "x", sender: "kimi" }],
        ["push", { agent, task_id: "t2", payload: "x" }, { agent }],
        ["beginRun", { id: "r", agent, ...KEEPER }, { roster: [launchable(agent)] }],
        ["register", { name: agent, cwd: "/elsewhere" }],
        ["register", { name: agent, model: "other" }],
      ]
    ) await refused(other(name, input, claims), BOUND);
  }
  assert.deepEqual(await desk("events"), before);
  assert.equal(await folderOf(desk, agent), "/laptop");
  assert.equal((await tower("waitSignal", { agent, timeout_seconds: 0 })).agent, agent);
  assert.equal((await desk("publish", { agent, task_id, content: "x", force: true })).status, "done");
});

test("a bare name cannot reach another machine's instance", async (t) => {
  const { laptop, tower } = await threeMachines(t);
  await laptop("register", { name: "kimi@shop" });
  const shop = { workspace: "shop", agent: "kimi" };
  await refused(tower("claim", { agent: "kimi" }, shop), /kimi@shop is bound/);
  await tower("register", { name: "kimi" });
  await refused(tower("touch", { agent: "kimi" }, shop), /kimi@shop is bound/);
});

test("a member is refused what is an admin's, whatever role it claims", async (t) => {
  const { desk, laptop, tower } = await threeMachines(t);
  await laptop("register", { name: "kimi" });
  await desk("register", { name: "kimi" }, { roster: [{ name: "kimi", capUsd: 5 }] });
  await desk("push", { agent: "kimi", task_id: "t1", payload: "x" });
  for (
    const [name, input] of [
      ["publish", { agent: "kimi", task_id: "t1", content: "x", force: true }],
      ["bind", { agent: "kimi", machine: "tower" }],
      ["invite", { name: "friend", secret_hash: "0".repeat(64) }],
      ["revoke", { name: "desk" }],
      ["resetBudget", { agent: "kimi" }],
      ["pause", {}],
      ["resume", {}],
    ]
  ) await refused(laptop(name, input, { role: "admin", machine: "desk" }), MEMBER);
  for (const member of [laptop, tower]) {
    const raised = await member("register", { name: "kimi" }, { roster: [{ name: "kimi", capUsd: 500 }] });
    assert.deepEqual(raised.budgets_not_copied, ["kimi"]);
  }
  assert.equal((await desk("budgets", { agent: "kimi" })).items[0].cap_usd, 5);
});

test("a task is its sender's, its target's and the admins' to take back", async (t) => {
  const { desk, laptop, tower } = await threeMachines(t);
  await laptop("register", { name: "kimi" });
  const push = (call, task_id, more) => call("push", { agent: "kimi", task_id, payload: "x", ...more });
  await push(desk, "theirs");
  await refused(tower("cancel", { task_id: "theirs" }), MEMBER);
  await refused(push(tower, "new", { replaces: "theirs" }), MEMBER);
  await laptop("cancel", { task_id: "theirs" });
  await refused(tower("requeue", { task_id: "theirs" }), MEMBER);
  await push(tower, "own");
  await tower("cancel", { task_id: "own" });
  assert.equal((await desk("requeue", { task_id: "own" })).state, "queued");
});

test("an agent's holds and runs belong to its machine, and it moves only between runs", async (t) => {
  const { desk, laptop, tower } = await threeMachines(t);
  const claims = { roster: [launchable("kimi")] };
  await desk("push", { agent: "kimi", task_id: "t1", payload: "x" }, claims);
  await laptop("beginRun", { id: "r", agent: "kimi", ...KEEPER }, claims);
  const end = { id: "r", outcome: "ok", detail: "exit 0" };
  for (const name of ["pause", "resume", "stop"]) await refused(tower(name, { agent: "kimi" }), MEMBER);
  await refused(tower("endRun", end), MEMBER);

  await tower("register", { name: "own" });
  await tower("push", { agent: "own", task_id: "t2", payload: "x" });
  await tower("claim", { agent: "own" }, { run: "r" });
  await tower("publish", { agent: "own", task_id: "t2", content: "x", cost_usd: 9 }, { run: "r" });
  assert.equal((await desk("readRun", { id: "r" })).cost_usd, null);

  await refused(desk("bind", { agent: "kimi", machine: "tower" }), /is in run r/, "conflict");
  await laptop("endRun", end);
  await refused(desk("bind", { agent: "kimi", machine: "towel" }), /desk, laptop, tower/, "not_found");
  await desk("bind", { agent: "kimi", machine: "tower" });
  assert.equal((await tower("claim", { agent: "kimi" })).task_id, "t1");
});

test("an agent is bound by its own entry's host on an admin's word, else by acting", async (t) => {
  const { desk, laptop, tower } = await threeMachines(t);
  const claims = { roster: [launchable("kimi", "Laptop.example.org"), launchable("free")] };
  await desk("register", { name: "kimi" }, claims);
  await desk("register", { name: "kimi@shop" }, claims);
  await desk("push", { agent: "free", task_id: "t1", payload: "x" }, claims);
  await tower("poll", { agent: "free", since_seq: 0 });
  await tower("signals", { agent: "free" });
  assert.deepEqual(await bindings(desk), { kimi: "laptop" });
  await laptop("poll", { agent: "free" });
  await tower("heartbeat", { agent: "kimi@shop" });
  assert.deepEqual(await bindings(desk), { kimi: "laptop", free: "laptop", "kimi@shop": "tower" });
});

test("a name that the bus does not know can send and be touched, and binds nothing", async (t) => {
  const { desk, laptop, tower } = await threeMachines(t);
  await laptop("register", { name: "kimi" });
  await tower("push", { agent: "kimi", task_id: "t1", payload: "x" }, { agent: "visitor" });
  assert.deepEqual(await tower("touch", { agent: "visitor" }), { known: false });
  assert.deepEqual((await desk("state")).agents, ["kimi"]);
});

test("an instance gets its folder from its own machine only", async (t) => {
  const { desk, laptop, tower } = await threeMachines(t);
  const from = (projectDir) => ({ workspace: "shop", projectDir, roster: [{ name: "kimi@shop" }] });
  await tower("push", { agent: "kimi", task_id: "t1", payload: "x" }, from("/tower/shop"));
  assert.equal(await folderOf(desk, "kimi@shop"), null);
  await laptop("claim", { agent: "kimi" }, from("/laptop/shop"));
  assert.equal(await folderOf(desk, "kimi@shop"), "/laptop/shop");
  await desk("bind", { agent: "kimi@shop", machine: "tower" });
  await laptop("register", { name: "kimi@shop" }, from("/laptop/shop"));
  assert.equal(await folderOf(desk, "kimi@shop"), null);
});

test("revoking a machine ends its open waits and refuses its next call", async (t) => {
  const { desk, laptop } = await threeMachines(t);
  await laptop("register", { name: "kimi" });
  await laptop("push", { agent: "kimi", task_id: "t1", payload: "x" });
  const ended = Promise.all([
    refused(laptop("waitResult", { task_id: "t1" }), /revoked/),
    refused(laptop("waitSignal", { agent: "kimi", on: "notification", timeout_seconds: 3600 }), /revoked/),
  ]);
  await untilListening(desk, "kimi");
  assert.deepEqual(await desk("revoke", { name: "laptop" }), { machine: "laptop", agents: ["kimi"] });
  await ended;
  await refused(laptop("state"), /revoked/);
});

test("moving an agent ends the wait of its former machine", async (t) => {
  const { desk, laptop } = await threeMachines(t);
  await laptop("register", { name: "kimi" });
  const ended = refused(laptop("waitSignal", { agent: "kimi", timeout_seconds: 3600 }), /machine tower/);
  await untilListening(desk, "kimi");
  await desk("bind", { agent: "kimi", machine: "tower" });
  await ended;
});
