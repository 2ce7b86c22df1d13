import assert from "node:assert/strict";
import { NAME_COLUMNS } from "../../../lib/bus/agents/rename.ts";
import { columnsIn, Staging, tablesIn } from "../../../lib/import/staging.ts";
import { behaviour } from "../../support/backends.ts";
import { test } from "../../support/scratch.ts";
import { cast, column, has, launchable, refused, shorthand } from "../shorthand.ts";

behaviour(
  "a rename takes along an agent's tasks, results, mail, cursors, presence, spending and journal",
  async (bus) => {
    const { call, push, finish, claim, mail, begin, end, inRun } = await cast(bus, launchable("old"), "peer");
    for (const id of ["done", "held", "waiting"]) await push("old", id);
    await begin("old", "r1");
    await refused(call("rename", { agent: "old", to: "new" }), "conflict", /in run r1/);
    await refused(inRun("r1").call("rename", { agent: "peer", to: "new" }), "forbidden");
    await end("r1");
    await finish("old", "done", { cost_usd: 2 });
    await claim("old");
    await call("heartbeat", { agent: "old", capabilities: { gpu: true } });
    for (const message of ["read", "unread"]) await call("notify", { author: "peer", agent: "old", message });
    await mail("old", { limit: 1 });
    const journal = column((await call("events", { agent: "old" })).items, "event");
    await refused(call("rename", { agent: "old", to: "peer" }), "conflict", /exists/);
    has(await call("rename", { agent: "old", to: "new@shop" }), { agent: "new@shop", in_roster: true });

    const after = shorthand(bus.call);
    assert.deepEqual(column((await bus.call("events", { agent: "new@shop" })).items, "event"), [
      ...journal,
      "rename",
    ]);
    assert.deepEqual((await bus.call("state")).agents, ["new@shop", "peer"]);
    has(await bus.call("result", { task_id: "done" }), { author: "new@shop" });
    await after.publish("new@shop", "held");
    has(await after.claim("new@shop"), { task_id: "waiting" });
    assert.deepEqual(column(await after.mail("new@shop"), "message"), ["unread"]);
    has(await after.presence("new@shop"), { status: "alive", capabilities: { gpu: true }, harness: "new" });
    has(await after.budget("new@shop"), { spent_usd: 2 });
  },
);

test("a rename knows every column that is named like an agent", async (t) => {
  const staging = new Staging();
  t.defer(() => staging.store.close());
  const names = new Set(Object.values(NAME_COLUMNS).flat());
  await staging.store.write(async (tx) => {
    await staging.migrate(tx, 0);
    for (const table of (await tablesIn(tx)).filter((table) => table !== "roster_terms")) {
      const found = column(await columnsIn(tx, table), "name").filter((name) => names.has(name));
      assert.deepEqual([table, ...found.sort()], [table, ...(NAME_COLUMNS[table] ?? []).toSorted()]);
    }
  });
});
