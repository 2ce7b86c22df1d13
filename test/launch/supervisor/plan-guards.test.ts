import assert from "node:assert/strict";
import { alone, planRig, test, WRITE } from "../../plan/rig.ts";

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
