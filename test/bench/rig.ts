// What the benchmark and the soak share: runtimes, a scratch project, and processes that end with it.
import { spawn, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { BUILT, onRuntime } from "../support/product.ts";

export function describeRuntime(path) {
  const { stdout, error } = spawnSync(path, ["--version"], {
    encoding: "utf8",
  });
  if (error) throw new Error(`${path} does not start: ${error.message}`);
  const isDeno = stdout.startsWith("deno");
  return {
    path,
    isDeno,
    name: `${isDeno ? "Deno" : "Node"} ${/\d[\d.]+/.exec(stdout)[0]}`,
  };
}

/** The newest Node that can run iab among `given`, IAB_TEST_NODES and the PATH; then Deno. */
export function findRuntimes(given) {
  const env = { ...process.env, IAB_RUNTIME: "none" };
  const runsIab = (node) => spawnSync(node, [BUILT, "--version"], { env }).status === 0;
  if (given && !runsIab(given)) {
    throw new Error(`${given} cannot run iab. Name a Node 24 with --node.`);
  }
  const nodes = (given ? [given] : [...(process.env.IAB_TEST_NODES ?? "").split(delimiter), "node"])
    .filter((node) => node && runsIab(node)).map(describeRuntime)
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const deno = process.versions.deno ? process.execPath : process.env.IAB_TEST_DENO;
  return [...nodes.slice(-1), ...(deno ? [describeRuntime(deno)] : [])];
}

/** A project folder with its own home and bus. `close` kills what it started and removes it. */
export class Rig {
  root = realpathSync(mkdtempSync(join(tmpdir(), "iab-rig-")));
  dir = join(this.root, "shop");
  db = join(this.root, "bus.db");
  env = {
    PATH: process.env.PATH,
    HOME: this.root,
    IAB_HOME: join(this.root, "data"),
    IAB_DB: this.db,
    DENO_NO_UPDATE_CHECK: "1",
    NO_COLOR: "1",
    // The test runner sets it, which speeds up the short soaks. The benchmark runs without it.
    NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
  };
  #running = new Set();
  #cleanups = [];

  constructor(file = BUILT) {
    this.file = file;
    mkdirSync(this.dir);
  }

  write(name, text) {
    writeFileSync(join(this.dir, name), text);
    return join(this.dir, name);
  }

  defer(cleanup) {
    this.#cleanups.push(cleanup);
  }

  /** `onLine` gets each line of standard output; without it they are kept for `done`. */
  start([program, ...args], { env, onLine } = {}) {
    const child = spawn(program, args, {
      cwd: this.dir,
      env: { ...this.env, ...env },
    });
    let [stdout, stderr] = ["", ""];
    createInterface({ input: child.stdout }).on(
      "line",
      onLine ?? ((line) => stdout += `${line}\n`),
    );
    child.stderr.on("data", (chunk) => stderr = (stderr + chunk).slice(-4000));
    child.stdin.on("error", () => {});
    const done = new Promise((resolve) => {
      child.on(
        "error",
        (error) => resolve({ code: -1, stdout, stderr: error.message }),
      );
      child.on(
        "close",
        (code, signal) => resolve({ code, signal, stdout, stderr }),
      );
    }).finally(() => this.#running.delete(started));
    const started = { child, done, stop: () => (child.kill("SIGKILL"), done) };
    this.#running.add(started);
    return started;
  }

  iab(runtime, words, options) {
    return this.start([
      ...onRuntime(this.file, runtime.path),
      ...words.map(String),
    ], options);
  }

  /** Resolves to the first line of a command that goes on running which matches `pattern`. */
  serve(runtime, words, pattern, env) {
    return new Promise((resolve, reject) => {
      const look = (text) =>
        pattern.test(text) &&
        resolve({ ...started, match: pattern.exec(text) });
      const started = this.iab(runtime, words, { env, onLine: look });
      started.child.stderr.on("data", (chunk) => look(String(chunk)));
      started.done.then(({ stderr }) => reject(new Error(`iab ${words.join(" ")} ended: ${stderr}`)));
    });
  }

  async close() {
    await Promise.all([...this.#running].map((started) => started.stop()));
    for (const cleanup of this.#cleanups.splice(0).reverse()) await cleanup();
    rmSync(this.root, { recursive: true, force: true, maxRetries: 20 });
  }
}

/** The standard output of a process that has to succeed. */
export async function outputOf({ child, done }) {
  child.stdin.end();
  const { code, stdout, stderr } = await done;
  if (code !== 0) {
    throw new Error(
      `${child.spawnargs.slice(-5).join(" ")}: exit ${code}\n${stdout}${stderr}`,
    );
  }
  return stdout.trim();
}
