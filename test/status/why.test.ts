import assert from "node:assert/strict";
import { behaviour } from "../support/backends.ts";
import { cast, HOUR, launchable, shorthand, timeIn } from "../bus/shorthand.ts";

async function explains({ show }, id, words, command) {
  const { why, next } = await show(id);
  for (const part of [words].flat()) assert.ok(why.includes(part), `"${part}" is not in: ${why}`);
  assert.equal(next, `iab ${command}`);
  assert.ok(why.endsWith(next), why);
}

async function queued(bus, entry) {
  const agents = await cast(bus, entry);
  await agents.push("a", "t", { max_attempts: 1 });
  return agents;
}

const supervise = ({ call }, host) => call("reportSupervisor", { id: host, host });

behaviour("why: claimed until when, blocked on what, failed, cancelled, done", async (bus) => {
  const agents = await queued(bus, "a");
  await agents.push("a", "next", { after: ["t"] });
  await agents.push("a", "last", { after: ["next"] });
  await agents.claim("a");
  await explains(agents, "t", `claimed by a (attempt 1) until ${timeIn(bus, 900)}`, "result t --wait");
  await explains(agents, "next", "blocked on t (claimed)", "show t");
  await agents.publish("a", "t", { content: "ERROR: no" });
  await explains(agents, "t", "failed", "requeue t");
  await explains(agents, "next", "blocked on t, which is failed", "requeue t");
  await explains(agents, "last", "blocked on t, further upstream, which is failed", "requeue t");
  await agents.call("cancel", { task_id: "last" });
  await explains(agents, "last", "cancelled", "requeue last");
  await agents.push("a", "draft");
  await agents.push("a", "final", { replaces: "draft" });
  await explains(agents, "draft", "replaced by final", "show final");
  await agents.publish("a", "next", { force: true });
  await explains(agents, "next", "done", "result next");
});

behaviour("why: nobody listening and no launch block, which push says too", async (bus) => {
  const agents = await queued(bus, "a");
  await explains(agents, "t", ["nobody is listening", "no launch block"], "claim a");
  await explains(shorthand(bus.call), "t", "no roster", "claim a");
  const broken = shorthand(bus.as({ roster: [{ name: "a", problem: "bad" }] }));
  await explains(broken, "t", "roster entry is broken", "wake a --dry-run");
  assert.match((await shorthand(bus.as({ program: "npx iab" })).push("a", "u")).warning, /npx iab claim a$/);
  await agents.call("listen", { agent: "a", id: "w" });
  await explains(agents, "t", "which is listening", "result t --wait");
  assert.equal((await agents.push("a", "v")).warning, null);
});

behaviour("why: no supervisor, or one that has gone silent", async (bus) => {
  const agents = await queued(bus, launchable("a"));
  await explains(agents, "t", "no supervisor is running", "supervise");
  await supervise(agents, "desk");
  await explains(agents, "t", "about to launch", "result t --wait");
  assert.equal((await agents.push("a", "u")).warning, null);
  bus.advance(HOUR);
  await explains(agents, "t", "no supervisor is running", "supervise");
});

behaviour("why: another host", async (bus) => {
  const agents = await queued(bus, launchable("a", { host: "tower" }));
  await supervise(agents, "desk");
  await explains(agents, "t", "only tower launches it", "supervise");
  await supervise(agents, "tower");
  await explains(agents, "t", "supervisor on tower", "result t --wait");
});

behaviour("why: grace, pause, back-off and loop breaker, with the time each ends", async (bus) => {
  const agents = await queued(bus, launchable("a", { maxWakesPerHour: 1 }));
  await agents.call("heartbeat", { agent: "a" });
  await explains(agents, "t", `grace until ${timeIn(bus, 60)}`, "claim a");
  await agents.call("pause", { agent: "a" });
  await explains(agents, "t", ["paused", "no supervisor"], "resume a");
  await agents.call("resume", { agent: "a" });
  bus.advance(60);
  await agents.begin("a", "r");
  await explains(agents, "t", "run r is open", "runs a");
  await explains(shorthand(bus.call), "t", "run r is open", "runs a");
  await agents.end("r");
  await explains(agents, "t", `back-off until ${timeIn(bus, 30)}`, "resume a");
  bus.advance(30);
  await explains(agents, "t", ["loop breaker", timeIn(bus, HOUR - 30)], "runs a");
});

behaviour("why: a spent budget, with the time it renews", async (bus) => {
  const agents = await queued(bus, { name: "a", capUsd: 0, period: "day" });
  await explains(agents, "t", [`spent until ${timeIn(bus, 12 * HOUR)}`, "no fallback"], "budget a --reset");
});

behaviour("why: held by a run, then dead, with that run's log", async (bus) => {
  const agents = await queued(bus, launchable("a"));
  await agents.begin("a", "r");
  await agents.inRun("r").claim("a");
  await explains(agents, "t", ["until run r ends", timeIn(bus, 6 * HOUR)], "result t --wait");
  await agents.end("r", { outcome: "failed" });
  await explains(agents, "t", ["dead", "/logs/r.log on desk"], "requeue t");
});
