import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, DAY, has, HOUR, launchable, refused, shorthand } from "../shorthand.ts";

const needs = async ({ call }) => (await call("overview")).attention;

behaviour("instances that a run registers count against their maker's hourly limit", async (bus) => {
  const agents = await cast(bus, launchable("a", { maxWakesPerHour: 2 }), launchable("other"));
  await agents.push("a", "t0");
  for (const [n, agent] of ["a", "a@1"].entries()) {
    has(await agents.begin(agent, `r${n}`), { verdict: "LAUNCH" });
    const inside = agents.inRun(`r${n}`);
    await inside.call("register", { name: `a@${n + 1}` });
    await inside.call("register", { name: `other@${n}` });
    await inside.push(`a@${n + 1}`, `t${n + 1}`);
    await inside.finish(agent, `t${n}`);
    await agents.end(`r${n}`);
  }
  for (const agent of ["a", "other@1", "other"]) await agents.push(agent, `for-${agent}`);
  for (const agent of ["a", "a@2", "other@1"]) has(await agents.decide(agent), { cause: "loop_breaker" });
  assert.match((await agents.show("t2")).why, /max_wakes_per_hour 2 of a, whose run registered it/);
  has(await agents.decide("other"), { verdict: "LAUNCH" });
  await agents.call("register", { name: "other@1" });
  has(await agents.decide("other@1"), { verdict: "LAUNCH" });
  bus.advance(HOUR);
  has(await agents.decide("a@2"), { verdict: "LAUNCH" });
});

behaviour("an instance that a sibling's run registers comes under that sibling's cap", async (bus) => {
  const roster = [launchable("a"), { name: "a@shop", capUsd: 1 }];
  const [agents, inside] = [shorthand(bus.as({ roster })), shorthand(bus.as({ roster, run: "r" }))];
  await agents.push("a@shop", "t");
  await agents.begin("a@shop", "r");
  await inside.call("register", { name: "a@free" });
  await agents.push("a@free", "u");
  await agents.finish("a@free", "u", { cost_usd: 1 });
  has(await agents.budget("a@free"), { account: "a@shop", shared_by: ["a@free", "a@shop"], at_cap: true });
});

behaviour("a harness's pause holds every instance, also later ones, and no run can lift it", async (bus) => {
  const roster = [launchable("claude"), launchable("kimi")];
  const agents = shorthand(bus.as({ roster, workspace: "x" }));
  const add = async (name) => (await agents.call("register", { name }), agents.push(name, name));
  const causes = async () => column((await agents.call("planLaunches", { host: "desk" })).decisions, "cause");
  for (const name of ["claude@x", "claude@y", "kimi"]) await add(name);
  has(await agents.call("pause", { agent: "claude" }), { agent: "claude" });
  await add("claude@z");
  assert.deepEqual(await causes(), ["pause", "pause", "pause", "signal"]);
  await agents.begin("kimi", "k");
  for (const input of [{}, { agent: "claude" }]) {
    await refused(bus.as({ run: "k" })("resume", input), "forbidden");
  }
  await agents.call("resume", { agent: "claude@y" });
  assert.deepEqual(await causes(), ["pause", "signal", "pause", "run_open"]);
  await agents.call("resume", { agent: "claude" });
  for (const name of ["claude@x", "claude@z"]) await agents.begin(name, name);
  has(await agents.call("stop", { agent: "claude" }), { runs: ["claude@x", "claude@z"] });
  await agents.call("resume");
  await agents.call("pause", { agent: "claude@y" });
  await add("claude@zz");
  has(await agents.decide("claude@zz"), { verdict: "LAUNCH" });
});

behaviour("a machine has eight runs at once, and who has waited longest is next", async (bus) => {
  const names = [..."jihgfedcba"];
  const agents = await cast(bus, ...names.map((name) => launchable(name)));
  await agents.call("reportSupervisor", { id: "s", host: "desk" });
  for (const name of names) await agents.push(name, name).then(() => bus.advance(1));
  await agents.push("j", "j-again");
  const verdicts = [];
  for (const name of names.slice(0, 9)) verdicts.push((await agents.begin(name, name)).verdict);
  assert.deepEqual(verdicts, [...Array(8).fill("LAUNCH"), "BUSY"]);
  has(await agents.begin("a", "a", { task_id: "a", host: "DESK.lan" }), {
    verdict: "BUSY",
    cause: "machine_full",
  });
  has(await agents.decide("a", { host: "tower" }), { verdict: "LAUNCH" });
  assert.match((await agents.show("a")).why, /waits its turn, since desk is at its max_runs of 8/);
  assert.deepEqual(await needs(agents), []);
  await agents.inRun("j").finish("j", "j");
  await agents.end("j");
  const { decisions, room } = await agents.call("planLaunches", { host: "desk" });
  const due = decisions.filter(({ verdict }) => verdict === "LAUNCH").sort((a, b) =>
    a.due_since - b.due_since
  );
  assert.deepEqual([room, column(due, "agent")], [1, ["b", "a", "j"]]);
});

behaviour("what a clock that ran a year ahead has stamped holds nothing", async (bus) => {
  const agents = await cast(
    bus,
    launchable("a", { maxWakesPerHour: 1 }, { capUsd: 2, period: "day" }),
    launchable("b"),
  );
  bus.advance(365 * DAY);
  await agents.push("a", "t");
  await agents.begin("a", "r");
  await agents.end("r", { outcome: "failed", cost_usd: 1 });
  await agents.call("heartbeat", { agent: "a" });
  await agents.call("listen", { agent: "a", id: "w" });
  await agents.call("reportSupervisor", { id: "s", host: "desk" });
  await agents.push("b", "u");
  await agents.begin("b", "open");
  bus.advance(-365 * DAY);
  has(await agents.decide("a"), { verdict: "LAUNCH" });
  has(await agents.budget("a"), { spent_usd: 0 });
  has(await agents.presence("a"), { listening: false });
  assert.deepEqual(column(await needs(agents), "kind"), ["stuck", "unserved"]);
});
