import assert from "node:assert/strict";
import {
  chmodSync,
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { unfitness } from "../../lib/runtime/capability.ts";
import { connectClient } from "../support/mcp.ts";
import { BUILT, DENO, onRuntime, ROOT, scratchProject, startProcess } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

const NODES = (process.env.IAB_TEST_NODES ?? "").split(delimiter).filter(Boolean);
const OWN_NODE = process.env.IAB_TEST_OWN_NODE;
const OLD_NODE = OWN_NODE && !NODES.includes(OWN_NODE) ? OWN_NODE : undefined;
const onOldNode = { skip: !OLD_NODE && "needs npm test under a Node that cannot run iab" };

function loneCopy(t) {
  const project = scratchProject(t);
  const script = join(project.dir, "iab");
  copyFileSync(BUILT, script);
  const run = (runtime, words, env = {}) =>
    startProcess(t, [...onRuntime(script, runtime), ...words], {
      cwd: project.dir,
      env: { ...project.env, PATH: "", ...env },
    });
  return { ...project, script, run };
}

async function succeeds(t, command, options) {
  const { code, stdout, stderr } = await startProcess(t, command, options).done;
  assert.equal(code, 0, `${command.join(" ")}\n${stdout}${stderr}`);
  return stdout;
}

async function servesMcp(t, project, iab) {
  const { ok, client } = await connectClient(t, project, { iab });
  await ok("register_agent", { name: "kimi" });
  assert.match(await ok("list_presence"), /kimi/);
  await client.close();
}

test("a runtime is fit only with a SQLite that has the WAL fix", () => {
  assert.match(unfitness({ node: "20.1.0" }), /no built-in SQLite/);
  assert.match(unfitness({ node: "24.14.0", sqlite: "3.51.2" }), /corrupt/);
  for (const sqlite of ["3.51.3", "3.53.0", "3.100.0", "4.0.0"]) {
    assert.equal(unfitness({ node: "24", sqlite }), undefined);
  }
});

test("the file alone runs the demo and the MCP server on every runtime, whatever its name", async (t) => {
  for (const runtime of [DENO, ...NODES]) {
    const project = scratchProject(t, { agents: [{ name: "kimi" }] });
    const { dir, env } = project;
    writeFileSync(join(dir, "package.json"), '{"type": "commonjs"}');
    const plainly = (name) => [runtime, ...(runtime === DENO ? ["run", "-A"] : []), join(dir, name)];
    for (const name of ["iab", "bus.js", "bus.cjs", "bus.mjs"]) {
      copyFileSync(BUILT, join(dir, name));
      assert.match(await succeeds(t, [...plainly(name), "--version"], { cwd: dir, env }), /\d+\.\d+\.\d+/);
    }
    assert.match(
      await succeeds(t, [...plainly("iab"), "demo"], { cwd: dir, env }),
      /OK: all 3 tasks are done/,
    );
    await servesMcp(t, project, plainly("iab"));
  }
});

test("a Node process and a Deno process share one bus", {
  skip: NODES.length === 0 && "needs a capable Node",
}, async (t) => {
  const project = scratchProject(t, { agents: [{ name: "kimi" }] });
  for (const [index, [a, b]] of NODES.flatMap((node) => [[node, DENO], [DENO, node]]).entries()) {
    const call = project.start("push", "kimi", `t${index}`, "ping", "--wait", { runtime: a });
    await project.ok("watch", "kimi", { runtime: b });
    await project.ok("claim", "kimi", { runtime: b });
    await project.ok("publish", "kimi", `t${index}`, "pong 😀", { runtime: b });
    assert.equal((await call.done).stdout, "pong 😀");
  }
});

test("an old Node hands over, with the input, the exit code and its own death", onOldNode, async (t) => {
  const { run, root, env, dir, script } = loneCopy(t);
  assert.equal((await run(OLD_NODE, ["cliam"], { IAB_RUNTIME: DENO }).done).code, 2);
  symlinkSync(DENO, join(root, "deno"));
  const options = { cwd: dir, env: { ...env, PATH: root } };
  await succeeds(t, [OLD_NODE, script, "register", "kimi"], options);
  assert.match(
    await succeeds(t, [OLD_NODE, script, "push", "kimi", "t"], { ...options, input: "x" }),
    /Next: node iab claim kimi/,
  );
  const watch = run(OLD_NODE, ["watch", "kimi", "--on", "notification"], { PATH: root });
  await eventually(
    "listening",
    async () => (await run(DENO, ["presence"]).done).stdout.includes('"listening":true'),
  );
  watch.child.kill("SIGKILL");
  // Its pipes close only when the runtime that took over has ended too.
  assert.equal((await watch.done).stdout, "");
});

test("with no runtime to hand over to, it says what to do in two lines", onOldNode, async (t) => {
  const { run, root } = loneCopy(t);
  writeFileSync(join(root, "npm"), `#!/bin/sh\n: >"${root}/npm-ran"\n`);
  chmodSync(join(root, "npm"), 0o755);
  const cases = [
    [["state"], {}],
    [["state"], { PATH: root, IAB_RUNTIME: "none" }],
    [["state"], { PATH: root, IAB_RUNTIME: OLD_NODE }],
    [["--db", "x", "mcp"], { PATH: root }],
    [["hook"], { PATH: root }],
  ];
  for (const [words, env] of cases) {
    const { code, stdout, stderr } = await run(OLD_NODE, words, env).done;
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /^ERROR: Node .*\n.*Node 24\.15.*\n$/);
  }
  assert.equal(existsSync(join(root, "npm-ran")), false);
});

test("installs from npm pack and from a git URL run the demo and the MCP server", {
  timeout: 600_000,
}, async (t) => {
  const root = t.folder();
  const source = join(root, "source");
  const isSource = (path) => !/^[\\/]?(node_modules|dist|\.git|test)$/.test(path.slice(ROOT.length));
  cpSync(ROOT, source, { recursive: true, filter: isSource });
  const own = Object.entries(process.env).filter(([name]) =>
    !/^(npm_(?!config_(registry|cache|userconfig))|IAB_)/.test(name)
  );
  const PATH = process.env.PATH.split(delimiter).filter((folder) => !folder.includes("node_modules")).join(
    delimiter,
  );
  const env = { ...Object.fromEntries(own), PATH, IAB_HOME: join(root, "data") };
  const sh = (cwd, ...command) => succeeds(t, command, { cwd, env });
  await sh(source, "git", "init", "-q");
  await sh(source, "git", "add", "-A");
  await sh(source, "git", "-c", "user.name=t", "-c", "user.email=t@example.test", "commit", "-qm", "all");
  await sh(source, "npm", "ci");
  await sh(source, "npm", "pack", "--pack-destination", root);
  const packed = join(root, readdirSync(root).find((name) => name.endsWith(".tgz")));
  for (const [name, from] of [["packed", packed], ["cloned", `git+${pathToFileURL(source)}`]]) {
    const app = join(root, name);
    mkdirSync(app);
    writeFileSync(join(app, "package.json"), "{}");
    await sh(app, "npm", "install", from);
    assert.deepEqual(readdirSync(join(app, "node_modules")).filter((entry) => !entry.startsWith(".")), [
      "iab",
    ]);
    assert.match(await sh(app, "npx", "iab", "demo"), /OK: all 3 tasks are done.*npx iab init/);
    await servesMcp(t, scratchProject(t), onRuntime(join(app, "node_modules", "iab", "dist", "iab.mjs")));
  }
  const { deno } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).devDependencies;
  const hasDeno = PATH.split(delimiter).some((folder) => existsSync(join(folder, "deno")));
  if (OLD_NODE && !hasDeno) assert.deepEqual(readdirSync(join(root, "data", "runtimes")), [`deno-${deno}`]);
});
