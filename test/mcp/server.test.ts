import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { has } from "../bus/shorthand.ts";
import { connectClient } from "../support/mcp.ts";
import { ROOT, scratchProject } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

const agents = [
  { name: "claude", client_hints: ["Claude-Code"], specialties: ["plans"], provider: "anthropic" },
  { name: "kimi", client_hints: ["kimi"] },
  { name: "kimi2", client_hints: ["kimi-code"] },
];
const presenceOf = async (mcp, agent) => (await mcp.json("list_presence")).find((row) => row.agent === agent);

test("the SDK's client drives the whole worker cycle", async (t) => {
  const project = scratchProject(t, { agents });
  const mcp = await connectClient(t, project, { name: "claude-code" });
  const me = await mcp.json("whoami");
  assert.deepEqual([me.agent_name, me.source, me.client_name, me.entry.provider], [
    "claude",
    "client_info",
    "claude-code",
    "anthropic",
  ]);
  assert.match(await mcp.ok("register_agent", { name: "claude", description: "plans" }), /^OK:/);

  const waiting = mcp.json("wait_signal", { agent: "claude", kinds: ["task"] });
  await eventually("the wait is armed", async () => (await presenceOf(mcp, "claude")).listening);
  await project.ok("notify", "kimi", "claude", "hello");
  await project.ok("push", "claude", "t1", "do it", "--from", "kimi");
  has(await waiting, {
    signalled: true,
    agent: "claude",
    tasks: ["t1"],
    task_count: 1,
    notifications: 1,
    broadcasts: [],
  });
  assert.deepEqual((await mcp.json("poll", { agent: "claude" })).map((m) => [m.author, m.message]), [[
    "kimi",
    "hello",
  ]]);

  assert.equal((await mcp.json("claim_task", { agent_name: "claude" })).payload, "do it");
  assert.match(await mcp.ok("extend_lease", { task_id: "t1", lease_seconds: 5000 }), /^OK:/);
  await project.ok("requeue", "t1");
  await project.ok("claim", "claude");
  const result = { agent_name: "claude", task_id: "t1", result_content: "did it" };
  assert.match(await mcp.refused("publish_result", result), /^ERROR: stale/);

  await project.ok("requeue", "t1");
  assert.equal((await mcp.json("claim_task", { agent_name: "claude" })).attempts, 3);
  assert.match(await mcp.ok("publish_result", result), /^OK:/);
  assert.equal((await mcp.json("read_result", { task_id: "t1" })).content, "did it");
  assert.equal(await mcp.ok("claim_task", { agent_name: "claude" }), "NO_TASK");
});

test("the remaining tools reach the bus", async (t) => {
  const mcp = await connectClient(t, scratchProject(t, { agents }), { flags: ["--agent", "claude"] });
  await mcp.ok("push_task", { target_agent: "kimi", task_id: "a", payload: "x" });
  await mcp.ok("push_task", { target_agent: "kimi2", task_id: "b", payload: "y", review_of: ["a"] });
  assert.match((await mcp.json("read_task", { task_id: "b" })).why, /blocked on a/);
  const waiting = mcp.refused("read_result", { task_id: "b", wait_seconds: 40 });
  await mcp.ok("cancel_task", { task_id: "a" });
  assert.match(await waiting, /blocked on a, which is cancelled/);
  assert.match(await mcp.refused("requeue_task", { task_id: "a", to: "kimi2" }), /self-review/);
  assert.deepEqual((await mcp.json("get_events", { task_id: "a" })).map((e) => e.event), ["push", "cancel"]);
  assert.equal((await mcp.json("get_system_state")).queues.kimi.cancelled, 1);

  const { broadcast_id, recipients } = await mcp.json("broadcast", { author: "claude", message: "who?" });
  assert.deepEqual(recipients, ["kimi", "kimi2"]);
  await mcp.ok("notify", { author: "kimi", target_agent: "claude", message: "me", reply_to: broadcast_id });
  assert.deepEqual((await mcp.json("replies", { broadcast_id })).map((m) => m.message), ["me"]);
  await mcp.ok("announce", { author: "claude", topic: "news", message: "hi" });
  assert.equal((await mcp.json("read_channel", { agent: "kimi" })).length, 1);
  await mcp.ok("heartbeat", { agent: "kimi", capabilities: '{"go":true}' });
  assert.deepEqual((await presenceOf(mcp, "kimi")).capabilities, { go: true });
  const claude = await presenceOf(mcp, "claude");
  assert.deepEqual([claude.status, claude.specialties], ["alive", ["plans"]]);
});

test("a launch's identity beats --agent, and an ambiguous client gets none", async (t) => {
  const project = scratchProject(t, { agents });
  const launched = await connectClient(t, project, {
    flags: ["--agent", "claude"],
    env: { IAB_AGENT_NAME: "Kimi" },
  });
  assert.equal((await launched.json("whoami")).agent_name, "kimi");
  const { agent_name, candidates } = await (await connectClient(t, project, { name: "kimi-code" })).json(
    "whoami",
  );
  assert.deepEqual([agent_name, candidates], [null, ["kimi", "kimi2"]]);
});

test("arguments are taken as models send them", async (t) => {
  const mcp = await connectClient(t, scratchProject(t, { agents }));
  const blanks = { sender: "", after: null, replaces: "", max_attempts: 0, wait_for_previous: true };
  await mcp.ok("push_task", { target_agent: "kimi", task_id: 7, payload: "x", priority: 0, ...blanks });
  const claim = await mcp.json("claim_task", { agent_name: "kimi", task_id: 0, lease_seconds: "60" });
  assert.deepEqual([claim.task_id, claim.priority], ["7", 0]);
  await mcp.ok("publish_result", {
    agent_name: "kimi",
    task_id: "7",
    result_content: "r",
    attempt: 0,
    cost_usd: null,
  });
  assert.match(
    await mcp.refused("push_task", { target_agent: "kimi", task_id: "8" }),
    /^ERROR: payload is missing/,
  );
  assert.match(
    await mcp.refused("push_task", { target_agent: "kimi", task_id: "8", payload: "\ud83d" }),
    /surrogate/,
  );
  assert.match(
    await mcp.refused("wait_signal", { agent: "kimi", kinds: ["mail"] }),
    /task, notification or any/,
  );
  await assert.rejects(mcp.raw("claim_tasks"), { code: -32602, message: /Use claim_task/ });
  await assert.rejects(mcp.raw("constructor"), { code: -32602 });
});

test("long texts come in pages that join up exactly", async (t) => {
  const mcp = await connectClient(t, scratchProject(t, { agents }));
  const long = 'a😀"\r\n\u0001'.repeat(6000);
  const readAll = async (first, key, next) => {
    let [page, whole] = [first, ""];
    for (;; page = await next(page.next_offset)) {
      assert.ok(JSON.stringify(page).length <= 10_000 && page[key].isWellFormed());
      whole += page[key];
      if (page.next_offset === undefined) return whole;
    }
  };
  await mcp.ok("push_task", { target_agent: "kimi", task_id: "big", payload: long });
  await mcp.ok("push_task", { target_agent: "claude", task_id: "then", payload: "go", after: ["big"] });
  const readTask = (offset) => mcp.json("read_task", { task_id: "big", offset });
  assert.equal(
    await readAll(await mcp.json("claim_task", { agent_name: "kimi" }), "payload", readTask),
    long,
  );
  await mcp.ok("publish_result", { agent_name: "kimi", task_id: "big", result_content: long });
  const readResult = (offset) => mcp.json("read_result", { task_id: "big", offset });
  assert.equal(await readAll(await readResult(0), "content", readResult), long);
  assert.equal(await readAll(await readTask(0), "payload", readTask), long);
  assert.deepEqual((await mcp.json("claim_task", { agent_name: "claude" })).inputs, [{
    task_id: "big",
    author: "kimi",
  }]);
});

test("a list stops at the client's limit, says so, and skips nothing", async (t) => {
  const mcp = await connectClient(t, scratchProject(t, { agents }));
  for (const size of [20_000, 4000, 4000, 4000]) {
    await mcp.ok("notify", { author: "claude", target_agent: "kimi", message: "m".repeat(size) });
  }
  const pages = [];
  for (let count = 0; count < 3; count++) {
    const { content: [list, more] } = await mcp.raw("poll", { agent: "kimi" });
    pages.push([JSON.parse(list.text).map((message) => message.seq), /^MORE:/.test(more?.text)]);
  }
  assert.deepEqual(pages, [[[1], true], [[2, 3], true], [[4], false]]);
});

test("an 8 MiB payload goes in through MCP", async (t) => {
  const project = scratchProject(t, { agents });
  const payload = "é\r\n".repeat(2 * 1024 * 1024);
  await (await connectClient(t, project)).ok("push_task", { target_agent: "kimi", task_id: "big", payload });
  assert.ok((await project.json("claim", "kimi")).payload === payload);
});

test("a wait sends progress, honours cancellation, and ends before the limit", async (t) => {
  const project = scratchProject(t, { agents });
  const mcp = await connectClient(t, project);
  const cancel = new AbortController();
  const onprogress = () => cancel.abort(new Error("progress came"));
  await assert.rejects(
    mcp.raw("wait_signal", { agent: "kimi" }, { signal: cancel.signal, onprogress }),
    /progress came/,
  );
  await eventually("the wait is disarmed", async () => !(await presenceOf(mcp, "kimi")).listening, 8000);
  const hurried = await connectClient(t, project, { flags: ["--max-wait", "0.1"] });
  assert.equal(
    (await hurried.json("wait_signal", { agent: "kimi", timeout_seconds: 86400 })).signalled,
    false,
  );
});

test("the server answers what it has received, and exits, when its input closes", async (t) => {
  const project = scratchProject(t, { agents });
  const call = (name, args) => ({ method: "tools/call", params: { name, arguments: args } });
  const input = [
    {
      method: "initialize",
      params: {
        protocolVersion: "2025-06-18",
        capabilities: {},
        clientInfo: { name: "claude-code", version: "1" },
      },
    },
    call("wait_signal", { agent: "claude", timeout_seconds: 1000 }),
    call("push_task", { target_agent: "kimi", task_id: "t", payload: "x" }),
  ].map((request, id) => `${JSON.stringify({ jsonrpc: "2.0", id, ...request })}\n`).join("");
  const { code, stdout, stderr } = await project.run("mcp", { input });
  assert.deepEqual([code, stderr], [0, ""]);
  assert.deepEqual(stdout.trim().split("\n").map((line) => JSON.parse(line).id).sort(), [0, 1, 2]);
});

test("the tool list is small, and every tool carries the hints that Codex needs", async (t) => {
  const { client } = await connectClient(t, scratchProject(t));
  const list = await client.listTools();
  assert.ok(JSON.stringify(list).length <= 9 * 1024);
  assert.ok(client.getInstructions().length < 2000);
  for (const { name, annotations: hints } of list.tools) {
    const voidsClaims = ["cancel_task", "requeue_task"].includes(name);
    assert.ok(hints.readOnlyHint || hints.destructiveHint === voidsClaims, name);
    assert.equal(hints.openWorldHint, false, name);
  }
});

test("a read-only tool journals nothing, and neither does an idempotent one's second call", async (t) => {
  const mcp = await connectClient(t, scratchProject(t, { agents: [{ name: "ann" }, { name: "bob" }] }));
  const task = { target_agent: "ann", task_id: "done", payload: "text" };
  await mcp.ok("push_task", task);
  await mcp.ok("claim_task", { agent_name: "ann" });
  await mcp.ok("publish_result", { agent_name: "ann", task_id: "done", result_content: "result" });
  const { broadcast_id } = await mcp.json("broadcast", { author: "ann", message: "hello" });
  const inputs = { push_task: { ...task, task_id: "new" }, cancel_task: { task_id: "new" } };
  const usual = { name: "eve", agent: "bob", task_id: "done", broadcast_id };
  const journal = () => mcp.ok("get_events");
  for (const { name, annotations: hints } of (await mcp.client.listTools()).tools) {
    if (!hints.readOnlyHint && !hints.idempotentHint) continue;
    const call = () => mcp.ok(name, inputs[name] ?? (name === "get_events" ? {} : usual));
    if (hints.idempotentHint) await call();
    const before = await journal();
    await call();
    assert.equal(await journal(), before, name);
  }
});

test("each revision that the manual names is spoken, and a later one is offered the newest", async (t) => {
  const named = readFileSync(join(ROOT, "docs/using.md"), "utf8").match(/revisions (.*?)\./)[1].match(
    /[\d-]{10}/g,
  );
  const input = [...named, "2099-01-01"].map((protocolVersion, id) => {
    const params = { protocolVersion, capabilities: {}, clientInfo: { name: "x", version: "1" } };
    return `${JSON.stringify({ jsonrpc: "2.0", id, method: "initialize", params })}\n`;
  }).join("");
  const replies = (await scratchProject(t).ok("mcp", { input })).split("\n").map((line) => JSON.parse(line));
  assert.deepEqual(replies.map(({ result }) => result.protocolVersion), [...named, named[0]]);
});

test("a bus that cannot be opened is a tool's error, and the server lives on", async (t) => {
  const project = scratchProject(t);
  const path = join(project.root, "bus.db");
  writeFileSync(path, "not a database");
  const mcp = await connectClient(t, project, { env: { IAB_DB: path } });
  assert.match(await mcp.refused("get_system_state"), /not an iab bus/);
  writeFileSync(path, "");
  assert.deepEqual((await mcp.json("get_system_state")).agents, []);
});
