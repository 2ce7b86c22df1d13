// What a run inherits, and how it finds its bus when its client strips that.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { scratchProject, startProcess } from "../../support/product.ts";
import { eventually, test } from "../../support/scratch.ts";
import { read, write } from "../../setup/support.ts";

function projectRunning(t, script, env, launchEnv?) {
  const project = scratchProject(t, { env });
  project.env.IAB_HOME = join(project.home, "it's data");
  project.writeRoster([{
    name: "a",
    launch: { command: ["sh", "-c", script, "sh", "{iab}"], env: launchEnv },
  }]);
  return project;
}

test("a run loses git's location, a parent client's markers and what launch.env sets to null", async (t) => {
  const dropped = [
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
    "OPENCODE",
    "KEY",
  ];
  const kept = [
    "GIT_AUTHOR_NAME",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "GIT_NAMESPACE",
  ];
  const env = Object.fromEntries([...dropped, ...kept].map((name) => [name, "1"]));
  const project = projectRunning(t, "env > seen", env, { KEY: null, NEVER_SET: null, GIT_NAMESPACE: "own" });
  await project.ok("push", "a", "t", "text");
  await project.run("wake", "a");
  const seen = read(project.dir, "seen");
  assert.deepEqual(
    [...dropped, "NEVER_SET", ...kept].filter((name) => `\n${seen}`.includes(`\n${name}=`)),
    kept,
  );
});

test("with an empty environment and in another folder, {iab} reaches the run's bus, as the run", async (t) => {
  const script = `here=$PWD; cd /; env -i /bin/sh -c '"$0" claim a; true' "$1" > "$here/claim"
    env -i "$1" whoami > "$here/me"; : > "$here/claimed"; until [ -e "$here/go" ]; do sleep 0.1; done`;
  const project = projectRunning(t, script, { IAB_DB: join(t.folder(), "a $b.db") });
  await project.ok("push", "a", "t", "text");
  const waking = project.start("wake", "a");
  await eventually("it has claimed", () => readdirSync(project.dir).includes("claimed"));
  assert.equal(JSON.parse(read(project.dir, "claim")).task_id, "t");
  const { agent_name, bus } = JSON.parse(read(project.dir, "me"));
  assert.deepEqual([agent_name, bus], ["a", project.env.IAB_DB]);

  const outside = await startProcess(t, [join(project.env.IAB_HOME, "bin", "iab"), "whoami"], {
    cwd: project.dir,
    env: project.env,
  }).done;
  assert.equal(JSON.parse(outside.stdout).agent_name, null);
  write(join(project.dir, "go"), "");
  await waking.done;
  // Only a lease that was taken in the run ends with it.
  assert.equal((await project.json("tasks", "--json"))[0].status, "queued");
  assert.deepEqual(readdirSync(join(project.env.IAB_HOME, "run-variables")), []);
});
