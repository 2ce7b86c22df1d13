import assert from "node:assert/strict";
import {
  FINAL_MINUTES,
  LIMIT,
  lowerBound,
  NECESSARY_RUNS,
  PACES,
  TASKS,
} from "../../bench/measures/night-script.ts";
import { backends, behaviour, openTestBus } from "../../support/backends.ts";
import { test } from "../../support/scratch.ts";
import { FINISHED, planOn, SUCCESS } from "./rig.ts";

async function mergeOrder({ begin }) {
  const merged = [];
  for (let step; (step = await begin()); await step.end()) if (step.kind === "merge") merged.push(step.key);
  return merged.join(" ");
}

behaviour(
  "the task with the longest chain after it starts first, and then the first in the file",
  async (bus) => {
    const ids = ["lone", { id: "end", after: ["middle"] }, { id: "middle", after: ["root"] }, "root"];
    assert.equal(await mergeOrder(await planOn(bus, { ids })), "root middle lone end");
  },
);

behaviour("an edit changes the order, but a task that has begun goes on first", async (bus) => {
  await (await planOn(bus, { ids: ["x", "y", "z"] })).step();
  const edited = await planOn(bus, { ids: ["x", "y", "z", { id: "new", after: ["z"] }], runs: 1 });
  assert.equal(await mergeOrder(edited), "x z y new");
});

test("the benchmark's night, on the test's clock, is within 1.15 times the bound, with no needless run", async (t) => {
  const bus = await openTestBus(t, backends[0]);
  const ids = TASKS.map(({ id, after }) => ({ id, after }));
  const { begin, report } = await planOn(bus, {
    names: Object.keys(PACES),
    ids,
    terms: { parallel: 4, final_review: true },
  });
  const toDo = new Map(TASKS.map(({ id, steps }) => [id, structuredClone(steps)]));
  toDo.set("@final", [{ kind: "review", minutes: FINAL_MINUTES }]);
  const dusk = bus.now();
  const timeAt = (minutes) => dusk + Math.round(minutes * 60_000);
  let [now, runs, open] = [0, 0, []];

  /** When the step will end, and how. */
  function foresee({ key, kind, agent, end }) {
    const steps = toDo.get(key);
    if (agent === "bus") {
      return {
        at: now,
        end: () =>
          end(kind === "verify" && steps[0]?.kind === "work" ? { outcome: "failed" } : SUCCESS[kind]),
      };
    }
    runs++;
    const at = now + steps[0].minutes * PACES[agent];
    if (agent !== LIMIT.agent || at <= LIMIT.from || now >= LIMIT.until) {
      const { fails } = steps.shift();
      return { at, end: () => end(kind === "review" && fails ? { outcome: "changes" } : SUCCESS[kind]) };
    }
    const cut = Math.max(now, LIMIT.from);
    if (kind === "work") steps[0].minutes -= (cut - now) / PACES[agent];
    const result = { ...kind === "work" && FINISHED, outcome: "limited" };
    return { at: cut, end: () => end(result, { outcome: "limited", resets_at: timeAt(LIMIT.until) }) };
  }

  for (;;) {
    for (let step; (step = await begin());) open.push(foresee(step));
    if (open.length === 0 && now >= LIMIT.until) break;
    now = Math.min(...open.map(({ at }) => at), now < LIMIT.until ? LIMIT.until : Infinity);
    bus.advance((timeAt(now) - bus.now()) / 1000);
    for (const { at, end } of open) if (at === now) await end();
    open = open.filter(({ at }) => at !== now);
  }
  assert.deepEqual([(await report()).state, runs], ["done", NECESSARY_RUNS]);
  const ratio = now / lowerBound();
  assert.ok(ratio >= 1 && ratio <= 1.15, `${ratio}`);
});
