import assert from "node:assert/strict";
import * as v from "valibot";
import { shellWord } from "../../lib/base/shell.ts";
import { callerClaims } from "../../lib/bus/caller.ts";
import { CALLS } from "../../lib/connect/calls.ts";
import { readPairing } from "../../lib/project/pairing.ts";
import { readRecording } from "../clients/recordings.ts";
import { refused } from "../hub/rig.ts";
import { agent, QUICK } from "../runner/rig.ts";
import { callerOn, openConnection } from "../support/hub.ts";
import { freePort } from "../support/postgres.ts";
import { eventually } from "../support/scratch.ts";
import { NEWEST, onBothEngines, says, test, upgradeRig } from "./rig.ts";

const PATIENT = { IAB_RETRY: "2m" };

async function serve(iab) {
  const hub = iab.start("hub", "serve");
  await says(hub, /OK: serving/);
  return hub;
}

/** Has the release set `desk` up as a hub and serve it. Returns the hub's process and a member's project. */
async function releasedHub(t, desk) {
  const db = desk.env.IAB_DB ? ["--db", desk.env.IAB_DB] : [];
  delete desk.env.IAB_DB;
  await desk.old.ok("hub", "init", "--name", `127.0.0.1:${await freePort()}`, "--machine", "desk", ...db);
  const hub = await serve(desk.old);
  const member = await upgradeRig(t, PATIENT);
  await member.old.ok("join", await desk.old.ok("invite", "laptop"));
  return { hub, member };
}

/** The round of work that any member has to be able to do. */
async function pushClaimAndWait(iab) {
  const watch = iab.start("watch", "claude", "--on", "task");
  await eventually("claude listens", async () => (await iab.json("presence")).some((row) => row.listening));
  const push = iab.start("push", "claude", "asked", "é😀", "--wait");
  assert.equal(JSON.parse((await watch.done).stdout).signalled, true);
  assert.equal((await iab.json("claim", "claude")).payload, "é😀");
  await iab.ok("publish", "claude", "asked", "answered", "--attempt", "1");
  assert.equal((await push.done).stdout, "answered");
}

onBothEngines(
  "a new hub upgrades its bus under its released members, whose runs and calls go on",
  async (desk, t) => {
    const { hub, member } = await releasedHub(t, desk);
    // The hub's own machine is a member too, and its run uses the shim's copy there.
    Object.assign(desk.env, PATIENT);
    const { wake } = await desk.beginOldRun();

    assert.match((await desk.run("hub", "serve")).stdout, /^ERROR: the hub cannot listen/);
    assert.equal(await desk.format(), 1);
    hub.child.kill();
    await hub.done;
    await serve(desk);
    assert.equal(await desk.format(), NEWEST);
    desk.assertCopyIsOld();
    desk.finishRun();
    assert.match((await wake.done).stdout, /^OK: kimi's run .*settled 1 task/);

    await member.old.ok("register", "claude");
    await pushClaimAndWait(member.old);
    await member.old.ok("push", "quick", "launched", "x");
    assert.match(await member.old.ok("wake", "quick"), /settled 1 task/);
  },
);

test("a new hub waits for a run of the release that has its database open", async (t) => {
  const desk = await upgradeRig(t);
  const { wake, run } = await desk.beginOldRun();
  await desk.ok("hub", "init", "--name", `127.0.0.1:${await freePort()}`);
  const hub = desk.start("hub", "serve");
  await says(hub, new RegExp(`waits for kimi's run ${run.id}`));
  desk.finishRun();
  assert.equal((await wake.done).code, 0);
  await says(hub, /OK: serving/);
  assert.equal(await desk.format(), NEWEST);
});

test("a new member does through a released hub all that the release could", async (t) => {
  const desk = await upgradeRig(t);
  const { member } = await releasedHub(t, desk);
  await member.ok("register", "claude");
  await pushClaimAndWait(member);
  await member.ok("push", "quick", "launched", "x");
  assert.match(await member.ok("wake", "quick", "--dry-run"), /^DRY_RUN/);
  assert.match(await member.ok("wake", "quick"), /settled 1 task/);
  const supervisor = member.start("supervise");
  await member.ok("push", "kimi", "held", "x");
  await says(supervisor, /launched kimi/);
  assert.match(await member.ok("stop", "kimi"), /has ended/);
  const commands = [
    "status",
    "state",
    "tasks",
    "log",
    "runs",
    "budget",
    "machines",
    "show held",
    "poll claude",
  ];
  for (const line of [...commands, "resume kimi", "cancel held", "requeue held --to claude", "channel"]) {
    await member.ok(...line.split(" "));
  }
  assert.match(await desk.ok("prune", "--older-than", "0"), /removed 2 tasks/);
  assert.equal(await desk.format(), 1);
});

test("through a released hub, what a new keeper or worker reads is reported as far as it fits", async (t) => {
  const { member } = await releasedHub(t, await upgradeRig(t));
  const print = (name, lines?) =>
    `printf '%s\\n' ${readRecording(name).stdout.split("\n", lines).map(shellWord).join(" ")}`;
  member.writeRoster([
    agent("works", `${print("claude-ok")}; ${QUICK}`),
    agent("limited", `${print("claude-limit")}; exit 1`),
    agent("stalls", `${print("claude-ok", 1)}; gate never`, { idle_timeout: 1 }),
    agent("worker", print("opencode-ok"), { mode: "worker" }),
    agent("refused", "exit 75", { mode: "worker", limit_exit_codes: [75] }),
  ]);
  const expected = {
    works: ["ok", /settled 1 task/],
    limited: ["failed", /hit your 5-hour limit/],
    stalls: ["timeout", /printed nothing/],
    worker: ["ok", /settled 1 task/],
    refused: ["failed", /settled nothing/],
  };
  for (const name of Object.keys(expected)) await member.ok("push", name, name, "x");
  await member.run("supervise", "--once");
  const runs = await member.json("runs");
  for (const [name, [outcome, detail]] of Object.entries(expected)) {
    const run = runs.find(({ agent }) => agent === name);
    assert.equal(run.outcome, outcome, name);
    assert.match(run.detail, detail);
    if (outcome === "ok") assert.ok(run.cost_usd > 0, name);
  }
});

test("a released hub refuses, before any effect, an operation, input or claim that it would drop", async (t) => {
  const { member } = await releasedHub(t, await upgradeRig(t));
  const call = callerOn(openConnection(t, readPairing(member.env.IAB_HOME)));
  // This process now plays a later version, by adding to its schemas as that version would.
  const add = (table, key, value) => {
    table[key] = value;
    t.defer(() => delete table[key]);
  };
  add(CALLS.push.input.entries, "colour", v.optional(v.string(), "none"));
  add(callerClaims.entries, "mood", v.optional(v.string()));
  const task = { agent: "claude", task_id: "t", payload: "x".repeat(4_000_000) };
  await call("register", { name: "claude" });

  await refused(call("plans"), /too old for plans\. .*Upgrade iab on the hub/, "unsupported");
  await refused(call("push", { ...task, colour: "red" }), /too old for push with colour\./, "unsupported");
  await refused(call("push", task, { mood: "good" }), /push with caller\.mood\./, "unsupported");
  assert.deepEqual((await call("tasks")).items, []);
  assert.equal((await call("push", { ...task, colour: "none" })).state, "queued");
});
