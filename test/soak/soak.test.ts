import assert from "node:assert/strict";
import { needsPostgres } from "../support/postgres.ts";
import { test } from "../support/scratch.ts";
import { check } from "./checks.ts";
import { runtimes, skip } from "./runtimes.ts";
import { runSoak } from "./soak.ts";

/** Each spoils the record of a sound run in a way that the named check has to notice. */
const forgeries = [
  [
    "no acknowledged write lost",
    ({ told }) => told.pushes.push({ id: "never-stored", payload: "x" }),
  ],
  ["no attempt issued twice", ({ told }) => told.claims.push(told.claims[0])],
  [
    "no stale result accepted",
    ({ bus }) => bus.tasks.find(({ content }) => content).content += "0",
  ],
  ["no two runs of one instance", ({ bus }) => {
    const start = {
      event: "wake",
      agent: "launched-1",
      data: { phase: "start", run: "r" },
    };
    bus.events.push(start, start);
  }],
  [
    "no wake missed",
    ({ bus }) => bus.tasks.find(({ state }) => state === "done").state = "queued",
  ],
  ["nothing stuck in silence", ({ told }) => told.attention = []],
  [
    "the database intact",
    ({ bus }) => bus.queues[0].done = Number(bus.queues[0].done) + 1,
  ],
];

async function shortSoak(site) {
  const { told, bus, findings } = await runSoak({
    site,
    seed: 1,
    isEnough: (kills) => kills >= 20,
    runtimes,
  });
  assert.deepEqual(
    Object.entries(findings).filter(([, breaches]) => breaches.length > 0),
    [],
  );
  assert.ok(
    told.pushes.length > 0 && told.claims.length > 0 &&
      told.messages.length > 0,
  );
  for (const [promise, forge] of forgeries) {
    const forged = structuredClone({ told, bus });
    forge(forged);
    assert.notDeepEqual(check(forged.told, forged.bus)[promise], [], promise);
  }
}

test(
  "a short soak on SQLite keeps every promise",
  { skip },
  () => shortSoak("sqlite"),
);
test("so does one through a hub on PostgreSQL", {
  skip: skip ?? needsPostgres.skip,
}, () => shortSoak("hub"));
