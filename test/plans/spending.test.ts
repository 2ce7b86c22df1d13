// Every run has a price, and an outage costs no attempt.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { shellWord } from "../../lib/base/shell.ts";
import { has } from "../bus/shorthand.ts";
import { readRecording } from "../clients/recordings.ts";
import { BUILT, onRuntime, startProcess } from "../support/product.ts";
import { alone, planRig, test, WRITE } from "./rig.ts";

const IAB = onRuntime(BUILT).map((word) => shellWord(word)).join(" ");

/** Each prints a run of ten million tokens. */
const PRINTS = {
  codex: { type: "turn.completed", usage: { input_tokens: 1e7 } },
  gemini: {
    type: "result",
    status: "success",
    stats: { models: { "gemini-2.5-flash": { total_tokens: 1e7, input_tokens: 1e7 } } },
  },
};

function spendingRig(t, launch = {}, entry = {}) {
  const commandOf = (words) => ["sh", "-c", 'sh "$RIG/agent"', ...words.split(" ")];
  const agents = [["codex", "codex exec --json"], ["gemini", "gemini -o stream-json"]]
    .map(([name, words]) => [name, { command: commandOf(words), ...launch[name] }, entry]);
  const rig = planRig(t, { agents, work: `${WRITE}; cat "$RIG/$me.json"` });
  for (const [name, event] of Object.entries(PRINTS)) {
    writeFileSync(rig.path(`${name}.json`), JSON.stringify(event));
  }
  return rig;
}

test("a cap in dollars stops Codex and Gemini CLI after one step, and an unknown model's cost is marked", {
  skip: process.platform !== "linux" && "it needs util-linux's script",
}, async (t) => {
  const rig = spendingRig(t, {}, { budget_cap_usd: 1 });
  rig.plan({ review: "off" }, "x", "y", "z");
  const { byId: { x, y, z }, text } = await rig.runPlan();
  assert.deepEqual(rig.lines("steps"), ["work x codex 1", "work y gemini 1"]);
  assert.deepEqual([x.cost_is_estimate, y.cost_is_estimate, y.cost_usd, z.needs.kind], [
    true,
    false,
    3,
    "held",
  ]);
  assert.doesNotMatch(text, /reports no cost/);
  const onTerminal = (words) =>
    startProcess(t, ["script", "-qec", `${IAB} ${words}`, "/dev/null"], { cwd: rig.dir, env: rig.env }).done;
  for (const words of ["plan show p", "plan show", "runs", "budget", "status", "report", "plan check p.md"]) {
    assert.match((await onTerminal(words)).stdout, /~\$\d+/, words);
  }
});

test("a plan's budget stops Codex at the roster's price, and `plan check` says what its runs will cost", async (t) => {
  const rig = spendingRig(t, { codex: { price: { input: 0.25, output: 1 } } });
  rig.plan({ budget_usd: 1, final_review: "on" }, "x", "y");
  assert.match(
    await rig.ok("plan", "check", "p.md"),
    /5 paid runs: 2 work, 2 review, 1 final review\n +none has/,
  );
  has(await rig.runPlan(), { cost_usd: 2.5, cost_is_estimate: false, state: "needs_you" });
  assert.deepEqual(rig.lines("steps"), ["work x codex 1"]);
  assert.match(await rig.ok("plan", "check", "p.md"), /on average: work \$2\.50\n/);
});

test("a plan whose model server goes away uses no attempt, and finishes by itself", async (t) => {
  const ids = ["claude", "codex", "gemini", "opencode"];
  const rig = planRig(t, { agents: ids, work: `if once $me; then cat "$RIG/$me.out"; exit 1; fi; ${WRITE}` });
  for (const id of ids) writeFileSync(rig.path(`${id}.out`), readRecording(`${id}-outage`).stdout);
  rig.plan({ review: "off", rounds: 1 }, alone("x"));
  has((await rig.finish()).byId.x, { rounds: 1, authors: ["claude"] });
  const runs = (await rig.json("runs")).filter(({ agent }) => ids.includes(agent));
  assert.deepEqual(runs.map(({ outcome }) => outcome), [...ids.map(() => "unreachable"), "ok"]);
});
