// Freezes a bus of the current format with every kind of row. Run it once, when a format is released.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { connectToStore } from "../../lib/connect/local.ts";
import { addMachine } from "../../lib/bus/machines/machines.ts";
import { noteResultWait } from "../../lib/bus/runs/stuck-runs.ts";
import { MIGRATIONS } from "../../lib/store/schema.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { AGENTS, answersOf, callsOn, FROZEN_AT } from "./frozen-bus.ts";
import { planOn } from "../plans/state/rig.ts";
import { fingerprintOf } from "../support/migrations.ts";

const folder = mkdtempSync(join(tmpdir(), "iab-freeze-"));
let now = FROZEN_AT - 60_000;
const store = await openSqlite(join(folder, "bus.db"), { clock: () => now });
const dispatcher = connectToStore(store);
const call = callsOn(dispatcher);
const launch = { wakeOn: ["task"], maxWakesPerHour: 4, graceSeconds: 0, timeoutSeconds: 3600 };
const roster = [{ name: "codex", launch }, { name: "capped", capUsd: 1, fallback: "claude" }];
const push = (agent, task_id, more = {}) =>
  call("push", { agent, task_id, payload: `${task_id}\r\n😀`, ...more });
const settle = async (agent, task_id, content, more = {}) => {
  const { attempts: attempt } = await call("claim", { agent, task_id });
  await call("publish", { agent, task_id, content, attempt, ...more });
};
const begin = (id) =>
  call("beginRun", {
    id,
    agent: "codex",
    host: "desk",
    manual: true,
    keeper_pid: 4242,
    keeper_birth: "boot/ns/1",
    log: `/logs/${id}.log`,
  }, { roster });

for (const name of AGENTS) {
  await call("register", { name, description: name, cwd: "/shop", model: "m" }, { roster });
}
await push("claude", "done", { sender: "kimi@shop", priority: 5 });
await settle("claude", "done", "the result\r\n😀", { cost_usd: 0.25 });
for (const id of ["failed", "retried"]) {
  await push("claude", id, { sender: "kimi@shop" });
  await settle("claude", id, "ERROR: no");
}
await call("requeue", { task_id: "retried", to: "capped" });
await push("capped", "handed");
await settle("capped", "retried", "second try", { cost_usd: 1.5 });
await push("kimi@shop", "dead", { max_attempts: 1, sender: "claude" });
await call("claim", { agent: "kimi@shop", lease_seconds: 1 });
now += 2000;
await push("claude", "cancelled");
await push("claude", "forced", { replaces: "cancelled" });
await call("publish", { agent: "codex", task_id: "forced", content: "by force", force: true });
await push("claude", "claimed");
await call("claim", { agent: "claude", task_id: "claimed" });
await call("extend", { task_id: "claimed", lease_seconds: 3600 });
await push("kimi@shop", "blocked", { after: ["done", "claimed"] });
await push("kimi@shop", "review", { review_of: ["done"] });
await push("claude", "queued-é");

await push("codex", "in-run");
await begin("ended");
await call("endRun", { id: "ended", outcome: "failed", detail: "exit 1", tokens: 1200 });
await begin("open");
await call("claim", { agent: "codex" }, { run: "open" });
await call("reportSupervisor", { id: "s", host: "desk" });
await store.write((tx) => noteResultWait.run(tx, { run: "open" }, { id: "wait", task_id: "claimed" }));
await call("register", { name: "desk@general" });
await push("desk@general", "declined");
await call("decline", { agent: "desk@general", task_id: "declined", reason: "not mine", by: "claude" });

// A plan with a task that is merged, one that asks, one that met a limit, and one that waits.
const inPlans = (claims) => (name, input) => call(name, input, { ...claims, projectDir: "/plans" });
const plan = await planOn({ call: inPlans(), as: inPlans, now: () => now }, {
  names: ["writer", "checker"],
  ids: ["merged", "asks", "limited", { id: "waits", after: ["asks"] }],
  terms: { parallel: 1 },
});
await plan.step(undefined, { cost_usd: 0.5 });
for (const kind of ["verify", "review", "merge"]) assert.match(await plan.step(), new RegExp(kind));
await plan.step({ outcome: "question", text: "Which port?\r\n😀", saved: true });
await plan.step(...plan.limit(1));
await plan.begin();
await plan.serve();
await call("takeAlert");

await call("pause", { agent: "capped" });
await call("pause", {});

await call("broadcast", { author: "claude", message: "who?", wake: true });
await call("poll", { agent: "codex" });
await call("notify", { author: "codex", agent: "claude", message: "me", reply_to: 1 }, { request: "key-1" });
await call("announce", { author: "claude", topic: "news", message: "first" });
await call("channel", { agent: "codex" });
await call("announce", { author: "claude", topic: "news", message: "second" });
await store.write((tx) => addMachine(tx, "desk", "admin", "0".repeat(64)));
await call("invite", { name: "laptop", secret_hash: "1".repeat(64) });
await call("bind", { agent: "claude", machine: "desk" });
now = FROZEN_AT;
await call("heartbeat", { agent: "claude", capabilities: { languages: ["go"] } });
await call("listen", { agent: "kimi@shop", id: "w" });

await store.read(async (tx) => {
  for (const { name } of await tx.all("SELECT name FROM sqlite_schema WHERE type = 'table'")) {
    assert.ok(await tx.get(`SELECT 1 FROM ${name}`), `the table ${name} has no row`);
  }
});
const frozen = {
  migration: await fingerprintOf(MIGRATIONS.at(-1)),
  answers: await answersOf(call),
};
await dispatcher.close();
const save = (ending, content) =>
  writeFileSync(new URL(`format-${MIGRATIONS.length}.${ending}`, import.meta.url), content, { flag: "wx" });
save("db.gz", gzipSync(readFileSync(join(folder, "bus.db"))));
save("json.gz", gzipSync(JSON.stringify(frozen)));
rmSync(folder, { recursive: true });
