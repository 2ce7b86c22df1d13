// What doctor says about the variables and the folder that clients are given, and give their servers.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { startProcess } from "../../support/product.ts";
import { eventually, test } from "../../support/scratch.ts";
import { projectWith, read, write } from "../support.ts";

async function said(project, pattern) {
  const findings = JSON.parse((await project.run("doctor", "--json")).stdout);
  return findings.map(({ message, fix }) => `${message}. ${fix}`).filter((line) => pattern.test(line));
}

/** The address of a server that this test has started and closed. */
async function closedDatabase() {
  const server = createServer();
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return `postgres://me@127.0.0.1:${port}/db`;
}

test("doctor names an inherited API key only if it displaces a subscription", async (t) => {
  const entry = (name, program, env?) => ({ name, launch: { command: [program], env } });
  const project = projectWith(t, { claude: "", codex: "" }, {
    env: { ANTHROPIC_API_KEY: "hush", CODEX_API_KEY: "hush" },
    agents: [
      entry("a", "claude"),
      entry("b", "codex"),
      entry("removed", "claude", { ANTHROPIC_API_KEY: null }),
      entry("meant", "claude", { ANTHROPIC_API_KEY: "own" }),
    ],
  });
  assert.deepEqual(await said(project, /billed/), []);
  write(join(project.home, ".claude.json"), '{"oauthAccount": {}}');
  write(join(project.home, ".codex/auth.json"), '{"tokens": {}}');
  assert.deepEqual((await said(project, /billed/)).map((line) => line.split(",")[0]), [
    "a: it inherits ANTHROPIC_API_KEY",
    "b: it inherits CODEX_API_KEY",
  ]);
});

test("doctor finds the servers that their clients would lead to another bus", async (t) => {
  const project = projectWith(t, {}, { agents: [{ name: "a" }] });
  await project.ok("install", "claude", "codex", "gemini", "codewhale");
  const astray = async () =>
    (await said(project, /^the server of/)).map((line) => line.replace(/'s entry in \S+|, so.*/g, ""));
  assert.deepEqual(await astray(), []);
  Object.assign(project.env, { IAB_DB: await closedDatabase(), PGPASSWORD: "hush" });
  assert.deepEqual(await astray(), [
    "the server of Gemini CLI is not given PGPASSWORD",
    "the server of codewhale is not given IAB_DB, PGPASSWORD",
  ]);
});

test("Cursor's server finds the open project from the home folder, and doctor sees an entry that cannot", async (t) => {
  const project = projectWith(t, {}, { agents: [{ name: "cursor" }] });
  const file = join(project.home, ".cursor/mcp.json");
  write(file, JSON.stringify({ mcpServers: { iab: { command: "iab", args: ["mcp"], env: { OWN: "1" } } } }));
  assert.equal((await said(project, /is started in .* opens .*default.*install cursor/)).length, 1);
  await project.ok("install", "cursor");
  assert.deepEqual(await said(project, /^the server of/), []);
  const { command, env } = JSON.parse(read(file)).mcpServers.iab;
  assert.deepEqual(env, { OWN: "1", IAB_FOLDER: "${workspaceFolder}" });
  const options = { cwd: project.home, env: { ...project.env, IAB_FOLDER: project.dir } };
  const { stdout } = await startProcess(t, [command, "whoami"], options).done;
  assert.equal(JSON.parse(stdout).bus, (await project.json("whoami")).bus);
});

test("doctor has the first release's Codex entry installed again", async (t) => {
  const project = projectWith(t);
  await project.ok("install", "codex");
  const file = join(project.home, ".codex/config.toml");
  write(file, read(file).replace(/^default_tools_approval_mode.*\n/m, "").replace(/"PGSSLCERT",/, ""));
  const [line] = await said(project, /lacks/);
  assert.match(line, /lacks default_tools_approval_mode and PGSSLCERT in env_vars\. Run: .* install codex$/);
  await project.ok("install", "codex");
  assert.deepEqual(await said(project, /lacks/), []);
});

test("install edits the file that codewhale and kimi-cli read", async (t) => {
  const project = projectWith(t);
  const installs = async (id, path) => {
    await project.ok("install", id);
    assert.match(read(project.home, path), /"iab"/);
  };
  write(join(project.home, ".deepseek/mcp.json"), "{}");
  await installs("codewhale", ".deepseek/mcp.json");
  project.env.CODEWHALE_HOME = "~/whale";
  await installs("codewhale", "whale/mcp.json");
  project.env.CODEWHALE_MCP_CONFIG = "~/servers.json";
  await installs("codewhale", "servers.json");
  project.env.KIMI_SHARE_DIR = "~/share";
  write(join(project.home, "share/config.toml"), "");
  await installs("kimi", "share/mcp.json");
});

test("a server that is given no variables still uses its launcher's data folder", async (t) => {
  const project = projectWith(t, {}, { agents: [{ name: "a" }] });
  await project.ok("install", "codewhale");
  const { command } = JSON.parse(read(project.home, ".codewhale/mcp.json")).servers.iab;
  const server = startProcess(t, [command, "mcp"], {
    cwd: project.dir,
    env: { HOME: project.home },
    input: null,
  });
  let output = "";
  server.child.stdout.on("data", (chunk) => output += chunk);
  server.child.stdin.write('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}\n');
  await eventually("it answers", () => output.includes("\n"));
  assert.equal(JSON.parse(JSON.parse(output).result.content[0].text).bus, (await project.json("whoami")).bus);
});

/** Has the launcher record each start, before it does anything else. */
function recordStarts(project, line = "") {
  const [shim, log] = [join(project.env.IAB_HOME, "bin", "iab"), join(project.root, "starts")];
  const record = `[ "$1" != whoami ] || { echo "$PWD $KEPT_BACK $OWN" >> '${log}'; ${line} }`;
  write(shim, read(shim).replace("\n", () => `\n${record}\n`), 0o700);
  return () => existsSync(log) ? read(log).split("\n").slice(0, -1).sort() : [];
}

function editEntry(file, change) {
  const settings = JSON.parse(read(file));
  change(settings.mcpServers.iab);
  write(file, JSON.stringify(settings));
}

test("doctor starts each entry from its client's folder, with its client's variables, and makes no bus", async (t) => {
  const project = projectWith(t, {}, { agents: [{ name: "a" }], env: { KEPT_BACK: "passed" } });
  await project.ok("install", "claude", "cursor", "codewhale");
  editEntry(join(project.home, ".claude.json"), (entry) => entry.env = { OWN: "own", IAB_AGENT_NAME: "a" });
  const starts = recordStarts(project);
  assert.deepEqual(await said(project, /^the server of/), []);
  assert.deepEqual(starts(), [`${project.home} passed `, `${project.dir}  `, `${project.dir} passed own`]);
  assert.ok(!existsSync(join(project.env.IAB_HOME, "buses")));
});

test("doctor reports what only starting an entry shows", async (t) => {
  const project = projectWith(t, {}, { agents: [{ name: "a" }] });
  await project.ok("install", "claude", "cursor", "codewhale");
  const text = write(join(project.root, "text.db"), "These words are no database.");
  editEntry(join(project.home, ".claude.json"), (entry) => entry.args.push("--db", text));
  recordStarts(project, "unset IAB_FOLDER;");
  const [failing, astray, ...rest] = await said(project, /^the server of/);
  assert.match(failing, /^the server of Claude Code.* fails when it is started: .*text\.db.* not an iab bus/);
  assert.match(astray, /^the server of Cursor.* opens \S*default\S*, not /);
  assert.deepEqual([rest, (await project.run("doctor")).code], [[], 1]);
});

test("doctor starts no other command, no project's variables and no other PostgreSQL database", async (t) => {
  const project = projectWith(t, { other: ': > "$HOME/ran"' }, { agents: [{ name: "a" }] });
  await project.ok("install", "claude", "qwen");
  await project.ok("install", "claude", "qwen", "--scope", "project");
  const database = await closedDatabase();
  const edits = [
    [project.home, ".claude.json", (entry) => entry.command = "other"],
    [project.dir, ".mcp.json", (entry) => entry.env = { OWN: "own" }],
    [project.home, ".qwen/settings.json", (entry) => entry.env = { IAB_DB: database }],
    [project.dir, ".qwen/settings.json", (entry) => entry.args.push("--db=other.db")],
  ];
  for (const [folder, name, change] of edits) {
    editEntry(join(folder, name), (entry) => (entry.args.push("--agent", "a"), change(entry)));
  }
  const starts = recordStarts(project);
  const lines = await said(project, /Claude Code|Qwen Code/);
  assert.equal(lines.filter((line) => /it was not started, since/.test(line)).length, 4, lines.join("\n"));
  assert.deepEqual([starts(), existsSync(join(project.home, "ran"))], [[], false]);
});
