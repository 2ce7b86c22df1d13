import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { calcPrice, findProvider } from "@pydantic/genai-prices";
import { priceTokens } from "../../../lib/clients/output/prices.ts";
import { SessionState } from "../../../lib/clients/output/session-state.ts";
import { ROOT, scratchProject } from "../../support/product.ts";
import { test } from "../../support/scratch.ts";

const USED = { input: 1000, output: 300, cache_read: 20_000, cache_write: 50 };
/** Each kind of token shows in digits of its own. */
const TELLING_PRICE = { input: 1e6, output: 1e4, cache_read: 100, cache_write: 1 };

const near = (actual, expected, name) =>
  assert.ok(Math.abs(actual - expected) < 1e-9, `${name}: ${actual} is not ${expected}`);

function usageOf(events, options) {
  const state = new SessionState(options);
  state.add(Buffer.from(events.map((event) => `${JSON.stringify(event)}\n`).join("")), "stdout");
  state.finish();
  return state.usage;
}

test("each text model of the three vendors costs what the package of prices says, and the file credits it", () => {
  const usage = {
    input_tokens: 21_050,
    output_tokens: 300,
    cache_read_tokens: 20_000,
    cache_write_tokens: 50,
  };
  for (
    const [vendor, family] of Object.entries({
      anthropic: /^claude/,
      openai: /^(gpt|o\d)/,
      google: /^gemini/,
    })
  ) {
    const priced = findProvider({ providerId: vendor }).models.filter(({ id }) => family.test(id))
      .map(({ id }) => [id, calcPrice(usage, id, { providerId: vendor })])
      .filter(([_, listed]) => listed?.model_price.input_mtok && listed.model_price.output_mtok);
    assert.ok(priced.length > 15, vendor);
    for (const [model, { total_price }] of priced) {
      const { cost_usd, cost_is_estimate } = priceTokens(vendor, [{ model, ...USED }]);
      near(cost_usd, total_price, model);
      assert.equal(cost_is_estimate, undefined, model);
    }
  }
  assert.match(
    readFileSync(join(ROOT, "dist", "iab.mjs"), "utf8"),
    /genai-prices \S+\n.*Copyright.*Pydantic/,
  );
});

test("an unknown model is an estimate, no cheaper than the models that its vendor's client uses", () => {
  const usual = {
    anthropic: "claude-opus-4-1[1m]",
    openai: "openai/gpt-5.5",
    google: "gemini-3-pro-preview",
  };
  for (const [vendor, model] of Object.entries(usual)) {
    const [known, unknown] = [model, "new-model"].map((model) => priceTokens(vendor, [{ model, ...USED }]));
    assert.deepEqual([known.cost_is_estimate, unknown.cost_is_estimate], [undefined, true], vendor);
    assert.ok(unknown.cost_usd >= known.cost_usd && unknown.cost_usd < 5 * known.cost_usd, vendor);
  }
});

test("each client's cached and reasoning tokens count once, at the roster's price if it has one", () => {
  const outputs = {
    claude: {
      total_cost_usd: 9,
      modelUsage: {
        m: { inputTokens: 1, outputTokens: 5, cacheReadInputTokens: 7, cacheCreationInputTokens: 0 },
      },
    },
    codex: {
      type: "turn.completed",
      usage: { input_tokens: 8, cached_input_tokens: 7, output_tokens: 5, reasoning_output_tokens: 3 },
    },
    gemini: {
      type: "result",
      status: "success",
      stats: { models: { m: { total_tokens: 13, input_tokens: 8, output_tokens: 2, cached: 7 } } },
    },
    "gemini -o json": {
      stats: { models: { m: { tokens: { total: 13, prompt: 8, candidates: 2, thoughts: 3, cached: 7 } } } },
    },
    opencode: {
      type: "step_finish",
      part: { cost: 9, tokens: { input: 1, output: 2, reasoning: 3, cache: { read: 7, write: 0 } } },
    },
  };
  for (const [name, event] of Object.entries(outputs)) {
    assert.deepEqual(usageOf([event], { price: TELLING_PRICE }), { cost_usd: 1.0507, tokens: 13 }, name);
    const ownFigure = /claude|opencode/.test(name) ? 9 : undefined;
    assert.deepEqual(usageOf([event], { price: null }), { cost_usd: ownFigure, tokens: 13 }, name);
  }
});

test("Codex's model, and what a failed or killed turn used, come from its saved session", (t) => {
  const env = { CODEX_HOME: scratchProject(t).home };
  const usage = {
    input_tokens: 21_050,
    cached_input_tokens: 20_000,
    cache_write_input_tokens: 50,
    output_tokens: 300,
  };
  const saved = [
    { type: "turn_context", payload: { cwd: ".", model: "gpt-5.5" } },
    ...[{ input_tokens: 1 }, usage].map((total_token_usage) => ({
      payload: { info: { total_token_usage } },
    })),
    { payload: { output: JSON.stringify({ total_token_usage: { input_tokens: 0 } }) } },
  ];
  const folder = join(env.CODEX_HOME, "sessions", "2026", "01", "02");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "rollout-date-abc.jsonl"), saved.map((line) => JSON.stringify(line)).join("\n"));
  const { cost_usd, tokens } = priceTokens("openai", [{ model: "gpt-5.5", ...USED }]);
  const start = { type: "thread.started", thread_id: "abc" };
  for (
    const end of [[{ type: "turn.completed", usage }], [{ type: "turn.failed", error: { message: "x" } }], []]
  ) {
    assert.deepEqual(usageOf([start, ...end], { env }), { cost_usd, tokens });
  }
  assert.deepEqual(usageOf([start], { env, resumedUsage: { cost_usd, tokens } }), { cost_usd: 0, tokens: 0 });
});
