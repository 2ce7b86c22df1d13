// One request, however large or odd, must leave the bus usable for the rest.
import assert from "node:assert/strict";
import { join } from "node:path";
import { connectToStore } from "../../lib/connect/local.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { behaviour, openTestBus } from "../support/backends.ts";
import { callerOn, openConnection, startTestHub } from "../support/hub.ts";
import { eventually, test } from "../support/scratch.ts";
import { cast, column, DAY, has, launchable, refused, shorthand } from "./shorthand.ts";

const nested = (depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));

/** A store that shows each statement to `spy.onStatement`, and waits for it. */
async function spiedStore(t, clock = undefined) {
  const store = await openSqlite(join(t.folder(), "bus.db"), { clock, sync: "normal" });
  const spy = { onStatement(_sql) {} };
  const spied = (work) => (tx) => {
    const seen =
      (method) => async (sql, ...params) => (await spy.onStatement(sql), tx[method](sql, ...params));
    return work({ ...tx, all: seen("all"), get: seen("get"), run: seen("run") });
  };
  return Object.assign(spy, {
    label: store.label,
    read: (work) => store.read(spied(work)),
    write: (work, options) => store.write(spied(work), options),
    onChange: (...args) => store.onChange(...args),
    close: () => store.close(),
  });
}

behaviour("sums of the largest costs stop growing, and can still be read", async (bus) => {
  const { call, push, finish, budget, begin, end, inRun } = await cast(bus, "a", "daily", launchable("b"));
  for (let n = 0; n < 10; n++) for (const agent of ["a", "daily", "b"]) await push(agent, agent + n);
  await begin("b", "r");
  for (let n = 0; n < 10; n++) {
    await finish("a", `a${n}`, { cost_usd: 1e9 });
    await inRun("r").finish("b", `b${n}`, { cost_usd: 1e9 });
  }
  await end("r", { tokens: Number.MAX_SAFE_INTEGER });
  for (let n = 0; n < 10; n++) {
    await finish("daily", `daily${n}`, { cost_usd: 1e9 });
    bus.advance(DAY);
  }
  await call("overview");
  for (const agent of ["a", "daily", "b"]) has(await budget(agent), { spent_usd: 9e9 });
  has(await budget("b"), { tokens: 9e15 });
});

behaviour("a capability card may be 32 levels deep", async (bus) => {
  const { call, presence } = await cast(bus, "a");
  await call("heartbeat", { agent: "a", capabilities: nested(32) });
  for (const depth of [33, 30_000]) {
    await refused(
      call("heartbeat", { agent: "a", capabilities: nested(depth) }),
      "invalid",
      /over 32 levels/,
    );
  }
  has(await presence("a"), { capabilities: nested(32) });
});

test("a deep card that is already stored does not break presence", async (t) => {
  const hub = await startTestHub(t);
  const { call, presence } = shorthand(callerOn(openConnection(t, await hub.pair("desk", "admin"))));
  await call("register", { name: "a" });
  const card = "[".repeat(30_000) + "]".repeat(30_000);
  await hub.store.write((tx) => tx.run("INSERT INTO capabilities (agent, card) VALUES ('a', ?)", card));
  has(await presence("a"), { capabilities: null });
});

behaviour("an error that shortens an id keeps every emoji whole", async (bus) => {
  const { push } = await cast(bus, "a");
  for (const [lead, emoji] of [["x", "🙂"], ["", "🙂"], ["", "👩‍💻"], ["xx", "🇫🇷"]]) {
    const whole = RegExp(`^task_id "${lead}(${emoji})+\\.\\.\\. is refused`);
    await refused(push("a", lead + emoji.repeat(100)), "invalid", whole);
  }
});

behaviour("a search finds any text in any case, across batches", async (bus) => {
  const { call, push, finish } = await cast(bus, "a", "b");
  await push("a", "first", { payload: "ababab-abababc ΟΔΟΣΤ Ärger" });
  for (const id of ["big1", "big2"]) await push("b", id, { payload: `${"-".repeat(1_100_000)}x` });
  await push("a", "last", { payload: "abab" });
  await finish("a", "last", { content: "ärger" });
  const ids = async (filter) => column((await call("tasks", filter)).items, "task_id");
  assert.deepEqual(await ids({ search: "ABABC" }), ["first"]);
  assert.deepEqual(await ids({ search: "οδος" }), ["first"]);
  assert.deepEqual(await ids({ search: "äRGER" }), ["first", "last"]);
  assert.deepEqual(await ids({ search: "ärger", state: "queued" }), ["first"]);
  assert.deepEqual(await ids({ search: "-", agent: "a" }), ["first"]);
  assert.deepEqual(await ids({ search: `${"-".repeat(60)}x` }), ["big1", "big2"]);
  assert.deepEqual(await ids({ search: "---x-" }), []);
  // A long text is matched in pieces, and for this pattern each is about as long as this padding.
  const [long, padding] = [`<${"y".repeat(1022)}>`, ".".repeat(16_000)];
  await push("a", "across", { payload: padding + long + padding });
  assert.deepEqual(await ids({ search: long }), ["across"]);
  const { items, more } = await call("tasks", { search: "-", limit: 2 });
  assert.deepEqual([column(items, "task_id"), more], [["big1", "big2"], true]);
});

test("a hub answers others during a search, and the search ends with its caller", async (t) => {
  const store = await spiedStore(t);
  const hub = await startTestHub(t, { store });
  const call = callerOn(openConnection(t, await hub.pair("desk", "admin")));
  await call("register", { name: "a" });
  await call("push", { agent: "a", task_id: "t", payload: "x" });
  // Each is a batch of its own, since the numbers are far apart.
  const BATCHES = 1000;
  await store.write(async (tx) => {
    const { seq: _, id: __, ...task } = await tx.get("SELECT * FROM tasks");
    const insert = `INSERT INTO tasks (seq, id, ${Object.keys(task)}) VALUES (?, ?, ${
      Object.keys(task).fill("?")
    })`;
    for (let n = 1; n <= BATCHES; n++) {
      await tx.run(insert, n * 1e6, `t${n}`, ...Object.values(task));
      await tx.run("INSERT INTO payloads (task_seq, payload) VALUES (?, 'x')", n * 1e6);
    }
  });
  let reads = 0;
  store.onStatement = (sql) => {
    if (!/FROM tasks t .*payloads/s.test(sql)) return;
    reads++;
    // As a large text would, this keeps the hub's thread busy.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  };
  const caller = new AbortController();
  const search = call("tasks", { search: "absent" }, {}, caller.signal).then(() => "answered", () => "ended");
  await eventually("the search begins", () => reads > 0);
  await call("notify", { author: "a", agent: "a", message: "meanwhile" });
  caller.abort();
  assert.equal(await search, "ended");
  // Scans take turns, so a live search would read between any two of these.
  await eventually("the search stops", async () => {
    const before = reads;
    for (const _ of [1, 2, 3]) await call("tasks", { limit: 1 });
    return reads === before;
  });
  assert.ok(reads < BATCHES, `${reads} reads`);
});

test("reviews that the fallback may not take add no work to later writes, and move once it may", async (t) => {
  let store;
  const open = async (t, clock) => {
    const connection = connectToStore(store = await spiedStore(t, clock));
    t.defer(() => connection.close());
    return connection;
  };
  const bus = await openTestBus(t, { open });
  const { call, push, finish, show } = await cast(bus, { name: "a", capUsd: 1, fallback: "b" }, "b", "c");
  await push("b", "work");
  await push("a", "costly");
  await finish("a", "costly", { cost_usd: 1 });
  const statementsIn = async (write) => {
    let count = 0;
    store.onStatement = () => void count++;
    await write();
    return count;
  };
  await push("a", "r0", { review_of: ["work"] });
  const besideOne = await statementsIn(() => push("c", "x"));
  for (let n = 1; n < 50; n++) await push("a", `r${n}`, { review_of: ["work"] });
  assert.equal(await statementsIn(() => push("c", "y")), besideOne);
  has(await push("a", "plain"), { agent: "b" });
  has(await show("r49"), { agent: "a" });
  await call("requeue", { task_id: "work", to: "c" });
  has(await show("r49"), { agent: "b" });
});
