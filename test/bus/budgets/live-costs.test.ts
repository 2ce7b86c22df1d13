// What open runs count for.
import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, has, launchable, refused, shorthand } from "../shorthand.ts";

async function inCappedRun(bus, entry = { capUsd: 1 }) {
  const agents = await cast(bus, launchable("a", {}, entry));
  for (const id of ["t1", "t2", "t3"]) await agents.push("a", id);
  await agents.begin("a", "r");
  const renew = (usage) => agents.call("renewRun", { id: "r", remaining_ms: 1e6, ...usage });
  return { ...agents, renew, inside: agents.inRun("r") };
}

behaviour("a run that reaches the cap may finish its task, and claim no other", async (bus) => {
  const { renew, inside, budget, end } = await inCappedRun(bus);
  await inside.claim("a");
  has(await renew({ cost_usd: 1.25, tokens: 7 }), { cost_usd: 1.25, tokens: 7 });
  await renew({ cost_usd: 0.5 });
  has(await budget("a"), { spent_usd: 1.25, at_cap: true });
  await inside.publish("a", "t1");
  await refused(inside.claim("a"), "conflict", /budget of \$1 is spent/);
  has(await end("r", { outcome: "lost" }), { cost_usd: 1.25, tokens: 7 });
  has(await budget("a"), { spent_usd: 1.25, tokens: 7 });
});

behaviour("under a cap, a session whose cost comes at its end takes one task", async (bus) => {
  const { renew, inside } = await inCappedRun(bus);
  await renew({ cost_lags: true });
  await inside.finish("a", "t1");
  await renew({ cost_lags: true });
  await refused(inside.claim("a"), "conflict", /known only when it ends/);
  // A wrapper's next session, after the first has said what it cost.
  await renew({ cost_lags: true, cost_usd: 0.25 });
  await inside.finish("a", "t2");
  await refused(inside.claim("a"), "conflict", /known only when it ends/);
});

behaviour("with no cap such a session takes as many as it likes", async (bus) => {
  const { renew, inside } = await inCappedRun(bus, {});
  await renew({ cost_lags: true });
  for (const id of ["t1", "t2", "t3"]) has(await inside.finish("a", id), { status: "done" });
});

behaviour("instances that share a cap are launched only while their estimates fit under it", async (bus) => {
  const call = bus.as({ roster: [launchable("a", { costPerRunUsd: 1 }, { capUsd: 2 })] });
  const { push, begin, end, decide, show } = shorthand(call);
  const names = Array.from({ length: 12 }, (_, n) => `a@${n}`);
  for (const name of names) {
    await call("register", { name });
    await push(name, name);
  }
  const verdicts = (await Promise.all(names.map((name) => begin(name, name)))).map(({ verdict }) => verdict);
  assert.deepEqual(verdicts.toSorted(), [...Array(10).fill("HELD"), "LAUNCH", "LAUNCH"]);
  const waiting = names[verdicts.indexOf("HELD")];
  assert.match((await show(waiting)).why, /open runs are expected to use up its budget of \$2/);
  await end(names[verdicts.indexOf("LAUNCH")], { cost_usd: 0.1 });
  has(await decide(waiting), { verdict: "LAUNCH" });
});
