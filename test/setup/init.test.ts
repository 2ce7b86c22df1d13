import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { launchSchema } from "../../lib/project/roster-schema.ts";
import { detectCommands } from "../../lib/setup/project-commands.ts";
import { test } from "../support/scratch.ts";
import { filesUnder, projectWith, read } from "./support.ts";

test("init writes a usable roster at the top of the repository, for the clients on PATH, once", async (t) => {
  const project = projectWith(t, { claude: "", gemini: "", codex: "" });
  const cwd = join(project.dir, "src");
  mkdirSync(cwd);
  execFileSync("git", ["init", "-q", project.dir]);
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

test("init finds the project's setup and verify, and doctor checks their programs and git", async (t) => {
  const tests = '{"scripts": {"test": "node --test"}}';
  for (
    const [files, setup, verify] of [
      [{ "package.json": `\ufeff${tests}` }, "npm install", "npm test"],
      [{ "package.json": tests, "pnpm-lock.yaml": "" }, "pnpm install --no-frozen-lockfile", "pnpm test"],
      [{ "package.json": tests, "yarn.lock": "" }, "yarn install", "yarn test"],
      [{ "package.json": "{}", Makefile: "all:\ncheck: all\n" }, "npm install", "make check"],
      [
        { "package.json": '{"scripts": {"test": "echo no test specified && exit 1"}}' },
        "npm install",
        undefined,
      ],
      [{ "package.json": "{}", "Cargo.toml": "" }, "cargo fetch", "cargo test"],
      [{ "go.mod": "" }, "go mod download", "go test ./..."],
      [{ "pyproject.toml": "", "uv.lock": "" }, "uv sync", "uv run pytest"],
      [{ Makefile: "test := x\n" }, undefined, undefined],
    ]
  ) {
    const folder = t.folder();
    for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
    const found = detectCommands(folder);
    assert.deepEqual([found.setup, found.verify], [setup, verify], Object.keys(files).join());
  }

  const project = projectWith(t, { claude: "", cargo: "" });
  writeFileSync(join(project.dir, "Cargo.toml"), "");
  assert.match(
    await project.ok("init"),
    /Plans will run "cargo fetch" and then "cargo test"[^]*"review": "any"/,
  );
  const roster = JSON.parse(read(project.dir, "roster.json"));
  const plans = { ...roster.plans, verify: "CI=1 cargo test 2>&1 && cd web && no-such-runner 'a; b'" };
  writeFileSync(join(project.dir, "roster.json"), JSON.stringify({ ...roster, plans }));
  const findings = JSON.parse((await project.run("doctor", "--json")).stdout).filter(({ area }) =>
    area === "plans"
  );
  assert.match(findings[0].message, /git/);
  assert.deepEqual(findings.slice(1).map(({ level, message }) => `${level}: ${message}`), [
    'ok: setup is "cargo fetch"',
    "error: verify starts no-such-runner, which was not found on PATH",
  ]);
});

test("init --allow refuses an unknown word, and tests where it finds none, and writes nothing", async (t) => {
  const project = projectWith(t, { claude: "" });
  assert.match((await project.run("init", "--allow", "tests,push")).stderr, /"push". It takes tests, commit/);
  assert.match(
    (await project.run("init", "--allow", "tests")).stdout,
    /^ERROR: --allow tests needs a test command/,
  );
  assert.deepEqual(filesUnder(project.dir), []);
  const { command } = JSON.parse(await project.ok("init", "--print", "--allow", "commit")).agents[0].launch;
  assert.ok(command.includes("Bash(git commit *)"), `${command}`);
});

test("Cursor is launched only if its CLI is there, and Antigravity is found as agy", async (t) => {
  const programs = async (onPath) =>
    JSON.parse(await projectWith(t, onPath).ok("init", "--print")).agents
      .map(({ name, launch }) => [name, launch?.command[0]]);
  assert.deepEqual(await programs({ cursor: "", agent: "" }), [["cursor", undefined]]);
  assert.deepEqual(await programs({ "cursor-agent": "", agy: "" }), [["cursor", "cursor-agent"], [
    "antigravity",
    "agy",
  ]]);
});
