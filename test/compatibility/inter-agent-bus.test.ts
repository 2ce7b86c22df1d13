// A roster, loops and calls as users of inter-agent-bus write them, on the built file.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../../lib/base/shell.ts";
import { has } from "../bus/shorthand.ts";
import { filesUnder, projectWith, write } from "../setup/support.ts";
import { connectClient } from "../support/mcp.ts";
import { BUILT, onRuntime, scratchProject, startProcess } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

const needsSh = { skip: process.platform === "win32" && "the loops are for sh" };

const ROSTER = [
  { name: "ann", context_window: 200000 },
  { name: "bob" },
  { name: "box@general", launch: { command: ["true"], host: "box", after_seconds: 3600, wake_on: ["task"] } },
];

const LOOP = `
field() { echo "$1" | sed -n "s/.*\\"$2\\":\\"\\{0,1\\}\\([^\\",}]*\\).*/\\1/p"; }
me=$1; from=--new
while :; do
  seen=$(iab watch $me box@general --on any $from --timeout 200 --json) || exit 1
  from="--since $(field "$seen" since)"
  echo woke
  task=$(iab claim box@general --by $me); id=$(field "$task" task_id); attempt=$(field "$task" attempts)
  [ $me = bob ] && exec iab publish box@general $id "by $me" --attempt $attempt
  iab decline box@general $id --reason "not my field" --attempt $attempt --by $me
done`;

test("a wait loop and a worker loop serve a shared queue, without spinning", needsSh, async (t) => {
  const { root, dir, env, ok, json, run } = scratchProject(t, {
    agents: ROSTER,
    env: { IAB_MACHINE: "box" },
  });
  write(
    join(root, "bin", "iab"),
    `#!/bin/sh\nexec ${onRuntime(BUILT).map(shellWord).join(" ")} "$@"\n`,
    0o755,
  );
  const options = { cwd: dir, env: { ...env, PATH: `${join(root, "bin")}:${env.PATH}` } };
  const listens = (name) =>
    eventually(
      `${name} listens`,
      async () => (await json("presence", "--json")).find(({ agent }) => agent === name).listening,
    );
  await ok("notify", "bob", "ann", "old news that ann never polls");
  const ann = startProcess(t, ["sh", "-c", LOOP, "loop", "ann"], { ...options, detached: true });
  t.defer(() => process.kill(-ann.child.pid, "SIGKILL"));
  await listens("ann");
  await ok("push", "box@general", "t1", "sort the imports", "--no-notify", "--json");
  await eventually("ann declines", () => /goes back/.test(ann.stdout()));
  await listens("ann");
  assert.equal((await run("wake", "box@general")).stdout, "NO_SIGNAL\n");

  const bob = await startProcess(t, ["sh", "-c", LOOP.replace("from=--new", "from="), "loop", "bob"], options)
    .done;
  assert.equal(bob.code, 0, bob.stdout + bob.stderr);
  has(await json("result", "t1"), { status: "done", author: "bob" });
  assert.equal(ann.stdout().match(/woke/g).length, 1);
  assert.equal((await run("watch", "ann", "--new", "--on", "task")).code, 2);
});

test("its flags, variables and reply keys work on the command line", needsSh, async (t) => {
  const { root, dir, ok, json, env } = scratchProject(t);
  assert.equal(
    await ok("worker", "--agent", "fresh", "--model", "m1", "--poll", "2", "--once", "--", "cat"),
    "NO_TASK",
  );
  assert.match(await ok("rename", "fresh", "fresh@shop"), /^OK/);
  await ok("register", "peer");
  await ok("heartbeat", "peer", "--ttl", "600", { env: { IAB_MODEL: "m2" } });
  const { models, presence } = await json("--json", "state");
  assert.deepEqual(models, { "fresh@shop": "m1", peer: "m2" });
  has(presence[0], { harness: "fresh", workspace: "shop" });
  has(presence[1], { ttl_seconds: 600 });
  has(await json("broadcast", "peer", "*", "up", "--wake"), { to_wake: ["fresh@shop"] });

  const aliases = write(join(root, "workspaces.json"), JSON.stringify({ [root]: "outer", [dir]: "store" }));
  const options = {
    env: { IAB_WORKSPACES: aliases, IAB_AGENT_NAME: "ann", IAB_MODEL: "m3", IAB_DB: join(root, "x.db") },
  };
  has(await json("whoami", options), {
    agent_name: "ann@store",
    harness: "ann",
    workspace_source: "IAB_WORKSPACES",
    model: "m3",
    cwd: dir,
    db: options.env.IAB_DB,
    db_source: "IAB_DB",
    project_key: null,
  });
  execFileSync("git", ["init", "-q", join(dir, "inner")]);
  assert.equal(
    (await json("whoami", { cwd: join(dir, "inner"), env: { ...env, ...options.env } })).agent_name,
    "ann",
  );
});

test("its MCP calls work, and a server registers its identity as it starts", async (t) => {
  const project = scratchProject(t, { agents: ROSTER });
  const { ok, json, refused, client } = await connectClient(t, project, {
    env: { IAB_AGENT_NAME: "new@shop", IAB_MODEL: "m" },
  });
  await eventually("it registers", async () => (await project.json("state")).models["new@shop"] === "m");
  await ok("push_task", { target_agent: "new@shop", task_id: "t1", payload: "x" });
  has(await json("wait_task", { agent: "new@shop", timeout_seconds: 5 }), { tasks: ["t1"] });
  has(await json("pending_signals", { agent: "new@shop" }), { signalled: true });
  const both = { agent: "new@shop,box@general", timeout_seconds: 0.05 };
  const { signalled, since, by } = await json("wait_signal", { ...both, new: true });
  assert.deepEqual([signalled, Object.keys(by)], [false, ["new@shop", "box@general"]]);
  await ok("push_task", { target_agent: "box@general", task_id: "t2", payload: "x" });
  has(await json("wait_signal", { ...both, since }), { signalled: true });
  await ok("claim_task", { agent_name: "box@general", by: "new@shop" });
  await refused("decline_task", { agent_name: "box@general", task_id: "t2", reason: " " });
  assert.match(
    await ok("decline_task", { agent_name: "box@general", task_id: "t2", reason: "no", by: "new@shop" }),
    /goes back/,
  );
  assert.match(
    await ok("publish_result", { agent_name: "ann", task_id: "t1", result_content: "done", force: true }),
    /t1 is done/,
  );
  await ok("announce", { author: "ann", topic: "news", message: "once" });
  const read = async () => (await json("read_channel", { agent: "bob", since_seq: -1 })).length;
  assert.deepEqual([await read(), await read()], [1, 0]);
  assert.match(await ok("rename_agent", { old: "bob", new: "rob" }), /bob is now rob/);
  assert.ok(!(await client.listTools()).tools.some(({ name }) => name === "wait_task"));
});

test("install takes its flags, and iab-server starts the MCP server", needsSh, async (t) => {
  const { ok, json, home, dir, env, root } = projectWith(t);
  const { mcpServers } = await json("install", "--print", "--agent-name", "ann");
  assert.deepEqual([mcpServers.iab.args.slice(-3), filesUnder(home)], [["mcp", "--agent", "ann"], []]);
  assert.match(
    await ok("install", "claude", "--scope", "local", "--agent-name", "ann"),
    /\.mcp\.json now has/,
  );
  const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "x", version: "1" } };
  const input = `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params: hello })}\n`;
  // As npm links it.
  symlinkSync(BUILT, join(root, "iab-server"));
  for (const command of [[join(env.IAB_HOME, "bin", "iab-server")], onRuntime(join(root, "iab-server"))]) {
    const { stdout } = await startProcess(t, command, { cwd: dir, env, input }).done;
    has(JSON.parse(stdout).result.serverInfo, { name: "iab" });
  }
});
