// Moving an iab bus.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { connectToStore } from "../../lib/connect/local.ts";
import { addMachine } from "../../lib/bus/machines/machines.ts";
import { columnsIn, Staging, tablesIn } from "../../lib/import/staging.ts";
import { CURSORS, REFERENCES, TABLE_RULES } from "../../lib/import/table-rules.ts";
import { openPostgres } from "../../lib/store/postgres.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { cast, has, launchable } from "../bus/shorthand.ts";
import { callsOn } from "../compatibility/frozen-bus.ts";
import { needsPostgres, scratchDatabase } from "../support/postgres.ts";
import { ROOT, scratchProject } from "../support/product.ts";
import { test } from "../support/scratch.ts";

const KEPT_TABLES = Object.keys(TABLE_RULES).filter((table) => TABLE_RULES[table].kind !== "transient");

test("every table has a rule, and so has every column that holds a row's number", async (t) => {
  const staging = new Staging();
  t.defer(() => staging.store.close());
  await staging.store.write(async (tx) => {
    await staging.migrate(tx, 0);
    assert.deepEqual((await tablesIn(tx)).sort(), Object.keys(TABLE_RULES).sort());
    for (const table of KEPT_TABLES) {
      for (const { name, type } of await columnsIn(tx, table)) {
        const isNumbering = type === "INTEGER" && /(^|_)(seq|id)$/.test(name);
        const isKnown = name === TABLE_RULES[table].number || name in REFERENCES ||
          (table === "agents" && name in CURSORS);
        assert.ok(!isNumbering || isKnown, `${table}.${name}`);
      }
    }
  });
});

function busOn(t, store) {
  const connection = connectToStore(store);
  t.defer(() => connection.close());
  const as = (claims) => (name, input) => callsOn(connection)(name, input, claims);
  return { store, call: as(), as };
}

/** Leaves a row in every table that is copied. */
async function fill(bus) {
  const agents = await cast(
    bus,
    launchable("a", {}, { capUsd: 9, fallback: "b" }),
    launchable("b"),
    "c",
    "box@general",
  );
  const { call, push, finish, claim, begin, end } = agents;
  await push("a", "work", { sender: "c" });
  await push("b", "check", { review_of: ["work"] });
  await push("c", "last", { after: ["check"] });
  await finish("a", "work", { cost_usd: 1 });
  await begin("b", "r1");
  await end("r1", { outcome: "limited" });
  await push("c", "held");
  await claim("c", { lease_seconds: 86400 });
  await push("box@general", "anyone");
  await call("decline", { agent: "box@general", task_id: "anyone", reason: "no", by: "a" });
  await call("heartbeat", { agent: "a", ttl_seconds: 86400, capabilities: { gpu: true } });
  const { broadcast_id } = await call("broadcast", { author: "a", message: "who?" });
  await call("notify", { author: "b", agent: "a", message: "me", reply_to: broadcast_id });
  await call("poll", { agent: "c", limit: 1 });
  await bus.as({ request: "once" })("announce", { author: "a", topic: "news", message: "é\r\n" });
  await call("channel", { agent: "b" });
  await call("invite", { name: "laptop", secret_hash: "0".repeat(64) });
  await bus.store.write((tx) => addMachine(tx, "desk", "admin", "hash"));
  const tasks = [{
    id: "x",
    title: "x",
    text: "x",
    fingerprint: "x",
    after: [],
    agents: ["a"],
    reviewers: [],
    tested: true,
  }];
  const terms = {
    revision: "abc",
    source: ["p.md"],
    review: "off",
    parallel: 1,
    rounds: 3,
    agents: ["a"],
    providers: {},
  };
  await call("pushPlan", { name: "p", host: "desk", repository: "/r", base: "0".repeat(40), terms, tasks });
  const keeper = { id: "r2", host: "desk", keeper_pid: 1, keeper_birth: "b", log: "/l", timeout_seconds: 60 };
  await call("beginStep", {
    ...keeper,
    ...(await call("planNextStep", { name: "p" })).offer,
    name: "p",
    revision: "abc",
  });
  await call("endStep", {
    run: { id: "r2", outcome: "ok", detail: "exit 0" },
    result: { outcome: "question", text: "how?", saved: true },
  });
  await call("takeAlert");
  await call("pause");
  return agents;
}

async function repliesOf({ call }) {
  const questions = [
    ...["state", "runs", "budgets", "machines", "channel", "plans", "tasks"].map((name) => [name, {}]),
    ["showPlan", { name: "p" }],
    ["replies", { broadcast_id: 1 }],
    ...["work", "check", "last", "held", "anyone", "p/x"].map((task_id) => ["show", { task_id }]),
    ...["a", "b", "c"].flatMap((
      agent,
    ) => [["signals", { agent }], ["poll", { agent, since_seq: 0 }], ["events", { agent }]]),
  ];
  const replies = [];
  for (const [name, input] of questions) replies.push(await call(name, input));
  // Some replies have the time, or the end of the journal, which has gained the import's event.
  return JSON.parse(JSON.stringify(replies, function (key, value) {
    const isEnd = (key === "since" && /^\d+:\d+$/.test(value)) ||
      (key === "seq" && ("items" in this || "now" in this));
    return isEnd || key === "now" ? undefined : value;
  }));
}

function rowsOf({ store }) {
  return store.read(async (tx) => {
    const tables = {};
    for (const table of KEPT_TABLES) {
      const rows = (await tx.all(`SELECT * FROM ${table}`)).map((row) => JSON.stringify(row));
      tables[table] = rows.filter((row) => !/"import[":]/.test(row)).sort();
    }
    return tables;
  });
}

test(
  "a bus with every kind of row moves to PostgreSQL and back, and gives the same replies",
  needsPostgres,
  async (t) => {
    const { ok, root } = scratchProject(t);
    const [first, url, last] = [join(root, "first.db"), await scratchDatabase(t), join(root, "last.db")];
    const source = busOn(t, await openSqlite(first, { sync: "normal" }));
    await fill(source);
    const rows = await rowsOf(source);
    assert.deepEqual(
      KEPT_TABLES.filter((table) => rows[table].length === 0),
      [],
      "fill() leaves these empty",
    );
    await ok("import", first, "--db", url, "--dry-run");
    await ok("import", first, "--db", url);
    await ok("import", url, "--db", last);
    const moved = [busOn(t, await openPostgres(url)), busOn(t, await openSqlite(last))];
    for (const bus of moved) {
      assert.deepEqual(await rowsOf(bus), rows);
      assert.deepEqual(await repliesOf(bus), await repliesOf(source));
    }
    const { push, finish, call, mail } = await cast(moved[0], "a", "b", "c");
    await push("a", "new", { sender: "b" });
    await finish("a", "new");
    has(await call("broadcast", { author: "a", message: "again" }), { broadcast_id: 2 });
    assert.equal((await mail("c")).at(-1).message, "again");
    // Home again: only what happened in between is new.
    assert.match(
      await ok("import", url, "--db", first),
      /^OK: copied 1 task, 1 result, 4 messages, 1 broadcast, \d+ journal rows/,
    );
  },
);

test("merged into a bus that is in use, every number follows its row, and no credential is added", async (t) => {
  const { ok, run, root } = scratchProject(t);
  const [from, to] = [join(root, "from.db"), join(root, "to.db")];
  const [source, target] = [
    busOn(t, await openSqlite(from, { sync: "normal" })),
    busOn(t, await openSqlite(to)),
  ];
  const old = await fill(source);
  const { push, finish, call, show } = await cast(target, "a", "z");
  await push("z", "work", { sender: "a" });
  await finish("z", "work");
  await target.store.write((tx) => addMachine(tx, "tower", "admin", "hash"));

  await old.call("resume");
  await old.push("a", "more");
  await old.begin("a", "r3", { manual: true, task_id: "more" });
  await source.store.write((tx) =>
    tx.run("UPDATE runs SET lock_until = lock_until + 600000 WHERE id = 'r3'")
  );
  assert.match((await run("import", from, "--db", to)).stdout, /^ERROR: run r3 is open/);
  await old.end("r3");

  assert.match(await ok("import", from, "--db", to), /machine desk is left out[^]*task work became work-2/);
  assert.deepEqual((await call("machines")).map(({ machine }) => machine), ["tower"]);
  has(await show("check"), { review_of: ["work-2"], status: "queued" });
  assert.deepEqual((await call("claim", { agent: "b" })).inputs, [{
    task_id: "work-2",
    author: "a",
    content: "work by a",
  }]);
  assert.deepEqual(
    (await call("showPlan", { name: "p" })).tasks,
    (await old.call("showPlan", { name: "p" })).tasks,
  );
  const [letter] = (await call("replies", { broadcast_id: 1 })).items;
  assert.ok(
    (await call("events", { agent: "a" })).items.some(({ detail }) =>
      detail === `message ${letter.seq} from b`
    ),
  );
});

test("a bus of format 1 is imported without being upgraded", async (t) => {
  const { ok, json, root } = scratchProject(t);
  const [file, bytes] = [
    join(root, "old.db"),
    gunzipSync(readFileSync(join(ROOT, "test/compatibility/format-1.db.gz"))),
  ];
  writeFileSync(file, bytes);
  assert.match(await ok("import", file), /12 tasks/);
  assert.deepEqual(readFileSync(file), bytes);
  has(await json("result", "failed"), { status: "failed" });
});
