// A bus whose files are removed or replaced while a process has them open.
import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { agent, GATED, QUICK, rig, test } from "../runner/rig.ts";
import { connectClient } from "../support/mcp.ts";
import { scratchProject } from "../support/product.ts";

/** A bus with the tasks `old` and `later`, open in an MCP server, and a backup from between the two. */
async function openBus(t) {
  const project = scratchProject(t, { agents: [{ name: "a" }] });
  const path = project.env.IAB_DB = join(project.root, "disk", "bus.db");
  const backup = join(project.root, "backup.db");
  const mcp = await connectClient(t, project);
  const push = (task_id, expect = "ok") =>
    mcp[expect]("push_task", { target_agent: "a", task_id, payload: "x" });
  await push("old");
  await project.ok("backup", backup);
  await push("later");
  const ids = async (...flags) => (await project.json("tasks", ...flags)).map((task) => task.task_id);
  const remove = (...ends) => ends.forEach((end) => rmSync(path + end));
  return { ...project, path, backup, mcp, push, ids, remove };
}

const FOLLOWED = {
  "moved aside, with a backup copied in": ({ path, backup }) => {
    for (const end of ["", "-wal", "-shm"]) renameSync(path + end, `${path}.aside${end}`);
    copyFileSync(backup, path);
  },
  "overwritten, with its log removed": ({ path, backup, remove }) => {
    remove("-wal", "-shm");
    copyFileSync(backup, path);
  },
  "restored by iab restore": ({ ok, backup }) => ok("restore", backup),
};

for (const [how, replace] of Object.entries(FOLLOWED)) {
  test(`a server follows a bus that is ${how}`, async (t) => {
    const bus = await openBus(t);
    await replace(bus);
    await bus.push("new");
    assert.deepEqual(await bus.ids(), ["old", "new"]);
  });
}

const REFUSED = {
  "overwritten beside its log": ({ path, backup }) => copyFileSync(backup, path),
  "replaced beside its log": ({ path, backup }) => {
    copyFileSync(backup, `${path}.new`);
    renameSync(`${path}.new`, path);
  },
};

for (const [how, replace] of Object.entries(REFUSED)) {
  test(`a bus that is ${how} is refused until it is restored`, async (t) => {
    const bus = await openBus(t);
    replace(bus);
    assert.match((await bus.run("push", "a", "lost", "x")).stdout, /^ERROR: .*-wal file.*iab restore FILE/);
    assert.match(await bus.push("lost", "refused"), /-wal file.*iab restore FILE/);
    await bus.ok("restore", bus.backup);
    await bus.push("new");
    assert.deepEqual(await bus.ids(), ["old", "new"]);
  });
}

test("a server that leaves does not copy its log into the backup that overwrote its bus", async (t) => {
  const { mcp, path, backup, remove, ids } = await openBus(t);
  remove("-wal", "-shm");
  copyFileSync(backup, path);
  await mcp.client.close();
  assert.ok(readFileSync(path).equals(readFileSync(backup)));
  assert.deepEqual(await ids(), ["old"]);
});

test("a server whose bus is removed refuses, until there is another", async (t) => {
  const { path, push, ok, ids } = await openBus(t);
  rmSync(dirname(path), { recursive: true });
  for (const _ of [1, 2]) assert.match(await push("lost", "refused"), /was removed.*iab restore FILE/);
  await ok("push", "a", "first", "x");
  await push("second");
  assert.deepEqual(await ids(), ["first", "second"]);
});

test("restore keeps the earlier bus, repairs a damaged one, and takes nothing but a bus", async (t) => {
  const { ok, run, mcp, path, backup, root, ids } = await openBus(t);
  const notes = join(root, "notes");
  const cut = readFileSync(backup).subarray(0, 20_000);
  for (const content of [undefined, "", "notes\n".repeat(1000), cut]) {
    if (content !== undefined) writeFileSync(notes, content);
    assert.match((await run("restore", notes)).stdout, /^ERROR: .*notes.*The bus is unchanged/);
  }
  assert.deepEqual(readdirSync(dirname(path)).filter((name) => name.includes("restor")), []);
  const [, earlier] = /kept as (.*)\.$/.exec(await ok("restore", backup));
  await ok("restore", earlier);
  assert.deepEqual(await ids(), ["old", "later"]);
  await mcp.client.close();
  for (const damage of [() => writeFileSync(path, cut), () => rmSync(dirname(path), { recursive: true })]) {
    damage();
    await ok("restore", backup);
    assert.deepEqual(await ids(), ["old"]);
  }
});

test("a supervisor and a wait go on with a restored bus, and restore waits for open runs", async (t) => {
  const bus = await rig(t, [agent("a", GATED), agent("b", QUICK), { name: "c" }]);
  await bus.call("register", { name: "c" });
  await bus.ok("backup", bus.path("backup.db"));
  await bus.supervise();
  await bus.push("a", "later");
  await bus.marked("working");
  assert.match((await bus.run("restore", bus.path("backup.db"))).stdout, /^ERROR: a run of a is open/);
  bus.open("go");
  await bus.ended("a");
  const wait = bus.call("waitSignal", { agent: "c", timeout_seconds: 200 });
  await bus.ok("restore", bus.path("backup.db"));
  for (const name of ["b", "c"]) await bus.ok("push", name, name, "x");
  assert.deepEqual((await wait).tasks, ["c"]);
  await bus.reaches("b", "done");
  await bus.ended("b");
  assert.equal(bus.lines("b.starts").length, 1);
});
