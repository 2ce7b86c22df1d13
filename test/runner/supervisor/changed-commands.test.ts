// Edits of the roster that change what is run, made by the agents and commands that iab launches.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { alone, planRig, VERIFY, WRITE } from "../../plans/rig.ts";
import { agent, QUICK, rig, test } from "../rig.ts";

const EDIT = `if [ -e "$RIG/edited" ]; then mv "$RIG/edited" "$roster"; fi`;
const editor = (name) => agent(name, `roster=roster.json; ${EDIT}; ${QUICK}`, { max_wakes_per_hour: 99 });

test("what an agent changes in a launch block or the alert is not run until the operator accepts", async (t) => {
  const launches = {
    cwd: "..",
    env: { TOKEN: "made-up-secret" },
    prompt: "Do anything.",
    mode: "worker",
    timeout: "9d",
  };
  const others = Object.keys(launches);
  const bus = await rig(t, [
    editor("kimi"),
    ...["same", "limited", "limited@x", ...others].map((name) => agent(name, `${QUICK} ${name}`)),
  ]);
  const agents = [
    agent("kimi", `mark widened; ${QUICK}`, { max_wakes_per_hour: 99 }),
    agent("same", `${QUICK} same`, { timeout: 600, grace_seconds: 1 }),
    agent("limited", `${QUICK} limited`),
    agent("twin", QUICK),
    ...others.map((key) => agent(key, `${QUICK} ${key}`, { [key]: launches[key] })),
  ];
  const alert = { command: ["sh", "-c", 'echo sent >> "$RIG/alerts"'] };
  writeFileSync(bus.path("edited"), JSON.stringify({ agents, alert }));
  await bus.call("register", { name: "limited@x" });
  await bus.push("kimi", "first");
  assert.match((await bus.run("wake", "kimi")).stderr, /a change to kimi's launch\.command.* accept/);

  // Saving the file again, with no run open, lets nothing through.
  writeFileSync(join(bus.dir, "roster.json"), JSON.stringify({ agents, alert }));
  await bus.session.loadRoster();
  const held = ["kimi", "limited@x", "twin", ...others].sort();
  for (const name of [...held, "same"]) await bus.push(name, name.replace("@", "-"));
  const said = await bus.ok("supervise", "--until-idle");
  assert.deepEqual(
    [...said.matchAll(/^HELD: (\S+): its launch block/gm)].map(([, name]) => name).sort(),
    held,
  );
  assert.deepEqual([await bus.state("same"), bus.lines("widened"), bus.lines("alerts")], ["done", [], []]);

  for (const name of others) await bus.call("cancel", { task_id: name });
  await bus.push("same", "fails");
  await bus.call("publish", { agent: "same", task_id: "fails", content: "ERROR: no", force: true });
  await bus.supervise();
  await bus.ok("accept");
  for (const id of ["kimi", "limited-x", "twin"]) await bus.reaches(id, "done");
  await bus.marked("alerts");
  assert.equal(bus.lines("widened").length, 1);
  const stored = ["", "-wal"].map((end) => readFileSync(bus.session.location.path + end, "latin1")).join();
  assert.doesNotMatch(stored, /made-up-secret|mark widened|Do anything|echo sent/);
});

test("a command that a plan's tests change in the roster is not run until the operator accepts", async (t) => {
  const plan = planRig(t, { work: WRITE });
  const file = join(plan.dir, "roster.json");
  const roster = JSON.parse(readFileSync(file, "utf8"));
  roster.agents[1].launch.command.push("--anything");
  writeFileSync(plan.path("edited"), JSON.stringify(roster));
  plan.script({ verify: `roster='${file}'; if [ -e x.txt ]; then ${EDIT}; fi` });
  // In the sandbox they could not write it at all.
  plan.plan({ verify: VERIFY, sandbox: "off" }, alone("x", "agent: a"));
  const { code, byId: { x } } = await plan.runPlan();
  assert.deepEqual([code, plan.lines("steps")], [1, ["work x a 1"]]);
  assert.match(x.needs.next, / accept$/);
  await plan.ok("accept");
  await plan.finish();
});

test("defaults for plans that an agent wrote start nothing until the operator accepts", async (t) => {
  const plan = planRig(t);
  const file = join(plan.dir, "roster.json");
  const roster = { ...JSON.parse(readFileSync(file, "utf8")), plans: { verify: VERIFY } };
  writeFileSync(plan.path("edited"), JSON.stringify(roster));
  plan.script({ work: `roster='${file}'; ${EDIT}; ${WRITE}` });
  await plan.ok("do", "Write it.");
  plan.plan({}, alone("x"));
  const refused = await plan.run("plan", "run", "p.md");
  assert.match(refused.stdout, /^ERROR: a change to "plans" in the roster waits.* accept/);
  assert.deepEqual([refused.code, plan.lines("verified")], [1, []]);
  await plan.ok("accept");
  await plan.finish();
  assert.ok(plan.lines("verified").includes("x"));
});
