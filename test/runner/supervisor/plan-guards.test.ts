import assert from "node:assert/strict";
import { alone, planRig, test, WRITE } from "../../plans/rig.ts";

test("--until-idle finishes a plan, whose agents go by the roster's workspace and max_runs", async (t) => {
  const work = `mkdir "$RIG/room" || mark overlaps; sleep 0.5; rmdir "$RIG/room"; ${WRITE}`;
  const rig = planRig(t, { work, roster: { workspace: "site", max_runs: 1 } });
  rig.plan({ agents: ["a", "b"], parallel: 2 }, alone("x"), alone("y"));
  await rig.ok("plan", "run", "p.md", "--detach");
  await rig.ok("supervise", "--until-idle");
  assert.equal((await rig.show()).state, "done");
  assert.deepEqual(rig.lines("overlaps"), []);
  assert.deepEqual([...new Set(rig.lines("steps").map((line) => line.split(" ")[2]))].sort(), [
    "a@site",
    "b@site",
  ]);
});

test("--until-idle does what it can of a plan, and waits for neither a pause nor a limit", async (t) => {
  const refusal = [
    { type: "rate_limit_event", rate_limit_info: { status: "rejected", resetsAt: Date.now() / 1000 + 3600 } },
    { type: "result", is_error: true, result: "You have hit your usage limit" },
  ].map((event) => `echo '${JSON.stringify(event)}'`).join("; ");
  const work = `if [ $me = limited ] && once limit; then ${refusal}; exit 1; fi; ${WRITE}`;
  const rig = planRig(t, { agents: ["paused", "limited", "free"], work });
  rig.plan({ review: "off" }, ...["paused", "limited", "free"].map((name) => alone(name, `agent: ${name}`)));
  await rig.ok("register", "paused");
  await rig.ok("pause", "paused");
  await rig.ok("plan", "run", "p.md", "--detach");
  await rig.ok("supervise", "--until-idle");
  assert.deepEqual(rig.mergedTasks(), ["p/free"]);
  assert.deepEqual(rig.lines("steps").sort(), ["work free free 1", "work limited limited 1"]);
  for (const agent of ["paused", "limited"]) await rig.ok("resume", agent);
  await rig.ok("supervise", "--until-idle");
  assert.equal((await rig.show()).state, "done");
});

test("a plan's bare names are those of the roster's workspace, a broken entry's too", async (t) => {
  const rig = planRig(t, { agents: ["a", "b", ["c", { timeout: "soon" }]], roster: { workspace: "site" } });
  rig.plan({}, ["x", "agent: a"]);
  assert.deepEqual((await rig.json("plan", "check", "p.md", "--json")).tasks[0].agents, ["a@site"]);
  rig.plan({}, ["x", "agent: c"]);
  const { code, stdout } = await rig.run("plan", "check", "p.md");
  assert.deepEqual([code, /roster\.json.*timeout/.test(stdout)], [1, true], stdout);
});
