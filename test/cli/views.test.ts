// The terminal views, in a real terminal.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { scratchProject } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";
import { terminal, TMUX } from "./terminal.ts";

const ESCAPE = "\x1b";

test("every view fits 80 columns, with relative times and inert text", TMUX.options, async (t) => {
  const long = "an-agent-with-a-very-long-name@in-a-workspace-with-a-long-name";
  const project = scratchProject(t, {
    agents: [{ name: "kimi", budget_cap_usd: 1, specialties: ["tests"] }],
  });
  const open = terminal(t, project);
  await project.ok("register", long);
  await project.ok("push", "kimi", "fails", `${ESCAPE}[2J${ESCAPE}[35mwiped ${"word ".repeat(40)}`);
  await project.ok("claim", "kimi");
  await project.ok("publish", "kimi", "fails", `ERROR: ${ESCAPE}[35mno disk`, "--cost-usd", "1.5");
  await project.ok("push", long, "x".repeat(100), "text");
  await project.ok("claim", long);
  const expected = {
    status:
      /^Needs you\n +failed +fails failed: \\u001b\[35mno disk[^]+requeue fails\n[^]+lease ends in 1\dm/,
    tasks: /fails +kimi +failed +(now|\d+[sm] ago) +\\u001b/,
    "show fails": /Payload\n +\\u001b\[2J[^]+Result by kimi[^]+History/,
    log: /publish +kimi +fails: failed/,
    presence: /kimi +\w+ .*\$0\.00 +tests/,
    runs: /Nothing has been launched/,
    machines: /No machine is paired/,
    budget: /kimi +\$1\.50 +\$1\.00 +\$0\.00/,
  };
  for (const [command, pattern] of Object.entries(expected)) {
    const view = open(command.split(" "));
    const screen = await view.shows(/exit \d/);
    assert.match(screen, pattern);
    assert.doesNotMatch(screen, /\d{4}-\d\d-\d\dT/);
    // A suggested command is never broken, and here it begins with the test's own path.
    const lines = screen.split("\n").filter((line) => !/\$ |(supervise|--name HOST)$/.test(line.trimEnd()));
    assert.deepEqual(lines.filter((line) => line.trimEnd().length > 80), [], command);
    assert.ok(!view.screen("-e").includes(`${ESCAPE}[35m`), command);
    if (command === "status") assert.ok(view.screen("-e").includes(`${ESCAPE}[31m`));
  }
  const plain = open(["status"], ["NO_COLOR=1"]);
  await plain.shows(/Needs you[^]+exit 0/);
  assert.ok(!plain.screen("-e").includes(ESCAPE));
  await open(["tasks", "--json", "--state", "failed"]).shows(/"task_id": "fails"/);
});

test("status --watch and log -f follow the bus, and give the terminal back", TMUX.options, async (t) => {
  const project = scratchProject(t);
  const open = terminal(t, project);
  const [status, log] = [open(["status", "--watch"]), open(["log", "-f"])];
  await status.shows(/no tasks yet[^]+ init/);
  await project.ok("register", "kimi");
  await project.ok("push", "kimi", "t1", "text");
  assert.doesNotMatch(await status.shows(/1 task waits for kimi[^]+Bus: /), /no tasks yet/);
  await log.shows(/\d\d:\d\d:\d\d +push +kimi +t1/);
  status.interrupt();
  assert.doesNotMatch(await status.shows(/exit 130/), /kimi/);
});

test("piped, status and tasks print JSON, and status creates no bus", async (t) => {
  const project = scratchProject(t);
  const db = project.env.IAB_DB = join(project.root, "bus.db");
  assert.deepEqual((await project.json("status")).supervisors, []);
  assert.equal(existsSync(db), false);
  const watch = project.start("status", "--watch");
  await project.ok("register", "kimi");
  await project.ok("push", "kimi", "t1", "text");
  assert.equal((await project.json("tasks", "-a", "kimi", "--search", "TEX"))[0].task_id, "t1");
  await eventually("the push", () => watch.stdout().includes('"kind":"unserved"'));
  assert.equal((await project.run("tasks", "--state", "asleep")).code, 2);
});
