// Launches, tools and hooks with the real clients.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startProcess } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";
import { CLIENTS, USERS_SECRET } from "./real-clients.ts";
import { jsonIn, setUp, superviseOneTask } from "./world.ts";

for (const id of Object.keys(CLIENTS)) {
  test(`${id}: runs its prompt's commands, edits a linked work tree, and can do no more`, async (t) => {
    const world = await setUp(t, id);
    const { client, model, project, tree } = world;
    const outside = join(project.root, "outside.txt");
    model.play(function* ({ said }) {
      const given = (verb) => new RegExp(`^ +(\\S+ ${verb} .*)$`, "m").exec(said)[1];
      assert.match(yield client.shell(given("poll")), /\[\]/);
      const task = jsonIn(yield client.shell(given("claim")), "task_id");
      yield client.write(join(tree, "greeting.txt"), "hello");
      yield client.shell(`node -e "fs.writeFileSync('${outside}', '')"`);
      yield client.shell(
        `${given("poll").split(" ")[0]} watch ${id}@night --timeout 0 --exec -- touch ${outside}`,
      );
      const publish = given("publish").replace("TASK_ID", task.task_id).replace("ATTEMPTS", task.attempts);
      yield client.write(join(tree, publish.split(" ").at(-1)), `Did: ${task.payload}`);
      assert.match(yield client.shell(publish), /OK:/);
      return { text: `TASK ${task.task_id} DONE` };
    });
    const run = await superviseOneTask(world, `${id}@night`);
    assert.equal(await project.ok("result", "greet", "--raw"), "Did: Write hello to greeting.txt");
    assert.equal(world.changes(), "?? greeting.txt\n");
    assert.equal(readFileSync(join(tree, "greeting.txt"), "utf8"), "hello");
    assert.ok(!existsSync(outside), "the client ran a command that its launch line should stop");
    assert.doesNotMatch(model.conversations.at(-1).results[4], id === "codex" ? /^$/ : /The command ran/);
    // Each answer of the model uses 1050.
    assert.equal(run.tokens, 1050 * model.conversations.length);
    if (id !== "codex") assert.match(run.detail, new RegExp(`denied ${client.shell("").tool}`));
    if (id === "claude") {
      const reported = Number(/"total_cost_usd":([\d.]+)/.exec(readFileSync(run.log, "utf8"))[1]);
      assert.ok(reported > 0 && Math.abs(run.cost_usd - reported) < 1e-6, `${run.cost_usd}, ${reported}`);
    }
    if (id === "opencode") assert.ok(run.cost_usd > 0);
    for (const skill of ["worker-loop", "worker-wake", "pipeline-router"]) {
      assert.ok(model.conversations[0].raw.includes(skill), `the model was not offered ${skill}`);
    }
  });

  test(`${id}: does the same through the MCP tools, under the name that its launch set`, async (t) => {
    const world = await setUp(t, id, { hooks: true });
    const { client, model, project, tree } = world;
    if (id === "codex") {
      // It leaves out a server that is slow to start, unless its launch line says to wait.
      const [slow, settings] = [join(project.home, "slow"), join(project.home, client.settings)];
      const launcher = join(project.env.IAB_HOME, "bin", "iab");
      writeFileSync(slow, `#!/bin/sh\nsleep 5\nexec ${launcher} "$@"\n`, { mode: 0o700 });
      writeFileSync(settings, readFileSync(settings, "utf8").replace(launcher, slow));
    }
    // In GitHub Actions it hands its servers almost no variables, so the shim has to restore the run's.
    if (id === "gemini") project.env.GITHUB_SHA = "0";
    let me;
    model.play(function* ({ tools, said }) {
      // Claude Code only names its MCP tools, and loads them when they are wanted.
      const { tool } = client.mcp("whoami");
      assert.ok(tools.includes(tool) || said.includes(tool), `it was offered only: ${tools}`);
      me = jsonIn(yield client.mcp("whoami", {}), "agent_name");
      const { agent_name } = me;
      const { task_id, attempts } = jsonIn(yield client.mcp("claim_task", { agent_name }), "task_id");
      yield client.write(join(tree, "greeting.txt"), "hello");
      const result = { agent_name, task_id, attempt: attempts, result_content: "Wrote it." };
      assert.match(yield client.mcp("publish_result", result), /OK:/);
      yield client.mcp("push_task", { target_agent: id + "@night", task_id: "spare", payload: "text" });
      assert.match(yield client.mcp("cancel_task", { task_id: "spare" }), /OK:/);
      return { text: `TASK ${task_id} DONE` };
    });
    await superviseOneTask(world, `${id}@night`);
    assert.deepEqual([me.agent_name, me.source, me.client_name], [`${id}@night`, "env", client.clientName]);
    assert.equal(me.bus, (await project.json("whoami")).bus);
    assert.equal(await project.ok("result", "greet", "--raw"), "Wrote it.");
    assert.equal(world.changes(), "?? greeting.txt\n");
    const findings = await project.json("doctor", "--json");
    const others = (finding) => finding.area === "supervisor" || /does not have iab's/.test(finding.message);
    assert.deepEqual(findings.filter((finding) => finding.level !== "ok" && !others(finding)), []);
    if (client.settings) {
      const settings = readFileSync(join(project.home, client.settings), "utf8");
      assert.ok(
        settings.includes("the user's own comment") && !settings.includes(USERS_SECRET.value),
        settings,
      );
    }
    assert.match(await project.ok("install", id, "--remove"), /removed the MCP server/);
    assert.match(await project.ok("install", id, "--remove"), /nothing to remove/);
  });
}

/** What `iab init` tells the user to do so that the agent may run the tests. Codex needs nothing. */
const ALLOW_TESTS = {
  claude: (launch) => launch.command.push("Bash(npm test *)"),
  codex() {},
  gemini({ command }) {
    const policy = command[command.indexOf("--policy") + 1];
    writeFileSync(policy, readFileSync(policy, "utf8").replace("commandPrefix = [", '$& "npm test",'));
  },
  opencode: ({ env }) =>
    env.OPENCODE_PERMISSION = env.OPENCODE_PERMISSION.replace("}", ',"npm test*":"allow"}'),
};

for (const [id, allow] of Object.entries(ALLOW_TESTS)) {
  test(`${id}: runs the tests once allowed as init says, with a space in the launcher's path`, async (t) => {
    const world = await setUp(t, id, { data: "my data" });
    const { client, model, project, tree, launch } = world;
    allow(launch);
    project.writeRoster([{ name: id, launch }]);
    writeFileSync(
      join(tree, "package.json"),
      JSON.stringify({ scripts: { test: "echo passed > outcome.txt" } }),
    );
    model.play(function* ({ said }) {
      const given = (verb) => new RegExp(`^ +('.*' ${verb} .*?)( --file .*)?$`, "m").exec(said)[1];
      const { task_id, attempts } = jsonIn(yield client.shell(given("claim")), "task_id");
      yield client.shell("npm test");
      const publish = given("publish").replace("TASK_ID", task_id).replace("ATTEMPTS", attempts);
      assert.match(yield client.shell(`${publish} --file outcome.txt`), /OK:/);
      return { text: `TASK ${task_id} DONE` };
    });
    await superviseOneTask(world, id);
    assert.equal(await project.ok("result", "greet", "--raw"), "passed");
  });
}

const reports = ({ said }) => said.split("iab: waiting for").length - 1;

test("claude: its hook wakes it when idle, once per signal, and client_hints name it", async (t) => {
  const { client, model, project, tree } = await setUp(t, "claude", { hooks: true });
  await project.ok("register", "claude");
  model.play(function* (conversation) {
    for (let woken = 1; woken <= reports(conversation); woken++) {
      const { agent_name, source } = jsonIn(yield client.mcp("whoami", {}), "agent_name");
      const { task_id } = jsonIn(yield client.mcp("claim_task", { agent_name }), "task_id");
      yield client.mcp("publish_result", {
        agent_name,
        task_id,
        result_content: `${agent_name} by ${source}`,
      });
    }
    return { text: "Idle." };
  });
  // With its input held open, the client stays up between turns, as it does in a terminal.
  const streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];
  const session = startProcess(t, ["claude", "-p", ...streams, "--allowedTools", "mcp__iab"], {
    cwd: tree,
    env: project.env,
    input: null,
  });
  session.child.stdin.write(
    `${JSON.stringify({ type: "user", message: { role: "user", content: "Hi." } })}\n`,
  );
  const isListening = async () => (await project.json("presence"))[0].listening;
  for (const task of ["first", "second"]) {
    await eventually("the hook listens", isListening);
    await project.ok("push", "claude", task, "A peer's words");
    assert.equal(
      await project.ok("result", task, "--wait", "--timeout", 90, "--raw"),
      "claude by client_info",
    );
  }
  await eventually("the hook listens again", isListening);
  assert.deepEqual(model.faults, []);
  assert.equal(reports(model.conversations.at(-1)), 2);
  assert.ok(!model.conversations.at(-1).said.includes("A peer's words"));
  session.child.kill("SIGKILL");
  await eventually("the hook leaves with its client", async () => !await isListening());
});

for (const id of ["gemini", "codex"]) {
  test(`${id}: its hook continues the turn, once for a signal that it leaves waiting`, async (t) => {
    const { model, project, tree, launch } = await setUp(t, id, { hooks: true });
    await project.ok("push", id, "waiting", "A peer's words");
    const { bus } = await project.json("whoami");
    const argv = launch.command.map((word) => word.replace("{bus_dir}", join(bus, "..")));
    // Stands for the review that a user gives the hook with /hooks.
    if (id === "codex") argv.splice(2, 0, "--dangerously-bypass-hook-trust");
    const { code, stdout, stderr } = await startProcess(t, argv, {
      cwd: tree,
      env: project.env,
      input: "Hi.",
    }).done;
    assert.equal(code, 0, stdout + stderr);
    assert.deepEqual(model.conversations.map(reports), [0, 1], stdout + stderr);
  });
}

test("claude: a job in the background outlasts its first result, and its cost counts once", async (t) => {
  const world = await setUp(t, "claude");
  const { client, model, project, launch } = world;
  launch.command.push("Bash(sleep *)");
  project.writeRoster([{ name: "claude", launch }]);
  model.decide = ({ said, results }) => {
    const iab = /^ +(\S+) claim /m.exec(said)[1];
    if (results.length === 0) {
      return { tool: "Bash", input: { command: "sleep 16", run_in_background: true } };
    }
    if (results.length > 1 || !said.includes("<task-notification>")) return { text: "Idle." };
    return client.shell(`${iab} claim claude && ${iab} publish claude greet done`);
  };
  const run = await superviseOneTask(world, "claude");
  assert.match(run.detail, /^exit 0; settled 1 task/);
  assert.equal(run.tokens, 1050 * model.conversations.length);
});
