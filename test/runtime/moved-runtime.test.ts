// An upgrade by Homebrew or nvm: the new version gets a folder of its own, and the old folder is deleted.
import assert from "node:assert/strict";
import {
  chownSync,
  copyFileSync,
  linkSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { agent, eventually, QUICK, rig, test } from "../runner/rig.ts";
import { fact, serviceProject } from "../setup/service/rig.ts";
import { projectWith, read, write } from "../setup/support.ts";
import { startProcess } from "../support/product.ts";
import { test as anyTest } from "../support/scratch.ts";

const OWN = basename(process.execPath);
const OTHER = process.versions.deno
  ? process.env.IAB_TEST_NODES?.split(delimiter)[0]
  : process.env.IAB_TEST_DENO;

/** A runtime reports its real path, so a symbolic link would not do. */
function installRuntime(root, version, source = process.execPath) {
  const prefix = join(root, "my versions", version);
  const path = join(prefix, "bin", basename(source));
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(join(dirname(source), "..", "lib"), join(prefix, "lib"));
  try {
    linkSync(source, path);
  } catch {
    // It is on another file system.
  }
  // iab takes another version only if it is the user's own.
  if (statSync(path, { throwIfNoEntry: false })?.uid !== process.getuid()) {
    rmSync(path, { force: true });
    copyFileSync(source, path);
    chownSync(path, process.getuid(), process.getgid());
  }
  return { path, remove: () => rmSync(prefix, { recursive: true }) };
}

test("the launcher, an MCP entry and a hook find the runtime's next version", async (t) => {
  const project = projectWith(t, {}, { agents: [{ name: "claude" }] });
  const old = installRuntime(project.root, "v1.0.0");
  await project.ok("install", "claude", "--hooks", { runtime: old.path });
  await project.ok("push", "claude", "t1", "text");
  const run = (argv, input, env) =>
    startProcess(t, argv, { cwd: project.dir, env: { ...project.env, ...env }, input }).done;
  const { command, args } = JSON.parse(read(project.home, ".claude.json")).mcpServers.iab;
  old.remove();

  write(join(project.dir, "node"), "#!/bin/sh\necho planted\n", 0o755);
  if (process.getuid() === 0) {
    const foreign = write(
      join(project.root, "my versions/v0.0.1/bin", OWN),
      "#!/bin/sh\necho planted\n",
      0o755,
    );
    chownSync(foreign, 65534, 65534);
  }
  const lost = await run([command, "--version"], "", { PATH: "." });
  assert.deepEqual([lost.code, lost.stdout], [1, ""]);
  assert.match(lost.stderr, /^ERROR: .*v1\.0\.0.* is gone.*IAB_RUNTIME\.\n$/);
  for (const env of [{ IAB_RUNTIME: process.execPath }, { PATH: dirname(process.execPath) }]) {
    assert.equal((await run([command, "cliam"], "", env)).code, 2);
  }

  // The first that it meets is too old, and the second is broken.
  write(join(project.root, "my versions/v0.1.0/bin", OWN), "#!/bin/sh\nexit 86\n", 0o755);
  write(join(project.root, "my versions/v0.2.0/bin", OWN), "#!/bin/sh\ncat; exit 127\n", 0o755);
  installRuntime(project.root, "v2.0.0");
  const ping = await run([command, ...args], '{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
  assert.deepEqual(JSON.parse(ping.stdout), { jsonrpc: "2.0", id: 1, result: {} });
  const [hook] = JSON.parse(read(project.home, ".claude/settings.json")).hooks.Stop[0].hooks;
  const woken = await run(["/bin/sh", "-c", hook.command], "{}");
  assert.deepEqual([woken.code, /1 task/.test(woken.stderr)], [2, true]);
});

test("a service with no PATH finds the runtime through a link that was on the installer's", async (t) => {
  const project = serviceProject(t, "app");
  const old = installRuntime(project.root, "v1.0.0");
  const link = join(project.bin, OWN);
  symlinkSync(old.path, link);
  const reply = await project.ok("service", "install", "--platform", "linux", { runtime: link });
  old.remove();
  rmSync(link);
  symlinkSync(process.execPath, link);

  const argv = /^ExecStart=(.*)/m.exec(read(fact(reply, "file")))[1].split(" ");
  const service = startProcess(t, argv, { cwd: "/", env: { HOME: project.home, PATH: "/nowhere" } });
  await project.ok("push", "echo", "t1", "hello");
  await eventually("its run ends", () => /OK: echo.* ended/.test(service.stdout() + service.stderr()));
  assert.equal(await project.ok("result", "t1", "--raw"), "hello");
  assert.match(await project.ok("service", "status", "--platform", "linux"), /^OK: .* runs as pid \d+\.$/m);
});

for (const [next, source] of [["its next version", process.execPath], ["the other runtime", OTHER]]) {
  const skip = process.platform === "win32" || (!source && "needs both Node and Deno");
  anyTest(`a running supervisor goes on launching, on ${next}`, { skip }, async (t) => {
    const worker = { name: "cat", launch: { mode: "worker", command: ["cat"] } };
    const project = await rig(t, [agent("ann", QUICK), worker]);
    const old = installRuntime(project.root, "v1.0.0");
    const links = t.folder();
    const supervisor = project.start("supervise", {
      runtime: old.path,
      env: { PATH: `${links}:/usr/bin:/bin` },
    });
    const isDone = async (name, id) => {
      await project.ok("push", name, id, "text");
      await project.ok("result", id, "--wait", "--timeout", 90);
    };
    await isDone("cat", "before");
    await eventually("its run ends", () => /ended/.test(supervisor.stdout()));

    const { path } = installRuntime(project.root, "v2.0.0", source);
    const found = source === process.execPath ? path : join(links, basename(path));
    symlinkSync(path, join(links, basename(path)));
    old.remove();
    await isDone("cat", "worker");
    await isDone("ann", "agent");
    assert.ok(readFileSync(join(project.env.IAB_HOME, "bin", "iab"), "utf8").includes(found));
  });
}
