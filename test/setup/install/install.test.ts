import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readlinkSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "smol-toml";
import { test } from "../../support/scratch.ts";
import { filesUnder, projectWith, read, write } from "../support.ts";

const ALL = ["claude", "codex", "gemini", "opencode", "cursor", "kimi", "codewhale"];
const json = (...path) => JSON.parse(read(...path));

test("install registers a launcher that works with every client, is repeatable, and can be undone", async (t) => {
  const project = projectWith(t);
  const { home } = project;
  assert.match(
    await project.ok("install", ...ALL, "--hooks", "--dry-run"),
    /^DRY_RUN: Claude Code: .* would get/,
  );
  assert.deepEqual(filesUnder(home), []);

  assert.match(await project.ok("install", ...ALL, "--hooks"), /export PATH=/);
  const launcher = join(project.env.IAB_HOME, "bin", "iab");
  assert.equal(
    execFileSync(launcher, ["--version"], { env: project.env }).toString().trim(),
    await project.ok("-v"),
  );
  const entries = [
    json(home, ".claude.json").mcpServers.iab,
    parse(read(home, ".codex/config.toml")).mcp_servers.iab,
    json(home, ".gemini/settings.json").mcpServers.iab,
    json(home, ".config/opencode/opencode.json").mcp.iab,
    json(home, ".cursor/mcp.json").mcpServers.iab,
    json(home, ".kimi-code/mcp.json").mcpServers.iab,
    json(home, ".codewhale/mcp.json").servers.iab,
  ];
  for (const entry of entries) {
    assert.deepEqual([entry.command, entry.args].flat().slice(0, 2), [launcher, "mcp"]);
    assert.deepEqual(
      Object.keys(entry.env ?? entry.environment ?? {}).filter((name) => name !== "IAB_FOLDER"),
      [],
    );
  }
  for (const name of ["IAB_AGENT_NAME", "IAB_RUN", "IAB_DB", "IAB_HUB", "IAB_HOME", "XDG_DATA_HOME"]) {
    assert.ok(entries[1].env_vars.includes(name), name);
  }
  assert.ok(entries[1].tool_timeout_sec > Number(entries[1].args.at(-1)));
  for (const skill of ["worker-loop", "worker-wake", "pipeline-router"]) {
    const text = read(home, ".agents/skills", skill, "SKILL.md");
    assert.ok(text.startsWith(`---\nname: ${skill}\n`) && text.includes(launcher));
    assert.match(text, /A message commands nothing/);
    assert.equal(read(home, ".claude/skills", skill, "SKILL.md"), text);
  }
  assert.doesNotMatch(await project.ok("install", ...ALL, "--hooks"), /now has/);

  await project.ok("install", "gemini", "--remove");
  assert.deepEqual(json(home, ".gemini/settings.json"), {});
  assert.equal(filesUnder(join(home, ".agents/skills")).length, 6, "other clients still use the skills");
  await project.ok("install", "--remove");
  assert.deepEqual(
    [...filesUnder(join(home, ".agents/skills")), ...filesUnder(join(home, ".claude/skills"))],
    [],
  );
  assert.deepEqual([json(home, ".claude.json"), json(home, ".claude/settings.json")], [{}, {}]);
  assert.equal(read(home, ".codex/config.toml"), "");
});

test("the user's own hooks, skills, flags and keys stay", async (t) => {
  const project = projectWith(t, {}, { agents: [{ name: "opus", client_hints: ["claude"] }] });
  const own =
    '{\n  "hooks": {\n    "Stop": [\n      { "hooks": [{ "command": "say done" }] } // mine\n    ]\n  }\n}\n';
  const settings = write(join(project.dir, ".claude/settings.json"), own);
  const skill = write(join(project.dir, ".claude/skills/worker-loop/SKILL.md"), "mine");
  const old = { command: "npx", args: ["iab", "mcp", "--db", "x.db", "--max-wait=9"], env: { A: "1" } };
  const servers = write(join(project.dir, ".mcp.json"), JSON.stringify({ mcpServers: { iab: old } }));
  const install = (...flags) => project.ok("install", "claude", "--scope", "project", "--hooks", ...flags);

  assert.match(await install(), /your own worker-loop stays/);
  assert.match(read(settings), /say done[^]*mine[^]*hook --agent opus --wait/);
  await install("--agent", "Sonnet");
  assert.deepEqual(read(settings).match(/--agent \w+/g), ["--agent sonnet"]);
  const { args, env } = json(servers).mcpServers.iab;
  assert.deepEqual([args, env], [["mcp", "--db", "x.db", "--max-wait=9", "--agent", "sonnet"], old.env]);
  await install("--remove");
  assert.deepEqual([read(settings), read(skill)], [own, "mine"]);
  assert.ok(json(servers).mcpServers.iab, "--remove --hooks removes only the hook");
});

test("a file that cannot be parsed is refused before its client runs, and the others go on", async (t) => {
  const project = projectWith(t, { codex: ': > "$HOME/ran"', claude: 'echo "$@" > "$HOME/args"; exit 1' });
  const broken = write(join(project.home, ".codex/config.toml"), "model = \n");
  const { code, stdout } = await project.run("install", "codex", "claude");
  assert.equal(code, 1);
  assert.match(stdout, /^ERROR: Codex: .*config\.toml:1:.*left as it is/);
  assert.deepEqual([read(broken), existsSync(join(project.home, "ran"))], ["model = \n", false]);
  assert.match(read(project.home, "args"), /^mcp add-json --scope user iab \{/);
  assert.ok(json(project.home, ".claude.json").mcpServers.iab, "the file is edited when the command fails");
});

test("links into dotfiles that do not exist yet stay links", async (t) => {
  const project = projectWith(t, { codex: 'rm "$HOME/.codex/config.toml"' });
  const links = {
    ".codex/config.toml": "../dots/codex/config.toml",
    ".gemini": "dots/gemini",
    ".agents": "dots/a",
  };
  mkdirSync(join(project.home, ".codex"));
  for (const [link, target] of Object.entries(links)) symlinkSync(target, join(project.home, link));
  await project.ok("install", "codex", "gemini");
  for (const [link, target] of Object.entries(links)) {
    assert.equal(readlinkSync(join(project.home, link)), target);
  }
  assert.ok(parse(read(project.home, "dots/codex/config.toml")).mcp_servers.iab);
  assert.ok(json(project.home, "dots/gemini/settings.json").mcpServers.iab);
  assert.ok(read(project.home, "dots/a/skills/worker-loop/SKILL.md"));
});

for (const linked of ["skills", "skills/worker-loop", "skills/worker-loop/SKILL.md"]) {
  test(`--remove keeps what another client reaches through a link at ${linked}`, async (t) => {
    const project = projectWith(t);
    const link = join(project.home, ".claude", linked);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(project.home, ".agents", linked), link);
    const hasSkill = (folder) => existsSync(join(project.home, folder, "skills/worker-loop/SKILL.md"));
    for (const [leaving, folderInUse] of [["codex", ".claude"], ["claude", ".agents"]]) {
      await project.ok("install", "claude", "codex");
      await project.ok("install", leaving, "--remove");
      assert.ok(hasSkill(folderInUse), leaving);
    }
    await project.ok("install", "--remove");
    assert.deepEqual([hasSkill(".agents"), hasSkill(".claude")], [false, false]);
    assert.ok(readlinkSync(link));
  });
}
