import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { guard } from "../../../lib/runner/keeper/guarded-command.ts";
import { test } from "../../support/scratch.ts";

const PROMPT = "Read @.env and '@scope/pkg'";

function guarded(t, argv, prompt, home = t.folder()) {
  const { command, ...rest } = guard(
    { argv, cwd: home, env: { GEMINI_CLI_HOME: home, IAB_HOME: home } },
    prompt,
  );
  const fileAfter = (flag) => readFileSync(command.argv[command.argv.lastIndexOf(flag) + 1], "utf8");
  return { ...command, ...rest, fileAfter };
}

test("Claude Code gets a prompt with an @word in blocks, or else with its attachments off", (t) => {
  const streaming = ["claude", "-p", "--output-format", "stream-json", "--allowedTools", "Bash(ls *)"];
  const { input, env } = guarded(t, streaming, PROMPT);
  const texts = JSON.parse(input).message.content.map(({ text }) => text);
  assert.deepEqual([texts.length, texts[0], env.CLAUDE_CODE_DISABLE_ATTACHMENTS], [2, PROMPT, undefined]);
  for (const argv of [["claude", "-p"], streaming.toSpliced(2, 0, "Be brief"), ["sh", "-c", "claude -p"]]) {
    const line = guarded(t, argv, PROMPT);
    assert.deepEqual([line.argv, line.input, line.env.CLAUDE_CODE_DISABLE_ATTACHMENTS], [argv, PROMPT, "1"]);
    const harmless = guarded(t, argv, "You are ada@night.\n@@ -1 +1 @@\n");
    assert.equal(harmless.env.CLAUDE_CODE_DISABLE_ATTACHMENTS, undefined);
  }
});

test("Gemini CLI is denied its plan mode beside the user's own policies, and gets no @ to expand", (t) => {
  const home = t.folder();
  const line = guarded(t, ["gemini"], `/review ${PROMPT}`, home);
  assert.match(line.fileAfter("--policy"), /"enter_plan_mode", "exit_plan_mode"\]\ndecision = "deny"/);
  assert.ok(line.argv.includes(join(home, ".gemini", "policies")));
  assert.equal(
    JSON.parse(line.fileAfter("--session-file")).messages[0].content,
    `Message:\n/review ${PROMPT}`,
  );
  assert.doesNotMatch(line.input, /@/);
  assert.doesNotMatch(guarded(t, ["gemini", "--resume", "latest"], PROMPT).input, /(?<!\\)@/);

  mkdirSync(join(home, ".gemini"));
  writeFileSync(join(home, ".gemini", "settings.json"), '{"policyPaths": ["~/rules"]}');
  const { argv, fileAfter } = guarded(t, ["gemini"], "Hi", home);
  assert.ok(!argv.includes("--policy"));
  assert.match(fileAfter("--admin-policy"), /enter_plan_mode/);
});

test("a prompt's file goes with its command, or with the next one if its process has died", (t) => {
  const home = t.folder();
  const files = join(home, "client-files");
  mkdirSync(join(files, `${spawnSync("git", ["--version"]).pid}-1`), { recursive: true });
  const [first, second] = [1, 2].map(() => guarded(t, ["qwen"], PROMPT, home));
  first.removeFiles();
  assert.equal(readFileSync(/Read the file (.*) and do/.exec(second.input)[1], "utf8"), PROMPT);
  second.removeFiles();
  assert.deepEqual(readdirSync(files), []);
});
