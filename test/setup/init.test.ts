import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { launchSchema } from "../../lib/project/roster-schema.ts";
import { test } from "../support/scratch.ts";
import { filesUnder, projectWith, read } from "./support.ts";

test("init writes a usable roster at the top of the repository, for the clients on PATH, once", async (t) => {
  const project = projectWith(t, { claude: "", gemini: "", codex: "" });
  const cwd = join(project.dir, "src");
  for (const folder of [cwd, join(project.dir, ".git")]) mkdirSync(folder);
  assert.match(
    await project.ok("init", { cwd }),
    /^OK: [^]*claude may edit.*may not run the tests.*\n.*npm test/,
  );
  const written = read(project.dir, "roster.json");
  const { agents } = JSON.parse(written);
  assert.deepEqual(
    agents.map(({ name, client_hints, launch }) => [name, ...client_hints, launch.max_wakes_per_hour]),
    [["claude", "claude-code", 20], ["codex", "codex", 20], ["gemini", "gemini-cli", 20]],
  );
  const launcher = join(project.env.IAB_HOME, "bin", "iab");
  assert.ok(
    read(agents[2].launch.command.find((word) => word.endsWith(".toml"))).includes(`"${launcher} claim"`),
  );
  await project.ok("push", "claude", "t1", "work");
  assert.ok((await project.ok("wake", "claude", "--dry-run")).includes(`Bash(${launcher} claim *)`));

  const again = await project.run("init", "kimi", { cwd });
  assert.deepEqual([again.code, read(project.dir, "roster.json")], [1, written]);
  assert.match(again.stdout, /^ERROR: .*already exists/);
});

test("with no client, a wrong name, --print or --schema, init writes nothing", async (t) => {
  const project = projectWith(t);
  assert.match((await project.run("init")).stdout, /^ERROR: none of claude, .* is on PATH/);
  assert.match((await project.run("init", "cluade")).stderr, /Did you mean claude\?/);
  assert.equal((await project.json("init", "--print", "Gemini-CLI")).agents[0].name, "gemini");
  const { agent } = (await project.json("init", "--schema")).$defs;
  assert.deepEqual(agent.required, ["name"]);
  assert.deepEqual(Object.keys(agent.properties.launch.properties), Object.keys(launchSchema.entries));
  assert.equal(agent.properties.launch.properties.command.type, "array");
  assert.deepEqual(filesUnder(project.root), ["home", "shop"]);
});
