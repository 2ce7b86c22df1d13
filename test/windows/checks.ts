// Runs on a Windows runtime: see run.ts.
import assert from "node:assert/strict";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { typedOnWindows } from "../../lib/launch/shim.ts";
import { systemProgram } from "../../lib/project/programs.ts";
import { BUILT, onRuntime, scratchProject, startProcess } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

const noListing = { skip: !!process.env.IAB_TEST_WINE && "wine 8 has neither PowerShell nor taskkill /T" };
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

function isAlive(pid) {
  try {
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
}

function inCmd(t, { env, dir }, line) {
  const options = { env, cwd: dir, windowsVerbatimArguments: true };
  return startProcess(t, [systemProgram("cmd.exe"), "/d", "/s", "/c", `"${line}"`], options).done;
}

test("the demo plays", async (t) => {
  assert.match(await windowsProject(t).ok("demo"), /OK: all \d tasks are done/);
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

for (const [kind, options] of [["exe", {}], ["cmd", noListing]]) {
  test(`the timeout ends a .${kind} agent and its child`, options, async (t) => {
    const project = windowsProject(t);
    assert.match(await project.wake({ command: project.writeAgent(HANG)[kind], timeout: 15 }), /timed out/);
    assert.equal(project.pids().length, 2);
    await eventually("both are gone", () => !project.pids().some(isAlive));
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
  const { command, args } =
    JSON.parse(readFileSync(join(project.home, ".cursor/mcp.json"), "utf8")).mcpServers.iab;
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
  await eventually("it is gone", () => !project.pids().some(isAlive));
});

test("the first release's rules, which name the launcher without its ending, match the prompt", async (t) => {
  const project = windowsProject(t);
  project.writeAgent(`import { readFileSync, writeFileSync } from "node:fs";
    const [, policy] = process.argv.slice(2);
    const rules = JSON.parse(policy ? readFileSync(policy, "utf8") : process.env.OPENCODE_PERMISSION);
    writeFileSync("seen", JSON.stringify([rules[0], /^ +(.* claim) /m.exec(readFileSync(0, "utf8"))[1]]));`);
  const former = `${typedOnWindows(join(project.env.IAB_HOME, "bin")).replace(/\.cmd$/, "")} claim`;
  const rules = JSON.stringify([former]);
  writeFileSync(join(project.dir, "policy.toml"), rules);
  project.writeRoster([{ name: "win" }]);
  await project.ok("push", "win", "t1", "text");
  for (const [name, ...args] of [["gemini", "--policy", "policy.toml"], ["opencode"]]) {
    const program = join(project.tools, `${name}.cmd`);
    copyFileSync(join(project.tools, "agent.cmd"), program);
    project.writeRoster([{
      name: "win",
      launch: { command: [program, ...args], env: { OPENCODE_PERMISSION: rules } },
    }]);
    await project.run("wake", "win");
    const seen = JSON.parse(readFileSync(join(project.dir, "seen"), "utf8"));
    assert.deepEqual(seen, Array(2).fill(former.replace(/ claim$/, ".cmd claim")), name);
    rmSync(join(project.dir, "seen"));
  }
});
