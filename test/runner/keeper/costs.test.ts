import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { priceTokens } from "../../../lib/clients/output/prices.ts";
import { agent, eventually, GATED, QUICK, rig, test } from "../rig.ts";

const jsonLines = (...items) => items.map((item) => `${JSON.stringify(item)}\n`).join("");
const claudeResult = {
  type: "result",
  result: 'It said {"total_cost_usd": 99}',
  total_cost_usd: 0.25,
  usage: {
    input_tokens: 10,
    output_tokens: 20,
    cache_creation_input_tokens: 30,
    cache_read_input_tokens: 40,
  },
};
const step = (cost) => ({
  type: "step_finish",
  part: { cost, tokens: { input: 10, output: 5, reasoning: 0, cache: { read: 1, write: 0 } } },
});
const turn = {
  type: "turn.completed",
  usage: { input_tokens: 100, cached_input_tokens: 60, output_tokens: 7 },
};
const geminiModels = { pro: { tokens: { prompt: 250, total: 300 } }, flash: { tokens: { total: 21 } } };

const estimate = (vendor, used) =>
  Number(priceTokens(vendor, [{ cache_read: 0, cache_write: 0, ...used }]).cost_usd.toFixed(6));

/** Each client's output, and the dollars and tokens in it. */
const CLIENTS = {
  claude: [JSON.stringify(claudeResult), 0.25, 100],
  "claude-stream": [
    jsonLines({ type: "system" }, { type: "assistant", message: {} }, claudeResult),
    0.25,
    100,
  ],
  opencode: [jsonLines(step(0.125), { type: "text" }, step(0.5)), 0.625, 32],
  codex: [
    jsonLines({ type: "thread.started" }, turn),
    estimate("openai", { input: 40, cache_read: 60, output: 7 }),
    107,
  ],
  gemini: [
    `Loaded.\n${JSON.stringify({ response: "ok", stats: { models: geminiModels } }, null, 2)}\n`,
    estimate("google", { input: 250, output: 71 }),
    321,
  ],
  plain: ["total_cost_usd: a lot\n", null, null],
};

test("a run records the cost that its client prints", async (t) => {
  const bus = await rig(t, Object.keys(CLIENTS).map((name) => agent(name, `${QUICK}; cat "$RIG/$me.out"`)));
  for (const [name, [output]] of Object.entries(CLIENTS)) {
    writeFileSync(bus.path(`${name}.out`), output);
    await bus.push(name, name);
  }
  await bus.ok("supervise", "--once");
  for (const [name, [, ...figures]] of Object.entries(CLIENTS)) {
    const { cost_usd, tokens } = await bus.ended(name);
    assert.deepEqual([cost_usd, tokens], figures, name);
  }
});

test("a run's own figure replaces what it published, and one with none counts cost_per_run_usd", async (t) => {
  const reports = `claim; iab publish $me $task done --cost-usd 7; echo '{"total_cost_usd":0.5}'`;
  const bus = await rig(t, [
    agent("reports", reports, { cost_per_run_usd: 3 }),
    agent("silent", QUICK, { cost_per_run_usd: 0.6 }, { budget_cap_usd: 1 }),
    agent("uncounted", QUICK, {}, { budget_cap_usd: 1 }),
  ]);
  const supervisor = await bus.supervise();
  await bus.push("reports", "r1");
  for (const id of ["s1", "s2", "s3"]) await bus.push("silent", id);
  await supervisor.says(/REFUSED: silent: .*budget silent --reset/);
  await bus.ended("reports");
  const spent = async (agent) => (await bus.call("budgets", { agent })).items[0].spent_usd;
  assert.deepEqual([await spent("reports"), await spent("silent")], [0.5, 1.2]);
  assert.deepEqual(supervisor.stderr().match(/warning: \S+/g), ["warning: uncounted"]);
  await bus.ok("budget", "silent", "--reset");
  await bus.reaches("s3", "done");
});

test("what a client had reported counts even if its keeper is killed", async (t) => {
  const bus = await rig(t, [agent("opencode", `cat "$RIG/steps"; ${GATED}`)]);
  writeFileSync(bus.path("steps"), CLIENTS.opencode[0]);
  await bus.supervise();
  await bus.push("opencode", "t1");
  const run = await bus.running("opencode");
  await eventually("the steps are in the log", () => readFileSync(run.log, "utf8") === CLIENTS.opencode[0]);
  process.kill(run.keeper_pid, "SIGKILL");
  const { outcome, cost_usd, tokens } = await bus.ended("opencode");
  assert.deepEqual([outcome, cost_usd, tokens], ["lost", 0.625, 32]);
  assert.equal((await bus.call("budgets", { agent: "opencode" })).items[0].spent_usd, 0.625);
});

const print = (...events) => `printf %s '${jsonLines(...events)}'`;
/** Claims until it is refused. `after` runs after each task. */
const greedy = (after) => `while claim; [ -n "$task" ]; do publish; ${after}; done`;
/** Stands for a model's time to answer, in which the keeper reports what it has read. */
const untilCounted = 'mark done; gate "counted-$(wc -l < "$RIG/done" | tr -d " ")"';

async function spendOn(t, entry, tasks) {
  const bus = await rig(t, [entry]);
  for (let n = 1; n <= tasks; n++) await bus.push(entry.name, `t${n}`);
  const spent = async () => (await bus.call("budgets", { agent: entry.name })).items[0].spent_usd;
  return { ...bus, spent, published: async () => (await bus.events("publish")).length };
}

test("a run that keeps claiming stops within one task of the cap", async (t) => {
  const script = greedy(`${print(step(0.375))}; ${untilCounted}`);
  const bus = await spendOn(t, agent("a", script, {}, { budget_cap_usd: 1 }), 6);
  const wake = bus.start("wake", "a");
  for (const n of [1, 2, 3]) {
    await bus.marked("done", n);
    await eventually(`step ${n} is counted`, async () => await bus.spent() === n * 0.375);
    bus.open(`counted-${n}`);
  }
  await wake.done;
  assert.deepEqual([await bus.published(), await bus.spent()], [3, 1.125]);
});

test("a client that tells its cost only at the end gets one task a session under a cap", async (t) => {
  const script = `: claude -p --output-format json; ${greedy(":")}; ${
    print({ ...claudeResult, total_cost_usd: 5 })
  }`;
  const bus = await spendOn(t, agent("a", script, {}, { budget_cap_usd: 1 }), 3);
  await bus.ok("wake", "a");
  assert.match(await bus.ok("wake", "a"), /^REFUSED/);
  assert.deepEqual([await bus.published(), await bus.spent()], [1, 5]);
});

test("the sessions of one script add up, and stop within one task of the cap", async (t) => {
  const script = greedy(`${print({ ...claudeResult, total_cost_usd: 5 })}; ${untilCounted}`);
  const bus = await spendOn(t, agent("a", script, {}, { budget_cap_usd: 12 }), 10);
  const wake = bus.start("wake", "a");
  for (const n of [1, 2, 3]) {
    await bus.marked("done", n);
    await eventually(`session ${n} is counted`, async () => await bus.spent() === n * 5);
    bus.open(`counted-${n}`);
  }
  await wake.done;
  assert.deepEqual([await bus.published(), (await bus.ended("a")).cost_usd], [3, 15]);
});

test("twelve instances under a shared cap launch only as far as their estimates fit", async (t) => {
  const bus = await rig(t, [agent("a", GATED, { cost_per_run_usd: 1 }, { budget_cap_usd: 2 })]);
  await bus.ok("budget");
  for (let n = 1; n <= 12; n++) {
    await bus.call("register", { name: `a@${n}` });
    await bus.push(`a@${n}`, `t${n}`);
  }
  const once = bus.start("supervise", "--once");
  await bus.marked("working", 2);
  bus.open("go");
  await once.done;
  assert.deepEqual((await bus.runs()).map(({ cost_usd }) => cost_usd), [1, 1]);
});

for (
  const [how, script, launch] of [["is reported", print(step(0.375)), {}], ["is estimated", "cat", {
    cost_per_run_usd: 0.375,
  }]]
) {
  test(`each call of a worker counts, when its cost ${how}`, async (t) => {
    const bus = await spendOn(
      t,
      agent("a", script, { mode: "worker", ...launch }, { budget_cap_usd: 1 }),
      20,
    );
    assert.match(await bus.ok("wake", "a"), /^OK: .*settled 3 tasks/);
    assert.equal(await bus.spent(), 1.125);
  });
}

for (const mode of ["agent", "worker"]) {
  test(`a stopped run keeps what it had used, and its task's attempt [${mode} mode]`, async (t) => {
    const script = `${mode === "agent" ? "claim; " : ""}${print(step(0.25))}; mark working; gate never`;
    const bus = await rig(t, [agent("a", script, { mode })]);
    await bus.push("a", "t1", { max_attempts: 1 });
    bus.start("wake", "a");
    await bus.marked("working");
    await bus.ok("stop", "a");
    const { outcome, cost_usd, tokens } = await bus.ended("a");
    assert.deepEqual([outcome, cost_usd, tokens, await bus.state("t1")], ["stopped", 0.25, 16, "queued"]);
  });
}
