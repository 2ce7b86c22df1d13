import assert from "node:assert/strict";
import { cast, launchable } from "../../bus/shorthand.ts";
import { behaviour } from "../../support/backends.ts";
import { planOn } from "./rig.ts";

behaviour("a draft has one run at a time, heeds a pause, and is charged to its plan once", async (bus) => {
  const { call } = await cast(bus, launchable("a"), launchable("b"));
  const place = { draft: "draft:1", host: "desk" };
  const next = () => call("nextPlanner", { ...place, agents: ["a", "b"] });
  const keeper = { keeper_pid: 1, keeper_birth: "b", log: "/l", timeout_seconds: 60 };
  const begin = async (id, agent) => !!await call("beginDraft", { ...place, ...keeper, id, agent });
  await call("pause", { agent: "a" });
  assert.equal((await next()).planner, "b");
  const begun = [await begin("d1", "a"), await begin("d2", "b"), await begin("d2", "b")];
  await call("resume", { agent: "a" });
  assert.deepEqual([...begun, await begin("d3", "a")], [false, true, true, false]);
  await call("endRun", { id: "d2", outcome: "ok", detail: "exit 0", cost_usd: 1.5 });
  assert.deepEqual(await next(), {
    planner: "a",
    names: ["a", "b"],
    cost: { cost_usd: 1.5, cost_is_estimate: false },
  });
  for (let push = 0; push < 2; push++) {
    assert.equal((await (await planOn(bus, { drafts: [place.draft] })).report()).cost_usd, 1.5);
  }
});
