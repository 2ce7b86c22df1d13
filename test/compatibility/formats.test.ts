import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { connectToStore } from "../../lib/connect/local.ts";
import { MIGRATIONS } from "../../lib/store/schema.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { FINISHED } from "../plans/state/rig.ts";
import { scratchProject } from "../support/product.ts";
import { test } from "../support/scratch.ts";
import { answersOf, callsOn, FROZEN_AT, narrowed } from "./frozen-bus.ts";
import { fingerprintOf } from "../support/migrations.ts";

for (const [index, migration] of MIGRATIONS.entries()) {
  const format = index + 1;
  const frozen = (ending) => new URL(`format-${format}.${ending}.gz`, import.meta.url);
  // The newest format may change until it is released. Then freeze.ts freezes it.
  if (format === MIGRATIONS.length && !existsSync(frozen("db"))) continue;
  const thaw = (ending) => gunzipSync(readFileSync(frozen(ending)));
  const busFile = (t) => {
    const path = join(t.folder(), "bus.db");
    writeFileSync(path, thaw("db"));
    return path;
  };

  test(`migration ${format} is as it was frozen`, async () => {
    assert.equal(await fingerprintOf(migration), JSON.parse(thaw("json")).migration);
  });

  test(`a format-${format} bus opens whole`, async (t) => {
    const dispatcher = connectToStore(await openSqlite(busFile(t), { clock: () => FROZEN_AT }));
    t.defer(() => dispatcher.close());
    const { answers } = JSON.parse(thaw("json"));
    assert.ok(answers.length > 20);
    assert.deepEqual(narrowed(await answersOf(callsOn(dispatcher), answers), answers), answers);
  });

  test(`work goes on in a format-${format} bus`, async (t) => {
    const { ok, json, run } = scratchProject(t, { env: { IAB_DB: busFile(t) } });
    await ok("publish", "claude", "claimed", "late", "--attempt", "1");
    const { inputs } = await json("claim", "kimi@shop", "--task-id", "blocked");
    assert.deepEqual(inputs.map((input) => input.content), ["the result\r\n😀", "late"]);
    assert.deepEqual((await json("channel", "--agent", "codex")).map((item) => item.message), ["second"]);
    assert.deepEqual(await json("poll", "codex"), []);
    assert.match((await run("claim", "capped")).stdout, /budget of \$1 is spent/);
    assert.match((await run("requeue", "review", "--to", "claude")).stdout, /self-review/);
    assert.match(await ok("resume", "capped"), /all launches are paused/);
  });

  if (format < 2) continue;
  test(`a plan goes on in a format-${format} bus`, async (t) => {
    const dispatcher = connectToStore(await openSqlite(busFile(t), { clock: () => FROZEN_AT }));
    t.defer(() => dispatcher.close());
    const call = callsOn(dispatcher);
    const statuses = async () => (await call("showPlan", { name: "p" })).tasks.map(({ status }) => status);
    assert.deepEqual(await statuses(), ["merged", "needs_you", "working", "waiting"]);
    await call("answer", { task_id: "p/asks", text: "8080" });
    await call("endStep", { run: { id: "r7", outcome: "ok", detail: "exit 0" }, result: FINISHED });
    assert.deepEqual(await statuses(), ["merged", "waiting", "verifying", "waiting"]);
  });
}
