// What differs on Windows in the clients' launch lines.
import assert from "node:assert/strict";
import { join } from "node:path";
import { claude, shellRules } from "../../lib/clients/claude.ts";
import { codex } from "../../lib/clients/codex.ts";
import { write } from "../setup/support.ts";
import { test } from "../support/scratch.ts";

function doubts(client, args, env = {}) {
  const line = { args, env, onWindows: true, has: () => true, shim: { typed: "iab" } };
  return client.checkLine(line).filter(Boolean).map(({ cause }) => cause).join();
}

test("Claude Code gets each rule for both of its shells, and doctor misses the second", () => {
  assert.deepEqual(shellRules(["iab claim"], true), ["Bash(iab claim *)", "PowerShell(iab claim *)"]);
  assert.equal(doubts(claude, shellRules(["iab claim"], true)), "");
  assert.match(doubts(claude, shellRules(["iab claim"], false)), /no PowerShell/);
});

test("doctor warns until Codex's Windows sandbox is set, in its settings or its line", (t) => {
  const env = { CODEX_HOME: t.folder() };
  write(join(env.CODEX_HOME, "config.toml"), '[windows]\n# sandbox = "elevated"\n');
  assert.match(doubts(codex, [], env), /sandbox is not set up/);
  assert.equal(doubts(codex, ["-c", "windows.sandbox=unelevated"], env), "");
  write(join(env.CODEX_HOME, "config.toml"), '[windows]\nsandbox = "elevated"\n');
  assert.equal(doubts(codex, [], env), "");
});
