// What agents and hooks type on Windows, typed into a real PowerShell. Elsewhere there is no cmd, so `iab.cmd`
// is an sh script here: this shows how PowerShell finds and calls it, and not how cmd runs it.
import assert from "node:assert/strict";
import { readdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { fill, promptTemplate } from "../../lib/runner/keeper/prompt.ts";
import { typedOnWindows } from "../../lib/runner/shim.ts";
import { hookCommand } from "../../lib/setup/install/hook-settings.ts";
import { projectWith, read, write } from "../setup/support.ts";
import { onRuntime, ROOT, startProcess } from "../support/product.ts";
import { test } from "../support/scratch.ts";

const { IAB_TEST_POWERSHELL: POWERSHELL, CI } = process.env;
const needsPowerShell = {
  skip: !POWERSHELL && CI !== "true" && "no PowerShell: source .ci/services/powershell.sh",
};

async function windowsLike(t) {
  assert.ok(POWERSHELL, "IAB_TEST_POWERSHELL is not set");
  const project = projectWith(t, {}, { agents: [{ name: "ann@shop" }, { name: "bob" }] });
  project.env.IAB_HOME = join(project.home, "José O'Neil & Co (1)");
  await project.ok("install", "cursor");
  const dir = join(project.env.IAB_HOME, "bin");
  renameSync(join(dir, "iab"), join(dir, "iab.cmd"));
  // PowerShell on Windows cannot run the sh script that has this name.
  write(join(dir, "iab"), "#!/bin/sh\nexit 99\n", 0o755);
  const shim = { dir, typed: typedOnWindows(dir), argv: onRuntime(join(dir, "iab.mjs")) };
  const env = {
    ...project.env,
    PATH: `${dirname(POWERSHELL)}:/usr/bin:/bin`,
    LANG: "C.UTF-8",
    POWERSHELL_TELEMETRY_OPTOUT: "1",
    POWERSHELL_UPDATECHECK: "Off",
    DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: "1",
  };
  const inShell = (...shell) => (line, input) =>
    startProcess(t, [...shell, line], { cwd: project.dir, env, input }).done;
  const pwsh = inShell(POWERSHELL, "-NoProfile", "-NonInteractive", "-Command");
  return { ...project, shim, pwsh, bash: inShell("bash", "-c") };
}

test("every command of the built-in prompt works in PowerShell", needsPowerShell, async (t) => {
  const project = await windowsLike(t);
  await project.ok("push", "bob", "input", "text");
  await project.ok("publish", "bob", "input", "earlier result", "--force");
  await project.ok("push", "ann", "t1", "text", "--after", "input");
  const { broadcast_id } = await project.json("broadcast", "bob", "*", "who is there?");
  const values = { iab: project.shim.typed, agent: "ann@shop", lease: "900", scratch_file: ".iab-1a.txt" };
  const blanks = {
    AUTHOR: "bob",
    BROADCAST_ID: broadcast_id,
    INPUT_TASK_ID: "input",
    TASK_ID: "t1",
    ATTEMPTS: 1,
  };
  const commands = promptTemplate("worker-wake").match(/\{iab\} .*/g)
    .map((line) => fill(line.replace(/\b[A-Z_]{6,}\b/g, (blank) => blanks[blank]), values));
  assert.equal(commands.length, 5);
  // Windows PowerShell writes UTF-16 unless it is told otherwise.
  const script = [`Set-Content ${values.scratch_file} 'né 😀' -NoNewline -Encoding Unicode`, ...commands]
    .map((line) => `${line}; if (-not $?) { exit 1 }`).join("\n");
  const { code, stdout, stderr } = await project.pwsh(script);
  assert.deepEqual([code, stderr], [0, ""], stdout);
  assert.match(stdout, /who is there\?[^]*"task_id":"t1"[^]*earlier result/);
  assert.equal(await project.ok("result", "t1", "--raw"), "né 😀");
  assert.match(await project.ok("replies", broadcast_id), /né 😀/);
});

test(
  "both kinds of hook get their input and answer, in PowerShell and in bash",
  needsPowerShell,
  async (t) => {
    const project = await windowsLike(t);
    const input = JSON.stringify({ cwd: project.dir });
    for (const shell of ["pwsh", "bash"]) {
      const hook = (waits) =>
        project[shell](`cd /; ${hookCommand(project.shim, "ann@shop", waits, true)}`, input);
      await project.ok("notify", "bob", "ann", "hello");
      assert.equal(JSON.parse((await hook(false)).stdout).decision, "block", shell);
      await project.ok("notify", "bob", "ann", "again");
      const { code, stderr } = await hook(true);
      assert.deepEqual([code, /waiting for ann@shop/.test(stderr)], [2, true], shell);
    }
  },
);

test("the manual's PowerShell examples work", needsPowerShell, async (t) => {
  const project = await windowsLike(t);
  const pages = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));
  const examples = pages.flatMap((
    page,
  ) => [...read(ROOT, "docs", page).matchAll(/^```powershell\n([^]*?)^```/gm)]);
  assert.ok(examples.length > 0);
  for (const [, example] of examples) {
    const lines = example.trim().split("\n").map((line) => `${line}\nif (-not $?) { exit 1 }`);
    const { code, stdout, stderr } = await project.pwsh(
      [`Set-Alias iab ${project.shim.typed}`, ...lines].join("\n"),
    );
    assert.deepEqual([code, stderr], [0, ""], stdout);
    for (const [, printed] of example.matchAll(/ # prints: (.*)/g)) {
      assert.ok(stdout.includes(printed), stdout);
    }
  }
});
