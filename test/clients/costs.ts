// What real clients cost in a plan, and what happens when their model's server goes away.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { priceTokens } from "../../lib/clients/output/prices.ts";
import { planText } from "../plans/rig.ts";
import { eventually, test } from "../support/scratch.ts";
import { setUp } from "./world.ts";

/** A plan of two tasks for one client, whose `script` is given a step that writes the task's file. */
async function planFor(t, id, { settings = {}, entry = {}, model: name = undefined }, script) {
  const { client, model, project, launch } = await setUp(t, id);
  if (name) launch.command.splice(2, 0, "--model", name);
  project.writeRoster([{ name: id, launch, ...entry }]);
  const plan = planText({ review: "off", final_review: "off", verify: "true", ...settings }, "x", "y");
  writeFileSync(join(project.dir, "p.md"), plan);
  model.play(function* ({ said }) {
    const [tree, task] = [/by editing the files in (.*)\.\n/, /# The task \(p\/(\w+)\)/].map((part) =>
      part.exec(said)[1]
    );
    yield* script(client.write(join(tree, `${task}.txt`), "made"));
    return { text: "Wrote it." };
  });
  const runs = async () => (await project.json("runs")).filter(({ agent }) => agent === id);
  const run = async () => JSON.parse((await project.run("plan", "run", "p.md", "--json")).stdout);
  return { model, run, runs };
}

function* once(write) {
  yield write;
}

const priceOf = (model, used) =>
  priceTokens("", [{ model, input: 2000, output: 100, cache_read: 0, cache_write: 0, ...used }]).cost_usd
    .toFixed(6);

for (const [id, model] of Object.entries({ codex: "gpt-5.5", gemini: "gemini-2.5-flash" })) {
  test(`${id}: a cap in dollars stops it after one step, at its model's list price`, async (t) => {
    const { run, runs } = await planFor(t, id, {
      model: id === "codex" && model,
      entry: { budget_cap_usd: 0.0001 },
    }, once);
    assert.deepEqual((await run()).tasks.map(({ status }) => status), ["merged", "needs_you"]);
    const costs = (await runs()).map((
      { cost_usd, cost_is_estimate },
    ) => [cost_usd.toFixed(6), cost_is_estimate]);
    assert.deepEqual(costs, [[priceOf(model), false]]);
  });
}

test("claude: the list price of its tokens agrees with its own figure", async (t) => {
  const model = "claude-sonnet-4-5";
  const world = await planFor(t, "claude", { model, settings: { budget_usd: 0.03 } }, once);
  world.model.cached = { cache_read_input_tokens: 20_000, cache_creation_input_tokens: 500 };
  await world.run();
  const [{ cost_usd, outcome }] = await world.runs();
  assert.deepEqual([outcome, cost_usd.toFixed(6)], [
    "ok",
    priceOf(model, { cache_read: 40_000, cache_write: 1000 }),
  ]);
});

test("claude: a step stops at what is left of the plan's budget, and uses no attempt", async (t) => {
  const { run, runs } = await planFor(t, "claude", { settings: { budget_usd: 0.012 } }, function* (write) {
    for (let turn = 0; turn < 20; turn++) yield write;
  });
  const { cost_usd, tasks: [x] } = await run();
  assert.deepEqual([x.needs.kind, (await runs()).map(({ outcome }) => outcome)], ["budget", ["stopped"]]);
  assert.ok(cost_usd < 0.02, String(cost_usd));
});

test("claude: a plan whose model server goes away for a while finishes by itself", async (t) => {
  const { model, run, runs } = await planFor(t, "claude", { settings: { rounds: 1 } }, once);
  model.goAway();
  const report = run();
  await eventually("a run that ends", async () => (await runs())[0]?.ended_at);
  await model.comeBack();
  const { state, tasks } = await report;
  assert.deepEqual([state, tasks.map(({ rounds }) => rounds)], ["done", [1, 1]]);
  assert.deepEqual((await runs()).map(({ outcome }) => outcome), ["unreachable", "ok", "ok"]);
});
