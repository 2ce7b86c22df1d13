import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, has, refused, shorthand, timeIn } from "../shorthand.ts";

behaviour("a task goes from push through claim to its result", async (bus) => {
  const { call, push, claim, publish, show, history } = await cast(bus, "a", "b");
  has(await push("a", "t"), { state: "queued", repeated: false });
  has(await show("t"), { priority: 1, max_attempts: 3, attempts: 0, sender: null });
  await refused(call("result", { task_id: "t" }), "conflict", /no result \(queued\)/);
  assert.equal(await claim("b"), null);
  has(await claim("a"), {
    task_id: "t",
    payload: "do t",
    priority: 1,
    attempts: 1,
    created_at: timeIn(bus, 0),
    lease_deadline: timeIn(bus, 900),
    inputs: [],
  });
  assert.equal(await claim("a"), null);
  bus.advance(10);
  await publish("a", "t");
  has(await call("result", { task_id: "t" }), {
    status: "done",
    author: "a",
    content: "t by a",
    updated_at: timeIn(bus, 0),
  });
  assert.deepEqual(await history("t"), ["push", "claim", "publish"]);
});

behaviour("claims take the highest priority first, then the oldest", async (bus) => {
  const { push, claim } = await cast(bus, "a");
  for (const [id, priority] of Object.entries({ low: -1, z: 1, urgent: 10, y: 1, high: 9 })) {
    await push("a", id, { priority });
  }
  for (const task_id of ["urgent", "high", "z", "y", "low"]) has(await claim("a"), { task_id });
});

behaviour("a claim by id takes only a queued task of that queue", async (bus) => {
  const { push, claim } = await cast(bus, "a", "b");
  await push("a", "first");
  await push("a", "second");
  await refused(claim("b", { task_id: "second" }), "conflict", /in a's queue.*requeue second --to b/);
  has(await claim("a", { task_id: "second" }), { task_id: "second" });
  await refused(claim("a", { task_id: "second" }), "conflict", /claimed by a/);
  await refused(claim("a", { task_id: "First" }), "not_found", /case-sensitive/);
});

behaviour("simultaneous claims never share a task", async (bus) => {
  const { push, claim } = await cast(bus, "a");
  const ids = Array.from({ length: 10 }, (_, n) => `t${n}`);
  await Promise.all([...ids, ...ids].map((id) => push("a", id)));
  const claims = await Promise.all(Array.from({ length: 16 }, () => claim("a")));
  assert.deepEqual(column(claims.filter(Boolean), "task_id").sort(), ids);
});

behaviour("a repeated push adds nothing, and any other reuse of the id is refused", async (bus) => {
  const { push, finish, history } = await cast(bus, "a", "b");
  await push("a", "t");
  has(await push("a", "t"), { repeated: true });
  await refused(push("b", "t"), "conflict", /another target/);
  await refused(push("a", "t", { payload: "other" }), "conflict", /another payload/);
  await finish("a", "t");
  has(await push("a", "t"), { repeated: true, state: "done" });
  assert.deepEqual(await history("t"), ["push", "claim", "publish"]);
});

behaviour("only a result that starts with ERROR: fails the task", async (bus) => {
  const { push, finish } = await cast(bus, "a");
  const cases = [["ERROR: x", "failed"], ["error: x", "done"], ["ERRORS: 0", "done"], ["no ERROR:", "done"]];
  for (const [n, [content, status]] of cases.entries()) {
    await push("a", `t${n}`);
    has(await finish("a", `t${n}`, { content }), { status });
  }
});

behaviour("publish needs the holder's claim, repeats safely and never overwrites", async (bus) => {
  const { call, push, claim, publish, show, budget } = await cast(bus, "a", "b");
  await push("a", "t");
  await refused(publish("a", "t"), "conflict", /never claimed/);
  await claim("a");
  await refused(publish("b", "t"), "stale", /by a/);
  await refused(publish("a", "t", { attempt: 2 }), "stale");
  await refused(publish("a", "t", { content: " \n" }), "invalid", /empty/);
  has(await publish("a", "t", { cost_usd: 1 }), { repeated: false });
  has(await publish("a", "t", { cost_usd: 1, attempt: 1 }), { repeated: true });
  await refused(publish("a", "t", { content: "other" }), "stale", /already done/);
  await refused(publish("a", "t", { content: "other", force: true }), "conflict", /never overwritten/);
  await refused(call("cancel", { task_id: "t" }), "conflict", /already done/);
  await refused(call("requeue", { task_id: "t" }), "conflict", /final/);
  assert.deepEqual(column((await show("t")).results, "content"), ["t by a"]);
  has(await budget("a"), { spent_usd: 1 });
});

behaviour("force settles any unsettled task, and the journal says so", async (bus) => {
  const { push, claim, publish, show, status } = await cast(bus, "a", "boss");
  await push("a", "dead", { max_attempts: 1 });
  await claim("a");
  bus.advance(900);
  await push("a", "claimed");
  await claim("a");
  await push("a", "queued");
  await push("a", "blocked", { after: ["queued"] });
  for (const id of ["blocked", "queued", "claimed", "dead"]) {
    assert.equal(await status(id), id);
    await publish("boss", id, { force: true });
    assert.match((await show(id)).history.at(-1).detail, /forced/);
  }
  assert.equal(await status("blocked"), "done");
  await refused(publish("a", "claimed"), "stale");
});

behaviour("cancel voids the claim, and may be repeated", async (bus) => {
  const { call, push, claim, publish, history } = await cast(bus, "a");
  await push("a", "t");
  await claim("a");
  has(await call("cancel", { task_id: "t" }), { repeated: false });
  has(await call("cancel", { task_id: "t" }), { repeated: true });
  await refused(publish("a", "t"), "stale", /cancelled/);
  await refused(publish("a", "t", { force: true }), "conflict", /requeue t/);
  bus.advance(900);
  assert.deepEqual(await history("t"), ["push", "claim", "cancel"]);
});

behaviour("requeue grants fresh attempts, never repeats a number and keeps earlier results", async (bus) => {
  const { call, push, claim, publish, fail, finish, show } = await cast(bus, "a", "b");
  await push("a", "t", { max_attempts: 2 });
  await refused(call("requeue", { task_id: "t" }), "conflict", /--to AGENT/);
  await fail("a", "t");
  await call("requeue", { task_id: "t" });
  await refused(call("result", { task_id: "t" }), "conflict", /queued/);
  has(await claim("a"), { attempts: 2 });
  has(await call("requeue", { task_id: "t", to: "b" }), { agent: "b", state: "queued" });
  await refused(publish("a", "t", { attempt: 2 }), "stale", /requeued/);
  has(await show("t"), { attempts: 2, attempts_left: 2 });
  await finish("b", "t");
  assert.deepEqual((await show("t")).results.map((r) => [r.attempt, r.author, r.status]), [
    [1, "a", "failed"],
    [3, "b", "done"],
  ]);
});

behaviour("the sender hears of done, failed and dead; the last two wake it", async (bus) => {
  const { call, push, claim, finish, fail, mail } = await cast(bus, "a", "boss");
  for (const id of ["t1", "t2", "t3", "t4"]) await push("a", id, { sender: "boss", max_attempts: 1 });
  await finish("a", "t1");
  await fail("a", "t2");
  await claim("a");
  await call("cancel", { task_id: "t4" });
  bus.advance(900);
  assert.deepEqual((await mail("boss")).map((m) => [m.author, m.message.split(".")[0], m.wake]), [
    ["bus", "task t1 is done", false],
    ["bus", "task t2 is failed", true],
    ["bus", "task t3 is dead", true],
  ]);
});

behaviour("the sender is the caller by default, and its mail waits until it registers", async (bus) => {
  const { call, push, finish, mail } = await cast(bus, "a");
  await refused(push("a", "t", { sender: "newcomer" }), "not_found");
  await shorthand(bus.as({ agent: "newcomer" })).push("a", "t");
  await finish("a", "t");
  has(await call("state"), { agents: ["a"] });
  await call("register", { name: "newcomer" });
  has(await call("signals", { agent: "newcomer" }), { notifications: 1 });
  assert.equal((await mail("newcomer")).length, 1);
});

behaviour("state counts the queues and lists the latest 50 settled; the log filters", async (bus) => {
  const { call, push, claim, finish } = await cast(bus, "a", "b");
  const ids = Array.from({ length: 52 }, (_, n) => `t${n}`);
  for (const id of ids) await push("a", id).then(() => finish("a", id));
  await push("b", "x");
  await push("b", "y", { after: ["x"] });
  await claim("b");
  const { queues, completed_tasks } = await call("state");
  has(queues.a, { done: 52, queued: 0, claimed: 0 });
  has(queues.b, { done: 0, queued: 0, claimed: 1, blocked: 1 });
  assert.deepEqual(completed_tasks, ids.slice(2));
  const log = async (filter) => (await call("events", filter)).items;
  const latest = await log({});
  assert.equal(latest.length, 100);
  has(latest.at(-1), { event: "claim", task_id: "x", agent: "b", at: timeIn(bus, 0) });
  assert.deepEqual(column(await log({ agent: "b" }), "event"), ["register", "push", "push", "claim"]);
  assert.deepEqual(column(await log({ task_id: "t3", limit: 2 }), "event"), ["claim", "publish"]);
  assert.deepEqual(await log({ since_seq: latest[0].seq, limit: 2 }), latest.slice(1, 3));
});

behaviour("a result fails its task by a marker on its first line, as models write it", async (bus) => {
  const { call, push, finish, status } = await cast(bus, "a");
  const failing = [
    "\nERROR: x",
    "  ERROR: x",
    "**ERROR:** x",
    " \r\n\t\r\n## **ERROR**: x",
    "`ERROR:` x\nmore",
  ];
  const passing = ["Fixed.\nERROR: x", "> ERROR: x", "ERRORS: 0", "No ERROR: x", "error: x"];
  for (const [n, content] of [...failing, ...passing].entries()) {
    await push("a", `t${n}`);
    await push("a", `next${n}`, { after: [`t${n}`] });
    const { status: got } = await finish("a", `t${n}`, { content });
    const expected = failing.includes(content) ? ["failed", "blocked"] : ["done", "queued"];
    assert.deepEqual([got, await status(`next${n}`)], expected, content);
  }
  const failures = (await call("overview")).attention.filter(({ cause }) => cause === "failed");
  const reasons = failures.map(({ problem }) => problem.split(" failed: ")[1]);
  assert.deepEqual(reasons, ["x […]", "x", "x", "x", "x"], "the latest, which has a second line, is first");
});

behaviour("a result that is published as failed needs no marker", async (bus) => {
  const { call, push, finish, publish } = await cast(bus, "a");
  for (const id of ["bad", "good"]) await push("a", id);
  has(await finish("a", "bad", { content: "3 tests fail", failed: true }), { status: "failed" });
  has(await call("result", { task_id: "bad" }), { status: "failed", content: "3 tests fail" });
  has(await publish("a", "bad", { content: "3 tests fail", failed: true }), { repeated: true });
  await finish("a", "good");
  await refused(publish("a", "good", { failed: true }), "stale", /already done/);
});
