import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { launchSchema } from "../../lib/project/roster-schema.ts";
import { test } from "../support/scratch.ts";
import { filesUnder, projectWith, read, write } from "./support.ts";

test("init writes a usable roster at the top of the repository, for the clients on PATH, once", async (t) => {
  const project = projectWith(t, { claude: "", gemini: "", codex: "" });
  const cwd = join(project.dir, "src");
  mkdirSync(cwd);
  execFileSync("git", ["init", "-q", project.dir]);
  assert.match(
    await project.ok("init", { cwd }),
    /^OK: [^]*claude may edit.*may not run the tests.*\n.*Bash\(COMMAND/,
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
  const project = projectWith(t, { claude: "", cargo: "" });
  writeFileSync(join(project.dir, "Cargo.toml"), "");
  assert.match(
    await project.ok("init"),
    /setup: cargo fetch .*\n.*verify: cargo test --workspace +\(from Cargo.toml\)[^]*no sandbox[^]*"review": "any"/,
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
    "warning: setup and verify get no sandbox, since bubblewrap is not installed",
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

test("the roster is laid out as the project's formatter would, and its hooks do not see it", async (t) => {
  const project = projectWith(t, { claude: "", codex: "" });
  const git = (...args) => execFileSync("git", args, { cwd: project.dir, encoding: "utf8" });
  git("init", "-q");
  write(join(project.dir, "package.json"), '{\n\t"scripts": { "test": "node --test" }\n}\n');
  write(join(project.dir, ".husky/pre-commit"), "true\n");
  const printed = await project.json("init", "--print");
  assert.match(printed.plans["//"].join(), /could not tell .* guessed from package.json/);
  assert.match(await project.ok("init"), /info\/exclude[^]*Install npm first/);
  assert.match(read(project.dir, "roster.json"), /^\t\t\t"client_hints": \["claude-code"\],$/m);
  assert.doesNotMatch(git("status", "--porcelain"), /roster/);
});

test("after init alone, doctor warns of nothing that plans do not mind", async (t) => {
  const project = projectWith(t, { claude: "", codex: "", make: "" });
  write(join(project.dir, "Makefile"), "test:\n");
  await project.ok("init");
  const findings = JSON.parse((await project.run("doctor", "--json")).stdout);
  assert.deepEqual(findings.filter(({ level, area }) => level !== "ok" && area !== "plans"), []);
  assert.deepEqual(
    findings.filter(({ message }) => message.includes("Plans do not mind")).map(({ area }) => area),
    ["launch", "supervisor", "client", "client"],
  );
});
