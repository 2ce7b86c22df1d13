// Alerts, and the report on the same night, with the built file.
import assert from "node:assert/strict";
import { Lexer } from "marked";
import { alone, eventually, planRig, test, WRITE } from "../../plans/rig.ts";

const TEXT = "$(touch made) `x` | <b>*y*</b>";
// It fails until the gate is open.
const alert = {
  command: ["sh", "-c", '[ -e "$RIG/up" ] || { echo no network >&2; exit 7; }; cat >> "$RIG/alerts"'],
};
const alertsOf = (rig) => rig.lines("alerts").map((line) => JSON.parse(line));

test("supervisors alert once, across restarts, and retry and report a failure", async (t) => {
  const rig = planRig(t, { roster: { alert } });
  const fail = async (id) => {
    await rig.ok("push", "local", id, "x");
    await rig.ok("publish", "local", id, `ERROR: ${TEXT}`, "--force");
  };
  const doctor = async () => (await rig.run("doctor", "--alert")).stdout;
  assert.match(await doctor(), /ERROR: roster: the test alert was not sent: "sh": exit 7 \(no network\)/);
  await rig.ok("register", "local");
  await fail("first");
  const supervisors = [rig.start("supervise"), rig.start("supervise")];
  const said = () => supervisors.map((each) => each.stderr()).join();
  await eventually("a warning", () => /an alert was not sent.*exit 7 \(no network\)/.test(said()));
  assert.equal((await rig.json("report")).failed_alerts.count, 1);
  rig.open("up");
  await rig.marked("alerts");
  const [{ next, ...sent }] = alertsOf(rig);
  assert.deepEqual(sent, {
    kind: "failed",
    task_id: "first",
    agent: "local",
    problem: `first failed: ${TEXT}`,
  });
  assert.match(next, / requeue first$/);

  for (const { child, done } of supervisors) await (child.kill("SIGTERM"), done);
  await fail("second");
  await rig.ok("supervise", "--once");
  assert.match(await doctor(), /OK: roster: the alert's command took a test alert/);
  assert.deepEqual(alertsOf(rig).map((each) => each.task_id ?? each.kind), ["first", "second", "test"]);
  assert.equal(rig.git("status", "--porcelain"), "");
});

test("a plan with no supervisor alerts when it rests and when it ends, and is in the report", async (t) => {
  const rig = planRig(t, {
    roster: { alert },
    agents: [["a", { cost_per_run_usd: 0.25 }], ["b", { cost_per_run_usd: 0.5 }]],
    work: `if [ $task = ask ] && once asked; then echo 'QUESTION: ${TEXT}'; else ${WRITE}; fi`,
  });
  rig.open("up");
  rig.plan({ agents: ["a"] }, alone("ask"), alone("easy"));
  await rig.runPlan();
  assert.deepEqual(alertsOf(rig).map(({ kind, problem }) => [kind, problem]), [[
    "needs_you",
    `p/ask: a asks: ${TEXT}`,
  ]]);

  await rig.ok("register", "local");
  for (const id of ["good", "bad"]) await rig.ok("push", "local", id, `Do ${id}`);
  await rig.ok("push", "local", "later", "Do later", "--after", "bad");
  await rig.ok("publish", "local", "good", "fine", "--force");
  await rig.ok("publish", "local", "bad", `ERROR: ${TEXT}`, "--force");
  const report = await rig.json("report");
  const ids = (group) => report[group].items.map((task) => task.task_id);
  assert.deepEqual(["finished", "failed", "waiting"].map(ids), [["good"], ["bad"], ["later"]]);
  assert.deepEqual([report.cost.cost_usd, report.plans[0].merged], [1, 1]);
  const markdown = await rig.ok("report", "--markdown");
  assert.match(markdown, /^## The last 12h: 2 finished, 1 failed, 2 waiting; cost \$1\.00\n/);
  const rows = Lexer.lex(markdown).flatMap((token) => token.rows ?? [])
    .map((cells) => cells.map((cell) => cell.tokens.map((token) => token.text).join("")));
  assert.deepEqual(rows[1], ["easy", "merged", "Do easy", "by a · reviewed by b · not tested", "$0.75"]);
  assert.deepEqual(rows[3], ["bad", "failed", TEXT, "local", ""]);
  assert.equal((await rig.json("tasks", "--since", "1h")).length, 5);
  assert.equal((await rig.json("report", "--since", "0.001")).finished.total, 0);

  await rig.ok("cancel", "later");
  await rig.ok("cancel", "bad");
  await rig.ok("answer", "p/ask", "Yes");
  await rig.ok("plan", "run", "p.md", "--detach");
  await rig.marked("alerts", 2);
  await rig.ok("supervise", "--once");
  assert.deepEqual(alertsOf(rig).slice(1).map(({ kind, problem }) => [kind, problem]), [
    ["plan_done", "The plan p is done: 2 tasks merged, for $2.25"],
  ]);
});
