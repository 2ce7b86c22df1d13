// Runs on a Windows runtime: see run.ts.
import assert from "node:assert/strict";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { typedOnWindows } from "../../lib/runner/shim.ts";
import { systemProgram } from "../../lib/project/programs.ts";
import { processExists } from "../../lib/runtime/process-exists.ts";
import { planText } from "../plans/rig.ts";
import { BUILT, onRuntime, scratchProject, startProcess } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

const HANG = `
  import { spawn } from "node:child_process";
  import { appendFileSync } from "node:fs";
  appendFileSync("pids", process.pid + "\\n");
  if (!process.env.IS_CHILD) {
    const args = process.versions.deno ? ["run", "-A", process.argv[1]] : [process.argv[1]];
    spawn(process.execPath, args, { env: { ...process.env, IS_CHILD: "1" }, stdio: "ignore" });
  }
  setTimeout(() => {}, 200_000);`;

/** Its data folder, and so its launcher, has a space and an accent in its path. */
function windowsProject(t) {
  const { SystemRoot, PATHEXT, NODE_OPTIONS = "" } = process.env;
  const project = scratchProject(t, { env: { SystemRoot, PATHEXT, NODE_OPTIONS, TEMP: t.folder() } });
  const tools = join(project.home, "José Lima");
  mkdirSync(tools);
  project.env.IAB_HOME = join(tools, "data");
  /** A script, and a batch file that passes its arguments on to it as npm's do. */
  function writeAgent(source) {
    writeFileSync(join(tools, "agent.mjs"), source);
    writeFileSync(join(tools, "agent.cmd"), `@"${onRuntime("%~dp0agent.mjs").join('" "')}" %*\r\n`);
    return { cmd: [join(tools, "agent.cmd")], exe: onRuntime(join(tools, "agent.mjs")) };
  }
  async function wake(launch, options = {}) {
    project.writeRoster([{ name: "win", launch }]);
    await project.ok("push", "win", "t1", "héllo");
    return (await project.run("wake", "win", options)).stdout;
  }
  const pids = () =>
    existsSync(join(project.dir, "pids"))
      ? readFileSync(join(project.dir, "pids"), "utf8").match(/\d+/g)
      : [];
  return { ...project, tools, writeAgent, wake, pids };
}

const cursorEntry = ({ home }) =>
  JSON.parse(readFileSync(join(home, ".cursor/mcp.json"), "utf8")).mcpServers.iab;
const WHOAMI = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}\n';
const resultOf = (reply) => JSON.parse(JSON.parse(reply).result.content[0].text);

function inCmd(t, { env, dir }, line) {
  const options = { env, cwd: dir, windowsVerbatimArguments: true };
  return startProcess(t, [systemProgram("cmd.exe"), "/d", "/s", "/c", `"${line}"`], options).done;
}

test("the demo plays a plan, or queues if there is no git", async (t) => {
  const project = windowsProject(t);
  assert.match(await project.ok("demo"), /git log --oneline iab\/[^]*OK: all \d tasks/);
  assert.match(await project.ok("demo", { env: { PATH: "" } }), /OK: all \d tasks are done/);
});

test("a plan runs a .cmd agent, has cmd run its commands, and merges", async (t) => {
  const project = windowsProject(t);
  const git = async (...args) => {
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"];
    const options = { cwd: project.dir, env: project.env };
    const { code, stdout, stderr } = await startProcess(t, ["git", ...identity, ...args], options).done;
    assert.equal(code, 0, stderr);
    return stdout;
  };
  const { cmd } = project.writeAgent(`import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
    const prompt = readFileSync(0, "utf8");
    if (process.env.IAB_STEP === "work") {
      mkdirSync("süb dir", { recursive: true });
      const isSloppy = process.env.IAB_TASK_ID === "p/one" && !prompt.includes("found a & b");
      writeFileSync("süb dir/" + process.env.IAB_TASK_ID.slice(2), isSloppy ? "bad" : "good");
    }
    console.log("VERDICT: approve");`);
  project.writeRoster(["a", "b"].map((name) => ({ name, launch: { command: cmd } })));
  writeFileSync(
    join(project.dir, "check.mjs"),
    `import { existsSync, readFileSync } from "node:fs";
    const isBad = existsSync("süb dir/one") && readFileSync("süb dir/one", "utf8") === "bad";
    if (isBad) console.log("found " + process.argv[2]);
    process.exit(isBad || !existsSync("made-p") ? 1 : 0);`,
  );
  // The first line's failure must count, although the second would pass.
  const verify = `"${onRuntime("check.mjs").join('" "')}" "a & b"\necho passed`;
  const plan = planText({ setup: "echo set up> made-%IAB_PLAN%", verify }, "one", ["two", "after: none"]);
  writeFileSync(join(project.dir, "p.md"), plan.replaceAll("\n", "\r\n"));
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Start"]]) await git(...args);

  const noGit = await project.run("plan", "check", "p.md", { env: { PATH: "" } });
  assert.match(noGit.stdout, /git was not found on PATH/);
  const { tasks } = await project.json("plan", "run", "p.md", "--json");
  assert.deepEqual(tasks.map(({ status, rounds, files }) => [status, rounds, files]), [
    ["merged", 2, ["süb dir/one"]],
    ["merged", 1, ["süb dir/two"]],
  ]);
  assert.equal(await git("show", "iab/p:süb dir/one"), "good");
  assert.equal(await git("status", "--porcelain"), "");
});

test("with an empty environment, {iab} and the MCP server reach the run's bus, as the run", async (t) => {
  const project = windowsProject(t);
  project.env.IAB_DB = join(project.tools, "own.db");
  await project.ok("install", "cursor");
  const { command, args } = cursorEntry(project);
  // libuv would add several variables, so a batch file removes them. Under wine the runtime needs NODE_OPTIONS.
  writeFileSync(
    join(project.tools, "bare.cmd"),
    [
      "@echo off",
      `for /f "delims==" %%v in ('set') do if not "%%v"=="NODE_OPTIONS" set "%%v="`,
      'set > "%~dp0left"',
      "cd \\",
      '"%~dp0data\\bin\\iab.cmd" claim win',
    ].join("\r\n"),
  );
  const { exe } = project.writeAgent(`import { spawnSync } from "node:child_process";
    import { existsSync, writeFileSync } from "node:fs";
    const { SystemRoot, NODE_OPTIONS } = process.env;
    const options = { env: { SystemRoot, NODE_OPTIONS }, cwd: SystemRoot, encoding: "utf8" };
    // A run's console has no title under wine, so this also shows that the server does not read process.title.
    const server = spawnSync(${JSON.stringify(command)}, ${JSON.stringify(args)}, { ...options, input: ${
    JSON.stringify(WHOAMI)
  } });
    const claim = spawnSync(${
    JSON.stringify(systemProgram("cmd.exe"))
  }, ["/d", "/c", process.argv[2]], options);
    writeFileSync("seen", JSON.stringify([claim, server].map(({ stdout, stderr }) => stdout || stderr)));
    writeFileSync("ready", "");
    const waiting = setInterval(() => existsSync("go") && clearInterval(waiting), 100);`);
  const waking = project.wake({ command: [...exe, join(project.tools, "bare.cmd")] });
  const finish = () => (writeFileSync(join(project.dir, "go"), ""), waking);
  t.defer(finish);
  await eventually("it has claimed", () => existsSync(join(project.dir, "ready")));
  assert.doesNotMatch(
    readFileSync(join(project.tools, "left"), "utf8"),
    /^(IAB_|PATH=|SystemRoot|USERPROFILE)/im,
  );
  const [claim, server] = JSON.parse(readFileSync(join(project.dir, "seen"), "utf8"));
  assert.match(claim, /"task_id": ?"t1"/);
  assert.match(server, /agent_name/);
  assert.deepEqual([resultOf(server).agent_name, resultOf(server).bus], ["win", project.env.IAB_DB]);

  const outside = await inCmd(t, project, `${typedOnWindows(join(project.env.IAB_HOME, "bin"))} whoami`);
  assert.equal(JSON.parse(outside.stdout).agent_name, null);
  await finish();
  // Only a lease that was taken in the run ends with it.
  assert.equal((await project.json("tasks", "--json"))[0].status, "queued");
  assert.deepEqual(readdirSync(join(project.env.IAB_HOME, "run-variables")), []);
});

test("Cursor's server finds the open project and the data folder from the home folder, and doctor tries it", async (t) => {
  const project = windowsProject(t);
  project.writeRoster([{ name: "cursor", client_hints: ["cursor"] }]);
  await project.ok("install", "cursor");
  assert.match(await project.ok("doctor"), /OK: client: Cursor .* it reaches its bus/);
  const { command, args } = cursorEntry(project);
  const env = { ...project.env, IAB_HOME: undefined, IAB_FOLDER: project.dir };
  const { stdout } = await startProcess(t, [command, ...args], { cwd: project.home, env, input: WHOAMI })
    .done;
  assert.equal(resultOf(stdout).bus, (await project.json("whoami")).bus);
});

test("a .cmd agent is found on PATH, and gets its arguments and input", async (t) => {
  const project = windowsProject(t);
  project.writeAgent(`import { readFileSync } from "node:fs";
    console.log(JSON.stringify([readFileSync(0, "utf8"), ...process.argv.slice(2)]));`);
  const args = ["two words", "é", "a&b", 'say "hi"', "C:\\a b\\c"];
  const env = { PATH: `${project.tools};${project.env.PATH}` };
  assert.match(await project.wake({ mode: "worker", command: ["agent", ...args], env }), /^OK/);
  assert.deepEqual(JSON.parse(await project.ok("result", "t1", "--raw")), ["héllo", ...args]);
});

for (const [where, folder] of [["beside the data", "José Lima"], ["under other accents", "Zoë"]]) {
  test(`{iab} works as a program and typed in cmd, with the runtime ${where}`, async (t) => {
    const project = windowsProject(t);
    const runtime = join(project.home, folder, process.versions.deno ? "deno.exe" : "node.exe");
    mkdirSync(join(project.home, folder), { recursive: true });
    copyFileSync(process.execPath, runtime);
    const reply = await project.wake({ command: ["{iab}", "push", "win", "t2", "by the launcher"] }, {
      runtime,
    });
    assert.match(reply, /exit 0/);
    const typed = typedOnWindows(join(project.env.IAB_HOME, "bin"));
    assert.match((await inCmd(t, project, `${typed} tasks --json`)).stdout, /"t2"/);
    assert.equal((await inCmd(t, project, `${typed} no-such-command`)).code, 2);
  });
}

for (const kind of ["exe", "cmd"]) {
  test(`the timeout ends a .${kind} agent and its child`, async (t) => {
    const project = windowsProject(t);
    assert.match(await project.wake({ command: project.writeAgent(HANG)[kind], timeout: 15 }), /timed out/);
    assert.equal(project.pids().length, 2);
    await eventually("both are gone", () => !project.pids().map(Number).some(processExists));
  });
}

test("the launcher and an MCP entry outlast the folder of their runtime's version", async (t) => {
  const project = windowsProject(t);
  const folder = join(project.home, "v1.0.0");
  const runtime = join(folder, process.versions.deno ? "deno.exe" : "node.exe");
  mkdirSync(folder);
  copyFileSync(process.execPath, runtime);
  await project.ok("install", "cursor", { runtime });
  rmSync(folder, { recursive: true, maxRetries: 20 });
  const typed = typedOnWindows(join(project.env.IAB_HOME, "bin"));
  assert.equal((await inCmd(t, project, `${typed} --version`)).code, 0);
  const { command, args } = cursorEntry(project);
  const input = '{"jsonrpc":"2.0","id":1,"method":"ping"}\n';
  const { stdout } = await startProcess(t, [command, ...args], { env: project.env, input }).done;
  assert.deepEqual(JSON.parse(stdout).result, {});
});

test("a waiting hook ends with its parent", async (t) => {
  const project = windowsProject(t);
  await project.ok("register", "win");
  const [program, ...args] = [...onRuntime(BUILT), "hook", "--agent", "win", "--wait"];
  // Detached, it is outside the job object that would end it anyway.
  const { exe } = project.writeAgent(`import { spawn } from "node:child_process";
    import { writeFileSync } from "node:fs";
    const hook = spawn(${JSON.stringify(program)}, ${
    JSON.stringify(args)
  }, { detached: true, stdio: "ignore" });
    writeFileSync("pids", String(hook.pid));`);
  const parent = startProcess(t, exe, { cwd: project.dir, env: project.env });
  await eventually("it listens", async () => (await project.json("presence"))[0].listening);
  parent.child.kill();
  await eventually("it is gone", () => !project.pids().map(Number).some(processExists));
});
