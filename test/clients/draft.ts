// From a sentence to a reviewed branch, with real clients and nothing but `iab init` before it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchProject } from "../support/product.ts";
import { test } from "../support/scratch.ts";
import { CLIENTS } from "./real-clients.ts";
import { startModel } from "./scripted-model.ts";
import "./world.ts";

const PLAN = `Amounts are whole cents.

## Task total: Add a function that totals a cart
after: none

Write total.js. Done when it sums the prices.

## Task docs: Document the total
after: total

Write docs.md. Done when it has an example.`;

const FILES = {
  total: ["total.js", "exports.total = (cart) => cart.reduce((sum, item) => sum + item.cents, 0);\n"],
  docs: ["docs.md", "total([{ cents: 5 }]) is 5.\n"],
};

test("claude, codex: plan draft --run goes from a sentence to a reviewed branch", async (t) => {
  const model = await startModel(t);
  const project = scratchProject(t, { env: { SHELL: "/bin/bash", npm_config_update_notifier: "false" } });
  for (const id of ["claude", "codex"]) {
    Object.assign(project.env, CLIENTS[id].configure(project.home, model.url));
  }
  const git = (...args) =>
    execFileSync("git", args, { cwd: project.dir, env: project.env, encoding: "utf8", stdio: "pipe" }).trim();
  writeFileSync(join(project.dir, "package.json"), JSON.stringify({ scripts: { test: "node --test" } }));
  git("init", "-b", "main");
  git("add", ".");
  git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Start the shop");
  await project.ok("init", "claude", "codex");

  model.play(function* ({ said }) {
    const [, agent, job] = /You are (\w+)\. (Read the repository|Carry out|Review)/.exec(said);
    const client = CLIENTS[agent];
    if (job === "Review") return { text: "VERDICT: approve" };
    if (job === "Carry out") {
      const [file, content] = FILES[/# The task \(cart\/(\w+)\)/.exec(said)[1]];
      yield client.write(join(/by editing the files in (.*)\.\n/.exec(said)[1], file), content);
      return { text: `Wrote ${file}.` };
    }
    assert.match(said, /# The goal\n\nTotal a cart, and document it\n/);
    assert.match(yield client.shell("git log --oneline"), /Start the shop/);
    yield client.write(join(/Read the repository in (.*), and write/.exec(said)[1], "notes.txt"), "notes");
    return { text: PLAN };
  });
  const { code, stdout, stderr } = await project.run(
    "plan",
    "draft",
    "Total a cart, and document it",
    "-o",
    "cart.md",
    "--run",
  );
  assert.deepEqual([code, model.faults], [0, []], stderr + stdout);
  const { tasks, final, cost_usd } = await project.json("plan", "show", "cart");
  assert.deepEqual(
    tasks.map(({ status, reviewer }) => [status, reviewer]),
    Array(2).fill(["merged", "codex"]),
  );
  assert.equal(final.verdict, "approve");
  assert.equal(git("diff", "--name-only", "main", "iab/cart"), "docs.md\ntotal.js");
  assert.equal(git("status", "--porcelain"), "?? cart.md\n?? roster.json");
  assert.match(readFileSync(join(project.dir, "cart.md"), "utf8"), /^## Task docs: .*\nafter: total$/m);
  const costs = (await project.json("runs", "--limit", 100)).map((run) => run.cost_usd ?? 0);
  assert.ok(costs[0] > 0);
  assert.equal(cost_usd.toFixed(6), costs.reduce((sum, cost) => sum + cost).toFixed(6));
});
