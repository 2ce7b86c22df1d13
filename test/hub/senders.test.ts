import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { column, has, shorthand } from "../bus/shorthand.ts";
import { callerOn, openConnection, startTestHub } from "../support/hub.ts";
import { test } from "../support/scratch.ts";
import { hubMachine, refused } from "./rig.ts";

const POOL = "lab@general";
const NOT_ACCEPTED = /kimi@lab does not accept/;

async function guardedHub(t) {
  const hub = await startTestHub(t, { accepts_from: { "kimi@*": ["claude@*", "machine:desk"] } });
  const machines = {};
  for (const [name, role] of [["desk", "admin"], ["lab", "member"], ["laptop", "member"]]) {
    const call = callerOn(openConnection(t, await hub.pair(name, role)));
    machines[name] = (agent, more) => shorthand((name, input) => call(name, input, { agent, ...more }));
  }
  const [kimi, claude, codex] = [
    machines.lab("kimi@lab"),
    machines.lab("claude@lab"),
    machines.laptop("codex"),
  ];
  for (const [agent, name] of [[kimi, "kimi@lab"], [claude, "claude@lab"], [codex, "codex"]]) {
    await agent.call("register", { name });
  }
  await kimi.call("signals", { agent: POOL });
  return { ...machines, kimi, claude, codex };
}

test("accepts_from covers every way to put work or words in front of an agent", async (t) => {
  const { desk, laptop, kimi, claude, codex } = await guardedHub(t);
  await claude.push("kimi@lab", "by-name");
  await desk().push("kimi@lab", "by-machine");
  await refused(codex.push("kimi@lab", "t"), NOT_ACCEPTED);
  await refused(laptop().push("kimi@lab", "t"), NOT_ACCEPTED);
  await refused(codex.call("notify", { author: "codex", agent: "kimi@lab", message: "hi" }), NOT_ACCEPTED);
  has(await codex.call("broadcast", { author: "codex", message: "all", scope: "*@lab" }), {
    recipients: ["claude@lab"],
    refused: ["kimi@lab"],
  });
  await codex.call("announce", { author: "codex", topic: "x", message: "unwanted" });
  await claude.call("announce", { author: "claude@lab", topic: "x", message: "wanted" });
  assert.deepEqual(column((await kimi.call("channel", { agent: "kimi@lab" })).items, "message"), ["wanted"]);
  assert.deepEqual(await kimi.mail("kimi@lab"), []);

  await codex.push("codex", "own");
  await refused(codex.call("requeue", { task_id: "own", to: "kimi@lab" }), NOT_ACCEPTED);
  await refused(laptop("claude@lab").call("requeue", { task_id: "own", to: "kimi@lab" }), NOT_ACCEPTED);
  await claude.push("kimi@lab", "next", { after: ["own"] });
  await refused(codex.push("codex", "swap", { replaces: "own" }), NOT_ACCEPTED);
  await codex.fail("codex", "own");
  await desk().call("requeue", { task_id: "own", to: "kimi@lab" });
  await kimi.fail("kimi@lab", "own");
  await refused(codex.call("answer", { task_id: "own", text: "do this instead" }), NOT_ACCEPTED);

  const agents = ["kimi@lab"];
  const tasks = [{
    id: "x",
    title: "x",
    text: "x",
    fingerprint: "x",
    after: [],
    agents,
    reviewers: [],
    tested: true,
  }];
  const terms = { revision: "abc", source: [], review: "off", parallel: 1, rounds: 1, agents, providers: {} };
  const plan = { name: "p", host: "lab", repository: "/r", base: "0".repeat(40), terms, tasks };
  await refused(codex.call("pushPlan", plan), NOT_ACCEPTED);
  await claude.call("pushPlan", plan);
});

test("a shared queue and a fallback pass on only what the agent accepts, and binding follows the taker", async (t) => {
  const { desk, kimi, claude, codex } = await guardedHub(t);
  await codex.push(POOL, "unwanted");
  await claude.push(POOL, "wanted");
  await refused(codex.claim(POOL, { by: "kimi@lab" }), /kimi@lab is bound to the machine lab/);
  has(await kimi.claim(POOL, { by: "kimi@lab" }), { task_id: "wanted" });
  assert.equal(await kimi.claim(POOL, { by: "kimi@lab" }), null);
  has(await kimi.call("signals", { agent: POOL }), { signalled: false });
  await refused(codex.publish(POOL, "wanted"), /kimi@lab is bound/);
  await refused(codex.call("decline", { agent: POOL, task_id: "wanted", reason: "no" }), /kimi@lab is bound/);
  has(await codex.claim(POOL, { by: "codex" }), { task_id: "unwanted" });

  await desk(undefined, { roster: [{ name: "spent", capUsd: 0, fallback: "kimi@lab" }] }).call("register", {
    name: "spent",
  });
  has(await claude.push("spent", "moves"), { agent: "kimi@lab" });
  const stays = await codex.push("spent", "stays");
  assert.equal(stays.agent, "spent");
  assert.match(stays.warning, /kimi@lab does not accept work from that sender/);
});

test("a hub reads accepts_from from its settings, keeps it through hub init, and does not start on a slip", async (t) => {
  const desk = await hubMachine(t, { agents: [{ name: "kimi" }] });
  const file = join(desk.env.IAB_HOME, "hub", "hub.json");
  const set = (accepts_from) =>
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), accepts_from }));
  set({ "kimi@*": "claude@*" });
  assert.match(
    (await desk.run("hub", "serve")).stdout,
    /^ERROR: accepts_from in .*hub\.json cannot be read at "claude@\*"/,
  );
  set({ "Kimi@*": ["claude@*"] });
  await desk.ok("hub", "init", "--name", `127.0.0.1:${desk.port}`);
  await desk.serve();
  assert.match((await desk.run("push", "kimi", "t", "x")).stdout, /^ERROR: kimi does not accept/);
  await desk.ok("push", "kimi", "t", "x", { env: { IAB_AGENT_NAME: "claude@shop" } });
  const { stderr } = await desk.run("invite", "laptop", "--role", "admin", "--ttl", "172800");
  assert.ok(Date.parse(/before (\S+)\. It pairs one admin/.exec(stderr)[1]) > Date.now() + 86400_000);
});
