import assert from "node:assert/strict";
import { hubMachine } from "../hub/rig.ts";
import { planRig, test, WRITE } from "../plans/rig.ts";
import { needsPostgres, scratchDatabase } from "../support/postgres.ts";

const ASKS_ONCE = `${WRITE}; [ $task = two ] && once asked && echo "QUESTION: how?"; true`;

async function movesHalfway(rig, move) {
  const source = rig.env.IAB_DB = rig.path("old.db");
  rig.plan({}, "one", "two");
  assert.deepEqual((await rig.runPlan()).tasks.map(({ status }) => status), ["merged", "needs_you"]);
  await move(rig.env);
  assert.match(await rig.ok("import", source), /1 plan/);
  assert.match(await rig.ok("plan", "diff", "p", "two"), /\+two by /);
  await rig.ok("answer", "p/two", "like so");
  await rig.finish();
  assert.deepEqual(rig.mergedTasks(), ["p/one", "p/two"]);
}

test("a plan goes on after its bus has moved to PostgreSQL", needsPostgres, async (t) => {
  await movesHalfway(planRig(t, { work: ASKS_ONCE }), async (env) => env.IAB_DB = await scratchDatabase(t));
});

test("a plan goes on after its bus has moved into a hub", async (t) => {
  const project = await hubMachine(t);
  await project.serve();
  await movesHalfway(planRig(t, { work: ASKS_ONCE, project }), (env) => delete env.IAB_DB);
});
