import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { connectToStore } from "../../lib/connect/local.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { scratchProject } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

const textOf = (id) => `${id} `.repeat(200);

async function open(t, path) {
  const store = await openSqlite(path, { sync: "normal" });
  const bus = connectToStore(store);
  t.defer(() => bus.close());
  return {
    store,
    call: (name, input = {}) => bus.call({ program: "iab", role: "admin", roster: [] }, name, input),
  };
}

/** Pushes, claims and publishes without a break until `during` has ended. */
async function underLoad(call, during) {
  const load = { done: 0, over: false };
  await call("register", { name: "kimi" });
  const writing = (async () => {
    for (; !load.over; load.done++) {
      const task = { agent: "kimi", task_id: `t${load.done}` };
      await call("push", { ...task, payload: textOf(task.task_id) });
      await call("claim", task);
      await call("publish", { ...task, content: textOf(task.task_id) });
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
  })();
  try {
    await Promise.race([writing, eventually("some history", () => load.done >= 300)]);
    return { before: load.done, result: await during(), after: load.done };
  } finally {
    load.over = true;
    await writing;
  }
}

async function assertWhole({ store, call }) {
  const [queue, rows, check] = await store.read(async (tx) => [
    await tx.get("SELECT * FROM queues"),
    await tx.all(
      `SELECT t.id, t.state, p.payload, r.content FROM tasks t
       LEFT JOIN payloads p ON p.task_seq = t.seq LEFT JOIN results r ON r.seq = t.result_seq`,
    ),
    await tx.get("PRAGMA integrity_check"),
  ]);
  assert.equal(check.integrity_check, "ok");
  for (const { id, state, payload, content } of rows) {
    assert.deepEqual([payload, content], [textOf(id), state === "done" ? textOf(id) : null]);
    const history = (await call("events", { task_id: id })).items;
    assert.equal(history.length, { queued: 1, claimed: 2, done: 3 }[state]);
  }
  for (const state of ["queued", "claimed", "done"]) {
    assert.equal(queue[state], rows.filter((row) => row.state === state).length);
  }
  return queue.done;
}

function projectWithBus(t) {
  const project = scratchProject(t);
  project.env.IAB_DB = join(project.root, "bus.db");
  return project;
}

test("a backup taken under load restores whole", async (t) => {
  const project = projectWithBus(t);
  const { call } = await open(t, project.env.IAB_DB);
  const { before, after } = await underLoad(call, () => project.ok("backup", "it's a copy.db"));
  assert.ok(after > before, "the writer went on meanwhile");
  assert.deepEqual(readdirSync(project.dir), ["it's a copy.db"]);
  const [copy, restored] = [join(project.dir, "it's a copy.db"), join(project.root, "restored.db")];
  if (process.platform !== "win32") assert.equal(statSync(copy).mode & 0o777, 0o600);
  copyFileSync(copy, restored);
  assert.equal((await project.json("result", "t0", "--db", restored)).content, textOf("t0"));
  assert.ok(await assertWhole(await open(t, restored)) >= before);
  assert.match(await project.ok("push", "kimi", "new", "text", "--db", restored), /^OK: /);
});

test("pruning under load leaves the bus whole", async (t) => {
  const project = projectWithBus(t);
  const bus = await open(t, project.env.IAB_DB);
  const { before, result } = await underLoad(bus.call, () => project.ok("prune", "--older-than", "0"));
  assert.ok(Number(/^OK: removed (\d+) tasks/.exec(result)[1]) >= before);
  const left = await assertWhole(bus);
  assert.match(
    await project.ok("prune", "--older-than", "0", "--dry-run"),
    RegExp(`^DRY_RUN: would remove ${left} task`),
  );
  assert.match(await project.ok("prune", "--older-than", "30d"), /^OK: removed 0 tasks/);
  assert.equal(await assertWhole(bus), left);
});

test("backup and prune refuse what would lose something", async (t) => {
  const project = projectWithBus(t);
  const refusal = async (...words) => (await project.run(...words)).stdout;
  assert.match(await refusal("backup", "copy.db"), /^ERROR: there is no bus/);
  await project.ok("register", "kimi");
  writeFileSync(join(project.dir, "notes"), "mine");
  for (const file of ["notes", project.env.IAB_DB, `${project.env.IAB_DB}-journal`]) {
    assert.match(await refusal("backup", file), /^ERROR: .* overwrites nothing/);
  }
  assert.match(await refusal("backup", "no/such/folder.db"), /^ERROR: no backup was written/);
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  t.defer(() => server.close());
  await once(server, "listening");
  const url = `postgres://me:secret@127.0.0.1:${server.address().port}/bus`;
  const postgres = await refusal("backup", "copy.db", "--db", url);
  assert.match(postgres, /^ERROR: .*pg_dump/);
  assert.doesNotMatch(postgres, /secret/);
  assert.deepEqual(readdirSync(project.dir), ["notes"]);
  assert.equal(readFileSync(join(project.dir, "notes"), "utf8"), "mine");
  for (const age of [[], ["--older-than", "soon"]]) {
    assert.equal((await project.run("prune", ...age)).code, 2);
  }
});
