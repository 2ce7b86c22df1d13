import assert from "node:assert/strict";
import { describeRuntime } from "../bench/rig.ts";
import { needsPostgres } from "../support/postgres.ts";
import { test } from "../support/scratch.ts";
import { check } from "./checks.ts";
import { runSoak, whyNoSoak } from "./soak.ts";

const skip = process.env.CI === "true" ? undefined : whyNoSoak();
const other = process.versions.deno
  ? process.env.IAB_TEST_NODES?.split(":").at(-1)
  : process.env.IAB_TEST_DENO;
const runtimes = [process.execPath, other].filter(Boolean).map(describeRuntime);

/** Each spoils the record of a sound run in a way that the named check has to notice. */
const forgeries = [
  [
    "no acknowledged write lost",
    ({ told }) => told.pushes.push({ id: "never-stored", payload: "x" }),
  ],
  ["no attempt issued twice", ({ told }) => told.claims.push(told.claims[0])],
  ["no stale result accepted", ({ bus }) => bus.tasks.find(({ content }) => content).content += "0"],
  ["no two runs of one instance", ({ bus }) => {
    const start = { event: "wake", agent: "launched-1", data: { phase: "start", run: "r" } };
    bus.events.push(start, start);
  }],
  ["no wake missed", ({ bus }) => bus.tasks.find(({ state }) => state === "done").state = "queued"],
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
    kills: 20,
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
test("so does one through a hub on PostgreSQL", { skip: skip ?? needsPostgres.skip }, () => shortSoak("hub"));
