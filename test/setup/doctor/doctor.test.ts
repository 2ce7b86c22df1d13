import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { asReleased } from "../../clients/real-clients.ts";
import { eventually, test } from "../../support/scratch.ts";
import { filesUnder, projectWith, write } from "../support.ts";

const STAND_INS = Object.fromEntries(
  ["claude", "codex", "gemini", "opencode", "kimi", "codewhale", "ollama"].map((
    name,
  ) => [name, ': > "$HOME/ran"']),
);

async function problems(project, ...flags) {
  const { code, stdout } = await project.run("doctor", "--json", ...flags);
  const found = JSON.parse(stdout).filter(({ level }) => level !== "ok");
  assert.equal(code, Number(found.some(({ level }) => level === "error")));
  for (const { fix, message } of found) assert.ok(fix.length > 15, message);
  return found.map(({ level, area, message }) => `${level} ${area} ${message}`);
}

function assertFinds(found, patterns) {
  for (const pattern of patterns) {
    assert.ok(found.some((line) => pattern.test(line)), `${pattern}\n${found.join("\n")}`);
  }
}

test("doctor creates nothing, and passes what init and install made", async (t) => {
  const project = projectWith(t, STAND_INS);
  assert.match(await project.ok("doctor"), /WARNING: roster: there is none.*\n {2}fix: .* init/);
  assert.deepEqual(filesUnder(project.root), ["home", "shop"]);
  await project.ok("init");
  await project.ok("install");
  rmSync(join(project.home, "ran"));
  const before = await problems(project);
  assert.equal(before.length, 2, before.join("\n"));
  assertFinds(before, [/^warning launch claude, .* share /, /^warning supervisor none/]);
  project.start("supervise");
  await eventually("doctor sees the supervisor", async () => (await problems(project)).length === 1);
  assert.ok(!existsSync(join(project.home, "ran")), "doctor started a client");
});

test("doctor explains doubtful launch lines and every other fault of the roster", async (t) => {
  const line = (name, text, more) => ({ name, launch: { command: text.split(" "), ...more } });
  const agents = [
    line("a", "claude -p --permission-mode acceptEdits -"),
    line("b", "kimi --print --yolo -p -"),
    line("c", "codewhale exec --auto -"),
    line("d", "ollama run model"),
    line("e", "ollama run model", { mode: "worker" }),
    { ...line("f", "codex exec -"), budget_cap_usd: 5, fallback: "nobody" },
    line("g", "gemini --policy gone.toml"),
    line("h", "absent"),
    line("i", "claude", { cwd: "gone" }),
    line("j", "absent", { host: "elsewhere" }),
    line("k", "claude", { timeot: 5 }),
  ];
  const found = await problems(projectWith(t, STAND_INS, { agents }));
  assertFinds(found, [
    ...[
      /a: .*denied/,
      /b: with -p/,
      /c: .*0\.9\.10/,
      /d: .*cannot claim/,
      /f: without --add-dir/,
      /g: .*not exist/,
    ],
    ...[
      /^error launch h: .*not found/,
      /^error launch i .*gone does not exist/,
      /^error roster .*k: launch\.timeot/,
    ],
    ...[/f has a budget_cap_usd/, /fallback nobody/],
  ]);
  assert.deepEqual(found.filter((line) => / [ej]: /.test(line)), []);
});

test("doctor finds a damaged or open bus, a dead launcher and stale registrations", async (t) => {
  const project = projectWith(t, { codex: "", gemini: "" }, { agents: [{ name: "ann" }] });
  await project.ok("push", "ann", "t1", "x".repeat(50_000));
  const { bus } = await project.json("whoami");
  const bytes = readFileSync(bus);
  const page = bytes.readUInt16BE(16);
  const inPayload = Math.floor(bytes.indexOf("x".repeat(page - 4)) / page) * page;
  writeFileSync(bus, bytes.fill(0xff, inPayload, inPayload + page));
  chmodSync(bus, 0o666);
  write(join(project.env.IAB_HOME, "bin", "iab"), "#!/bin/sh\nexec /gone/node\n", 0o700);
  write(
    join(project.home, ".codex/config.toml"),
    '[mcp_servers.iab]\ncommand = "/gone/iab"\nenv.IAB_AGENT_NAME = "ann"',
  );
  write(join(project.home, ".gemini/settings.json"), "{,}");
  assertFinds(await problems(project), [
    ...[/^error bus .* is damaged/, /^warning bus others may open/, /^error runtime the launcher/],
    ...[
      /starts \/gone\/iab/,
      /lacks tool_timeout_sec and .*env_vars/,
      /sets IAB_AGENT_NAME/,
      /lacks the skills/,
    ],
    /^error client Gemini CLI: .*settings\.json:1:2/,
  ]);
  assertFinds(await problems(project, "--db", join(project.dir, "roster.json")), [
    /^error bus .*not an iab bus/,
  ]);
});

test("doctor says when the hub is down or hidden, and checks launches through it when it is up", async (t) => {
  const project = projectWith(t, { work: "" }, { agents: [{ name: "ann", launch: { command: ["work"] } }] });
  const probe = createServer();
  await new Promise((resolve) => probe.listen(0, "127.0.0.1", resolve));
  const address = `127.0.0.1:${probe.address().port}`;
  await new Promise((resolve) => probe.close(resolve));
  await project.ok("hub", "init", "--name", address);
  assertFinds(await problems(project), [/^error hub .*did not answer/]);
  assertFinds(await problems(project, "--db", "other.db"), [/^warning hub .*use another bus/]);
  project.start("hub", "serve", "--listen", address);
  await eventually("the hub answers", async () => (await project.run("state")).code === 0);
  assert.match(await project.ok("doctor"), /OK: hub: .* answers[^]*OK: launch: ann[^]*0 errors, 1 warning/);
});

test("doctor keeps a cause apart from its fix when a path holds a full stop or a semicolon", async (t) => {
  const agents = [
    { name: "a", launch: { command: ["work"], cwd: "St. Ives; old" } },
    { name: "b", launch: { command: ["work"], prompt: "./Dr. No.md" } },
    { name: "c", launch: { command: ["do; it"] } },
    { name: "d", launch: { command: ["work"], "timeout; s": 1 } },
  ];
  const project = projectWith(t, { work: "", gemini: "" }, { agents, env: { GEMINI_CLI_HOME: "~/J. Doe" } });
  write(join(project.home, "J. Doe/.gemini/settings.json"), '{"mcpServers": {');
  const errors = JSON.parse((await project.run("doctor", "--json")).stdout)
    .filter(({ level }) => level === "error").map(({ message, fix }) => `${message} => ${fix}`);
  assertFinds(errors, [
    /^a cannot be launched: .*St\. Ives; old does not exist => Create it/,
    /^b: .*Dr\. No\.md => Correct the path/,
    /^c: the program "do; it" was not found on PATH => Install it/,
    /d: launch\.timeout; s is not a launch key => /,
    /^Gemini CLI: .*J\. Doe.* ends too early => close every bracket\. The file was left as it is/,
  ]);
});

test("doctor offers the streaming flags for the lines of the first release", async (t) => {
  const project = projectWith(t, STAND_INS);
  await project.ok("init", "claude", "codex", "gemini", "opencode");
  const { agents } = JSON.parse(readFileSync(join(project.dir, "roster.json"), "utf8"));
  project.writeRoster(agents.map((entry) => ({ ...entry, launch: asReleased(entry.launch) })));
  const offers = (await project.json("doctor", "--json"))
    .filter(({ level, area, message }) => level === "warning" && area === "launch" && /^\w+: /.test(message))
    .map(({ message, fix }) => [message.split(":")[0], fix.match(/"[^"]+"/g).join(" ")]);
  assert.deepEqual(offers, [
    ["claude", '"--output-format" "stream-json" "--verbose"'],
    ["gemini", '"-o" "stream-json"'],
    ["opencode", '"--print-logs" "--log-level" "ERROR"'],
  ]);
});
