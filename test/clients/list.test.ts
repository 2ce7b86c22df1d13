import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CLIENTS, mcpLimitsOf, MODEL_RUNNERS, reportsCost } from "../../lib/clients/list.ts";
import { withStepPermissions } from "../../lib/clients/step-permissions.ts";
import { ROOT } from "../support/product.ts";
import { test } from "../support/scratch.ts";

const NAMES = [...CLIENTS.map(({ id }) => id), ...MODEL_RUNNERS.map(({ program }) => program)];

// A message's reader has a cursor too, so that word counts only as a title, a whole string or part of a path.
const ANY_NAME = new RegExp(NAMES.filter((name) => name !== "cursor").join("|"), "i");
const CURSOR = /\bCursor\b|\bCURSOR_|["'`/.]cursor["'`/-]|\/cursor\.ts/;
const COMMENT_OR_EXAMPLE = /^\s*(\/\/|\/?\*|example: )/;

/** Examples inside help and error texts. */
const OTHER_EXAMPLES = [
  '{"name": "claude"}',
  '{"command": ["claude", "-p"]}',
  "which wakes an idle Claude Code",
  "(Codex: --add-dir)",
  '{"kimi@*": ["claude@*", "machine:desk"]}',
];

function namesAClient(line) {
  const code = OTHER_EXAMPLES.reduce((rest, example) => rest.replace(example, ""), line);
  return !COMMENT_OR_EXAMPLE.test(code) && (ANY_NAME.test(code) || CURSOR.test(code));
}

test("the check sees a client's name in code, and not in a comment or an example", () => {
  const named = [
    'if (client.id === "gemini") {',
    'case "cursor":',
    "ensureGeminiPolicy(dataDir);",
    "env.OPENCODE_PERMISSION",
    'findProgram("ollama", env, cwd)',
    'import { cursor } from "../clients/cursor.ts";',
  ];
  const unnamed = ["// Codex needs this.", '  example: "claim kimi",', "const cursor = movesCursor(input);"];
  assert.deepEqual([...named, ...unnamed].filter(namesAClient), named);
});

test("no code outside lib/clients names a client", () => {
  const paths = readdirSync(join(ROOT, "lib"), { recursive: true })
    .map((path) => `lib/${path.replaceAll("\\", "/")}`)
    .filter((path) => path.endsWith(".ts") && !path.startsWith("lib/clients/"));
  assert.ok(paths.length > 50);
  const found = ["iab.ts", ...paths].flatMap((path) =>
    readFileSync(join(ROOT, path), "utf8").split("\n").filter(namesAClient).map((line) => `${path}: ${line}`)
  );
  assert.deepEqual(found, []);
});

test("each client has one file, and each file is in the list", () => {
  const shared = ["client.ts", "common.ts", "credentials.ts", "list.ts", "step-permissions.ts", "output"];
  const files = readdirSync(join(ROOT, "lib", "clients")).filter((name) => !shared.includes(name));
  assert.deepEqual(files.sort(), NAMES.map((name) => `${name}.ts`).sort());
});

test("a client's MCP limits are found by the name that it gives", () => {
  const limits = {
    "claude-code": [1500, 29_000],
    "codex-mcp-client": [280, 10_000],
    "gemini-cli-mcp-client": [570, 38_000],
    "opencode": [50, 16_000],
    "Kimi CLI": [50, 95_000],
    "claude-ai": [50, 10_000],
  };
  for (const [name, [waitSeconds, chars]] of Object.entries(limits)) {
    assert.deepEqual(mcpLimitsOf(name), { waitSeconds, chars }, name);
  }
  assert.deepEqual(mcpLimitsOf(undefined), { waitSeconds: 50, chars: 10_000 });
});

test("a command reports its cost only if it asks such a client for JSON, inside a script too", () => {
  const reporting = [
    ["/opt/claude", "-p", "--output-format=stream-json"],
    ["sh", "-c", "opencode run --format json"],
    ["codex", "exec", "--json"],
    ["gemini", "-o", "json"],
  ];
  const silent = [["claude", "-p"], ["opencode", "run"], ["codex", "exec"]];
  assert.deepEqual([...reporting, ...silent].filter(reportsCost), reporting);
});

const inShell = (text) => ["sh", "-c", text];

test("a step's permissions leave other programs alone, and keep a command's text as text", (t) => {
  const [tree, folder] = [t.folder(), join(t.folder(), "it's here")];
  const commands = [`echo "a && b" > one && echo '$(x); Bash' > two`, "false", "touch never"];
  const other = { argv: ["sh", "-c", "claude -p"], env: {} };
  assert.equal(withStepPermissions(other, { commands, tree, folder }), other);

  const { argv, runAll } = withStepPermissions({ argv: ["claude", "-p", "--", "Hi"], env: {} }, {
    commands,
    tree,
    folder,
    inShell,
  });
  assert.deepEqual(argv.slice(-2), ["--", "Hi"]);
  assert.ok(argv.includes('Bash(echo "a && b" *)') && argv.includes("Bash(git diff *)"), `${argv}`);
  assert.ok(!argv.some((word) => word.includes("$(x)")), `${argv}`);
  if (process.platform === "win32") return;
  assert.equal(spawnSync("sh", ["-c", runAll]).status, 1);
  const made = readdirSync(tree).sort().map((name) => readFileSync(join(tree, name), "utf8"));
  assert.deepEqual(made, ["a && b\n", "$(x); Bash\n"]);
});

test("a step keeps a line's further folders, except those that hold the bus or iab's data", (t) => {
  const [data, busFolder, cache] = [t.folder(), t.folder(), t.folder()];
  const [top, folder] = [join(data, "tree"), join(data, "step")];
  const tree = join(top, "web");
  for (const path of [tree, join(top, ".git")]) mkdirSync(path, { recursive: true });
  const added = [busFolder, data, join(data, "buses"), join(data, ".."), cache];
  const { argv } = withStepPermissions({
    argv: ["codex", "exec", ...added.flatMap((path) => ["--add-dir", path]), `--add-dir=${busFolder}`, "-"],
    env: { IAB_HOME: data, IAB_DB: join(busFolder, "bus.db"), TMPDIR: busFolder },
  }, { commands: [], tree, folder });
  const writable = argv.filter((_, at) => argv[at - 1] === "--add-dir");
  assert.deepEqual([...new Set(writable)], [join(top, ".git"), tree, cache]);
  assert.deepEqual(argv.slice(-2), [`--add-dir=${tree}`, "-"]);
  assert.ok(argv.includes("sandbox_workspace_write.exclude_tmpdir_env_var=true"));
});

test("rules are spelt as Copilot CLI and Qwen Code match them", (t) => {
  const commands = ["npm run lint", "CI=1 make 'a b'", "node -e 'f(1,run_shell_command,2)'"];
  const rulesOf = (argv) => argv.filter((word) => /shell.*(npm|make|node)/.test(word));
  const inStep = (program) =>
    rulesOf(
      withStepPermissions({ argv: [program], env: {} }, { commands, tree: "/", folder: t.folder(), inShell })
        .argv,
    );
  assert.deepEqual(inStep("qwen"), ["run_shell_command(npm run lint *)", "run_shell_command(make a b *)"]);
  assert.equal(inStep("copilot")[0], "--allow-tool=shell(npm run:*)");
  assert.ok(!inStep("copilot").some((rule) => rule.includes("node")));

  const { launch, limits } = CLIENTS.find(({ id }) => id === "copilot").setup({ env: {}, dir: "." })
    .launchLine({ allowed: { commands: ["npm test", "make test"] } });
  assert.deepEqual(rulesOf(launch.command), ["--allow-tool=shell(npm test:*)", "--allow-tool=shell(make:*)"]);
  assert.match(limits, /run npm test, make,/);
});
