// Drives the built file as a user does, in a scratch home that shares nothing with the machine's.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { processTable } from "../../lib/runner/process/process-table.ts";
import { endTree } from "../../lib/runner/process/process-tree.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BUILT = join(ROOT, "dist", "iab.mjs");
/** The checkout's own Deno, whichever runtime runs the tests. */
export const DENO = createRequire(import.meta.url)("deno/install_api.cjs").runInstall();

/** Compiled code that all tests share, without which each start of iab would parse the whole file. */
const CACHE = join(ROOT, "dist", "cache");

/** The command that runs a script on a runtime; by default the one that runs the tests. */
export function onRuntime(script, runtime = process.execPath) {
  const deno = ["run", "-A", "--quiet", "--no-config", "--no-lock"];
  return [runtime, ...(/deno[^/\\]*$/.test(runtime) ? deno : []), script];
}

/** Starts a process that is killed with its descendants when the test ends. `input: null` leaves its standard input open. */
export function startProcess(t, [program, ...args], { input = "", ...options } = {}) {
  const child = spawn(program, args, options);
  const [out, err] = [[], []];
  child.stdout.on("data", (chunk) => out.push(chunk));
  child.stderr.on("data", (chunk) => err.push(chunk));
  child.stdin.on("error", () => {});
  if (input !== null) child.stdin.end(input);
  const stdout = () => Buffer.concat(out).toString();
  const stderr = () => Buffer.concat(err).toString();
  const done = new Promise((resolve, reject) => {
    child.on("error", reject);
    child.on("close", (code, signal) => resolve({ code, signal, stdout: stdout(), stderr: stderr() }));
  });
  t.defer(async () => {
    if (child.exitCode !== null || child.signalCode !== null) return;
    const exited = new Promise((resolve) => child.once("exit", resolve));
    if (process.platform !== "win32" && child.pid) {
      // A shell's children would live on, and hold its pipes open.
      const birth = processTable.one(child.pid)?.birth;
      await endTree({ pid: child.pid, birth, marker: `NO_MARKER=${child.pid}` }, 0);
    } else if (!child.kill("SIGKILL")) return;
    await exited;
  });
  return { child, done, stdout, stderr };
}

/** A project folder named `shop` with its own home. An object as the last argument of a call is its options. */
export function scratchProject(t, { agents, env: extra } = {}) {
  const root = t.folder();
  const [dir, home] = [join(root, "shop"), join(root, "home")];
  for (const folder of [dir, home]) mkdirSync(folder);
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    USERPROFILE: home,
    IAB_HOME: join(home, "data"),
    NODE_COMPILE_CACHE: CACHE,
    DENO_DIR: CACHE,
    ...extra,
  };
  const project = {
    root,
    dir,
    home,
    env,
    writeRoster: (list) => writeFileSync(join(dir, "roster.json"), JSON.stringify({ agents: list }, null, 2)),
    start(...words) {
      const { runtime, script = BUILT, ...options } = typeof words.at(-1) === "object" ? words.pop() : {};
      const command = [...onRuntime(script, runtime), ...words.map(String)];
      return startProcess(t, command, { cwd: dir, ...options, env: { ...env, ...options.env } });
    },
    /** `{code, stdout, stderr}` */
    run: (...words) => project.start(...words).done,
    /** The trimmed reply of a command that has to succeed. */
    async ok(...words) {
      const { code, stdout, stderr } = await project.run(...words);
      assert.equal(code, 0, `iab ${words.join(" ").slice(0, 200)}\n${stdout}${stderr}`);
      return stdout.trim();
    },
    json: async (...words) => JSON.parse(await project.ok(...words)),
  };
  if (agents) project.writeRoster(agents);
  return project;
}
