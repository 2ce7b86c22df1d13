import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { connectToStore } from "../../lib/connect/local.ts";
import { projectKey } from "../../lib/compat/inter-agent-bus/import/files.ts";
import { openDatabase } from "../../lib/store/sqlite-driver.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { column, has, shorthand } from "../bus/shorthand.ts";
import { hubMachine } from "../hub/rig.ts";
import { callerOn } from "../support/hub.ts";
import { needsPostgres, query, scratchDatabase } from "../support/postgres.ts";
import { scratchProject } from "../support/product.ts";
import { test } from "../support/scratch.ts";
import { projectWith, read, write } from "../setup/support.ts";
import {
  agents,
  at,
  EVERY_CASE,
  FAR_OFF,
  mail,
  OLDEST,
  result,
  statementsFor,
  task,
  writeOtherBus,
} from "./other-tool.ts";

const onLinux = { skip: process.platform !== "linux" && "the data folder is Linux's" };

function importRig(t, rows = EVERY_CASE, schema = undefined) {
  const project = scratchProject(t);
  const db = project.env.IAB_DB = join(project.root, "bus.db");
  const open = async () => {
    const connection = connectToStore(await openSqlite(db, { sync: "normal" }));
    t.defer(() => connection.close());
    return shorthand(callerOn(connection));
  };
  return { ...project, db, open, source: writeOtherBus(join(project.root, "old.db"), rows, schema) };
}

async function checkEveryCase({ call, claim, show, status, mail, presence, publish }) {
  const order = [];
  for (let next; (next = await claim("ann@shop"));) order.push(next.task_id);
  assert.deepEqual(order, [
    "urgent",
    "first",
    "second",
    "third",
    "odd-id-1-2",
    "odd-id-1",
    "again",
    "lapsed",
  ]);
  const results = { good: "done", bad: "failed", declined: "failed", bare: "done", orphan: "done" };
  for (const [task_id, status] of Object.entries(results)) has(await call("result", { task_id }), { status });
  has(await call("result", { task_id: "good" }), {
    content: "line\r\nnext 🙂",
    updated_at: "2020-05-01T10:00:00.009Z",
  });
  assert.deepEqual([await status("spent"), await status("dead"), await status("cancelled")], [
    "dead",
    "dead",
    "cancelled",
  ]);
  assert.deepEqual(column((await show("again")).results, "content"), ["DECLINED by ann@shop: later"]);
  has((await show("odd-id-1-2")).history[0], { event: "push", detail: "priority -1" });
  has(await show("held"), { holder: "bob@shop", status: "claimed" });
  await publish("box@general", "held");
  assert.equal(await claim("box@general", { by: "bob@shop" }), null);
  has(await claim("box@general", { by: "ann@shop" }), { task_id: "shared", attempts: 2 });
  has(await call("signals", { agent: "bob@shop" }), { notifications: 2, broadcasts: [2] });
  assert.deepEqual(column(await mail("bob@shop"), "message"), ["who?", ""]);
  assert.deepEqual(column((await call("replies", { broadcast_id: 2 })).items, "message"), ["me"]);
  assert.deepEqual(column((await call("channel", { agent: "bob@shop" })).items, "seq"), [2]);
  has(await presence("ghost@shop"), { status: "asleep", model: "m1", capabilities: { gpu: true } });
  has(await presence("ann@shop"), { description: "Backend", cwd: "/srv/shop" });
}

test("every kind of row can be read after an import, and each change is reported", async (t) => {
  const { ok, source, db, open } = importRig(t);
  const before = readFileSync(source);
  const dry = await ok("import", source, "--dry-run");
  assert.ok(!existsSync(db));
  const report = await ok("import", source);
  assert.equal(dry.replace("DRY_RUN: would copy", "OK: copied"), report);
  assert.match(
    report,
    /^OK: copied 5 agents, 18 tasks, 6 results, 4 messages, 1 broadcast, 2 announcements, 3 journal rows/,
  );
  const changes = [
    /the id "odd id #1" .* became odd-id-1-2/,
    /odd-id-1 had an empty payload/,
    /orphan was only a result/,
    /bare was settled without a result/,
    /bad was done .* failed/,
    /declined was declined/,
    /again is queued, so its earlier result/,
    /ghost@shop had/,
    /stranger had/,
    /"laptop" .* join again/,
  ];
  for (const change of changes) assert.match(report, change);
  assert.equal(report.split("\n").length, changes.length + 1);
  assert.deepEqual(readFileSync(source), before);
  await checkEveryCase(await open());
});

test(
  "its tables on a PostgreSQL server are imported into the iab bus beside them",
  needsPostgres,
  async (t) => {
    const { ok, db, open } = importRig(t);
    const url = await scratchDatabase(t);
    await query(statementsFor(EVERY_CASE), url);
    assert.match(await ok("import", url, "--db", url), /18 tasks/);
    assert.match(await ok("import", url, "--db", db), /18 tasks/);
    await checkEveryCase(await open());
  },
);

test("the oldest form is imported, with its names and texts made fit", async (t) => {
  const { ok, source, open } = importRig(t, {
    agents: agents("my agent", "my-agent", "bus"),
    tasks: [
      task("✓", { agent: "my agent", payload: Buffer.from("a\0b\xff", "latin1"), priority: 1e12 }),
      task("x".repeat(300), { agent: "bus", created_at: "yesterday" }),
    ],
  }, OLDEST);
  const report = await ok("import", source);
  for (
    const change of [/"my agent" .* my-agent-2/, /"bus" .* bus-agent/, /had NUL/, /"yesterday"/, /priority/]
  ) {
    assert.match(report, change);
  }
  const { claim } = await open();
  has(await claim("my-agent-2"), { task_id: "task", payload: "a\ufffdb\ufffd", priority: 1e9 });
  has(await claim("bus-agent"), { task_id: "x".repeat(120) });
});

test("a repeat adds nothing, also after a prune, and a source that has grown adds only what is new", async (t) => {
  const { ok, json, source, open } = importRig(t);
  const bus = await open();
  await bus.call("register", { name: "bob@shop", description: "Mine" });
  await bus.call("register", { name: "ann@shop" });
  await bus.push("bob@shop", "good");
  await bus.call("broadcast", { author: "ann@shop", message: "ours", scope: "bob@shop" });
  const report = await ok("import", source);
  assert.match(report, /task good became good-2/);
  assert.match(report, /bob@shop has unread messages here/);
  assert.equal((await bus.show("good")).payload, "do good");
  has(await bus.presence("ann@shop"), { description: "Backend" });
  const letters = await bus.mail("bob@shop");
  assert.deepEqual(column(letters, "message"), ["ours", "read", "who?", ""]);
  assert.deepEqual(
    column((await bus.call("replies", { broadcast_id: letters[2].broadcast_id })).items, "message"),
    ["me"],
  );

  await bus.finish("ann@shop", "first");
  writeOtherBus(source, {
    tasks: [task("later")],
    notifications: [mail(6, "bob@shop", "new"), { ...mail(5, "bob@shop", ""), seq: 7 }],
  });
  const [grown] = (await json("import", source, "--json")).sources;
  assert.deepEqual(grown.copied, { tasks: 1, payloads: 1, messages: 2 });
  assert.ok(grown.changes.some(({ what, how }) => what === "task first" && /stays done/.test(how)));
  assert.deepEqual(column(await bus.mail("bob@shop"), "message"), ["new", ""]);

  await ok("prune", "--older-than", "0");
  const before = await bus.call("state");
  assert.match(await ok("import", source), /^OK: .* has everything from .* already\.$/);
  assert.deepEqual(await bus.call("state"), before);
});

test("rows that are only in the write-ahead log are imported", async (t) => {
  const { ok, source } = importRig(t, { agents: agents("ann@shop") });
  const writer = openDatabase(source);
  t.defer(() => writer.close());
  writer.exec(statementsFor({ tasks: [task("fresh")] }));
  assert.match(await ok("import", source), /1 task/);
});

test("a live run, or a file that is no bus, is refused and nothing is made", async (t) => {
  const { run, source, root, db } = importRig(t, {
    ...EVERY_CASE,
    wake_locks: [{ agent: "ann@shop", until: FAR_OFF, holder: "pid 7" }],
  });
  const refusals = [
    [[source], /"pid 7" holds its wake lock/],
    [[write(join(root, "notes.txt"), "words\n".repeat(200))], /holds neither/],
    [[writeOtherBus(join(root, "else.db"), {}, { things: "id TEXT" })], /holds neither/],
    [["missing.db"], /there is no file/],
    [[source, "--db", source], /is also the bus to import into/],
    [[], /has no database for/],
  ];
  for (const [words, message] of refusals) {
    const { code, stdout } = await run("import", ...words);
    assert.equal(code, 1);
    assert.match(stdout, message);
  }
  assert.ok(!existsSync(db));
  assert.match(
    (await run("state", "--db", source)).stdout,
    /database of inter-agent-bus.* iab import .*old\.db/,
  );
});

test("a folder's key is the one that inter-agent-bus derives", onLinux, () => {
  assert.deepEqual(["/srv/example/my.app", "/srv/example/Dépôt d'essai", "/"].map(projectKey), [
    "my-app-355c82f0ec3c",
    "D-p-t-d-essai-54002a577513",
    "root-8a5edab28263",
  ]);
});

test(
  "with no source it takes the project's files, all or none, and doctor and bare iab point to it",
  onLinux,
  async (t) => {
    const { ok, run, json, dir, home } = projectWith(t, {}, { agents: [{ name: "ann" }] });
    mkdirSync(join(dir, "web"));
    const fileFor = (folder) =>
      join(home, ".local/share/inter-agent-bus/projects", `${projectKey(folder)}.db`);
    for (const [index, folder] of [dir, join(dir, "web"), "/elsewhere/shop"].entries()) {
      writeOtherBus(fileFor(folder), {
        agents: agents("ann@shop"),
        tasks: [task("t", { created_at: at(1000 * index) })],
      });
    }
    assert.match(await ok(), / import +copy this project's/);
    assert.equal(
      (await run("doctor")).stdout.match(/has not been imported\.\n +fix: Run: .* import/g).length,
      2,
    );
    assert.equal((await run("import", "--bind", "nowhere")).code, 1);
    assert.deepEqual((await json("state")).agents, []);
    assert.match(await ok("import"), /task t became t-2/);
    has((await json("state")).queues["ann@shop"], { queued: 2 });
    assert.doesNotMatch(await ok() + (await run("doctor")).stdout, /inter-agent-bus/);
  },
);

test("an admin imports into a hub, from its own machine or another, and a member may not", async (t) => {
  const desk = await hubMachine(t);
  await desk.serve();
  const [laptop, tower] = [await desk.invite("laptop"), await desk.invite("tower", "--admin")];
  const large = "é".repeat(2e6);
  const source = writeOtherBus(join(desk.root, "old.db"), {
    ...EVERY_CASE,
    tasks: [...EVERY_CASE.tasks, task("large", { payload: large })],
  });
  assert.match((await laptop.run("import", source)).stdout, /^ERROR: the machine laptop is a member/);
  assert.match(await tower.ok("import", source, "--dry-run"), /would copy 5 agents, 19 tasks[^]*odd id #1/);
  assert.deepEqual((await laptop.json("state")).agents, []);
  assert.match(await tower.ok("import", source, "--bind", "laptop"), /copied 5 agents/);
  assert.equal((await laptop.json("show", "large", "--json")).payload, large);
  assert.match((await tower.run("claim", "ann@shop")).stdout, /bound to the machine laptop/);
  assert.match(await desk.ok("hub", "import", source), /has everything/);
  writeOtherBus(source, { results: [result("late", "fine")] });
  assert.match(await desk.ok("hub", "import", source), /copied 1 task, 1 result from/);
  has(await laptop.json("result", "late"), { content: "fine" });
});

test("install says when that tool's server is there too, and replaces it only when asked", async (t) => {
  const { run, ok, home } = projectWith(t);
  const theirs = { command: "iab-server", env: { IAB_AGENT_NAME: "claude@shop" } };
  const file = write(
    join(home, ".claude.json"),
    JSON.stringify({ mcpServers: { "inter-agent-bus": theirs } }),
  );
  assert.match(
    (await run("install", "claude")).stderr,
    /also has the server inter-agent-bus.* install claude --replace/,
  );
  assert.match((await run("doctor")).stdout, /inter-agent-bus as well as iab's/);
  assert.match(
    await ok("install", "claude", "--replace", "--dry-run"),
    /would remove the server inter-agent-bus/,
  );
  assert.deepEqual(JSON.parse(read(file)).mcpServers["inter-agent-bus"], theirs);
  assert.equal((await run("install", "claude", "--replace")).stderr, "");
  const { mcpServers } = JSON.parse(read(file));
  assert.deepEqual(Object.keys(mcpServers), ["iab"]);
  assert.deepEqual(mcpServers.iab.args.slice(-2), ["--agent", "claude@shop"]);
});
