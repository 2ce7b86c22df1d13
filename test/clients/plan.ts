// Real clients carry out one plan together, with the roster that `iab init` wrote.
import assert from "node:assert/strict";
import { markCommitMessage } from "../../lib/plans/prompts/final-message.ts";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { planText } from "../plans/rig.ts";
import { scratchProject } from "../support/product.ts";
import { test } from "../support/scratch.ts";
import { CLIENTS, LATER_CLIENTS } from "./real-clients.ts";
import { startModel } from "./scripted-model.ts";
import "./world.ts";

const TESTS = `const made = require("fs").readdirSync(".").filter((name) => name.endsWith(".txt"));
require("fs").writeFileSync("coverage.out", "x");
console.log("tested: " + made.join(" "));
`;

for (const clients of [CLIENTS, LATER_CLIENTS]) {
  const name = "after only iab init, each writes one task of a plan, runs the tests, and reviews another";
  test(`${Object.keys(clients).join(", ")}: ${name}`, (t) => carryOutPlan(t, clients));
}

async function carryOutPlan(t, clients) {
  const model = await startModel(t);
  const project = scratchProject(t, { env: { SHELL: "/bin/bash", npm_config_update_notifier: "false" } });
  const ids = Object.keys(clients);
  for (const id of ids) Object.assign(project.env, clients[id].configure(project.home, model.url));
  const git = (...args) =>
    execFileSync("git", args, { cwd: project.dir, env: project.env, encoding: "utf8", stdio: "pipe" }).trim();
  writeFileSync(join(project.dir, "package.json"), JSON.stringify({ scripts: { test: "node test.cjs" } }));
  writeFileSync(join(project.dir, "test.cjs"), TESTS);
  git("init", "-b", "main");
  git("add", ".");
  git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Start");
  await project.ok("init", ...ids);
  const roster = readFileSync(join(project.dir, "roster.json"), "utf8");

  const reviewerOf = (at) => ids[(at + 1) % ids.length];
  const tasks = ids.map((
    id,
    at,
  ) => [id, `agent: ${id}`, `reviewer: ${reviewerOf(at)}`, at < 2 ? "after: none" : ""]);
  writeFileSync(join(project.dir, "p.md"), planText({}, ...tasks));
  model.play(function* (conversation) {
    const promptFile = /Read the file (\S+) and do/.exec(conversation.said)?.[1];
    const said = promptFile ? yield clients.qwen.read(promptFile) : conversation.said;
    const client = clients[/You are (\w+)\. (Carry out|Review the)/.exec(said)[1]];
    if (said.includes("Review the whole branch")) {
      const tested = yield client.shell("npm test");
      for (const id of ids) assert.match(tested, RegExp(`tested: .*${id}.txt`));
      return { text: "VERDICT: approve" };
    }
    const file = `${/# The task \(p\/(\w+)\)/.exec(said)[1]}.txt`;
    const tree = /by editing the files in (.*)\.\n/.exec(said)?.[1];
    if (tree) yield client.write(join(tree, file), "made");
    else assert.match(yield client.shell("git show --stat HEAD"), RegExp(file));
    assert.match(yield client.shell("npm test"), RegExp(`tested: .*${file}`));
    return {
      text: tree
        ? `Done.\n${markCommitMessage(`Add a file\n\nWrote ${file}.`)}`
        : "It is right.\n\n**VERDICT: approve**",
    };
  });
  const { code, stdout, stderr } = await project.run("plan", "run", "p.md", "--json");
  assert.deepEqual([code, model.faults], [0, []], stderr + stdout);
  assert.deepEqual(
    JSON.parse(stdout).tasks.map((
      { authors, reviewer, rounds, files },
    ) => [authors, reviewer, rounds, files]),
    ids.map((id, at) => [[id], reviewerOf(at), 1, [`${id}.txt`]]),
  );
  assert.deepEqual(
    git("log", "--format=%b", "main..iab/p").match(/^Wrote.*/gm).sort(),
    ids.map((id) => `Wrote ${id}.txt.`).sort(),
  );
  assert.equal(readFileSync(join(project.dir, "roster.json"), "utf8"), roster);
  assert.equal(git("status", "--porcelain"), "?? p.md\n?? roster.json");
}
