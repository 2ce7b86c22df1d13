import { spawnSync } from "node:child_process";
import { sleep } from "../../lib/base/time.ts";
import { outputOf, Rig } from "../bench/rig.ts";
import { linesOf, startActors, STRANDED, writeRoster } from "./actors.ts";
import { Chaos, randomStream } from "./chaos.ts";
import { check, readBus } from "./checks.ts";
import { isLockedOut, sites } from "./sites.ts";

// Blows are paced by work done, so that a slow machine is tested as thoroughly as a fast one.
const REPLIES_PER_BLOW = 8;
// These limits only turn a hang into a finding.
const STALL_LIMIT_MS = 90_000;

export function whyNoSoak() {
  if (process.platform !== "linux") {
    return "the soak finds its processes through Linux's /proc";
  }
  if (spawnSync("flock", ["--version"]).error) {
    return "the soak needs flock, from util-linux";
  }
}

/**
 * Strikes until `isEnough` of the count of kills, lets the survivors finish the work, and checks it all.
 * `afterwards` gets the soak before it is removed.
 */
export async function runSoak(
  { site, seed, isEnough, runtimes, file, signal, onProgress, afterwards },
) {
  const rig = new Rig(file);
  const [calm, over, chaos] = [
    new AbortController(),
    new AbortController(),
    new Chaos(rig, seed),
  ];
  const told = {
    replies: 0,
    wakes: 0,
    pushes: [],
    claims: [],
    published: [],
    settled: [],
    refused: [],
    messages: [],
    polled: [],
    missedWakes: [],
    overlaps: [],
    surprises: [],
  };
  const soak = {
    rig,
    seed,
    runtimes,
    chaos,
    told,
    backlog: {},
    calm: calm.signal,
    over: over.signal,
  };
  soak.expectOnlyKills = async (kind, started) => {
    const { code, signal, stderr } = await started.done;
    if (signal === "SIGKILL") return;
    const words = `${started.lastLine ?? ""} ${stderr}`;
    if (!soak.site?.outage.test(words)) {
      told.surprises.push(`a ${kind} ended with ${signal ?? code}: ${words}`);
    }
    await sleep(200);
  };
  const noted = (loops) =>
    Promise.all(
      loops.map((loop) => loop.catch((e) => told.surprises.push(e.stack))),
    );
  rig.defer(() => chaos.killStragglers());
  try {
    const agents = writeRoster(rig);
    soak.site = await sites[site](soak);
    noted(soak.site.loops);
    const patient = { env: { IAB_RETRY: "2m" } };
    await Promise.all(
      agents.map((agent) => outputOf(rig.iab(runtimes[0], ["register", agent], patient))),
    );
    await outputOf(
      rig.iab(runtimes[0], ["push", STRANDED, "stranded-1", "never"], patient),
    );
    const { producers, consumers } = startActors(soak);
    const produced = noted(producers);
    noted(consumers);
    await wreakHavoc(
      soak,
      () => isEnough(chaos.killCount) || signal?.aborted,
      onProgress,
    );
    calm.abort();
    await chaos.allResumed();
    await produced;
    await drain(soak, signal);
    told.attention = await settledAttention(soak, signal);
    for (const name of ["claims", "published", "overlaps"]) {
      told[name] = told[name].concat(linesOf(rig, name));
    }
    const bus = await readBus(soak.site);
    const outcome = {
      kills: chaos.kills,
      stops: chaos.stops,
      told,
      bus,
      counts: [countsOf(told, bus)],
      findings: check(told, bus),
    };
    await afterwards?.(soak, outcome);
    return outcome;
  } finally {
    calm.abort();
    over.abort();
    await rig.close();
  }
}

function countsOf(told, bus) {
  const events = (name, phase) =>
    bus.events.filter(({ event, data }) => event === name && data.phase === phase).length;
  return `${bus.tasks.length} tasks, ${events("claim")} claims, ${events("expire")} expired leases, ` +
    `${told.refused.length} stale results refused, ${events("wake", "start")} runs, ${told.wakes} wakes`;
}

async function wreakHavoc(soak, isEnough, onProgress) {
  const { chaos, told } = soak;
  const random = randomStream(soak.seed, "pace");
  let [repliesAtBlow, blowAt, lookedAt] = [0, performance.now(), 0];
  while (
    !isEnough() && told.surprises.length < 20
  ) {
    await sleep(random.next() * 40);
    if (performance.now() - lookedAt > 250) {
      await look(soak);
      lookedAt = performance.now();
    }
    if (performance.now() - blowAt > STALL_LIMIT_MS) {
      return void told.surprises.push("the clients stalled");
    }
    if (told.replies - repliesAtBlow < REPLIES_PER_BLOW || !chaos.strike()) {
      continue;
    }
    [repliesAtBlow, blowAt] = [told.replies, performance.now()];
    onProgress?.(chaos.killCount);
  }
}

/** Nothing but the end of a back-off nudges the survivors, so a wake that was missed leaves work behind. */
async function drain(soak, signal) {
  let [least, leastAt] = [Infinity, performance.now()];
  while (
    least > 0 && performance.now() - leastAt < STALL_LIMIT_MS &&
    !signal?.aborted
  ) {
    await sleep(250);
    const left = await look(soak);
    if (left < least) [least, leastAt] = [left, performance.now()];
    if (soak.backingOff) {
      await outputOf(soak.rig.iab(soak.runtimes[0], ["resume"]));
    }
  }
}

/** What needs a person, once a supervisor has had the time to find that the stranded agent cannot be launched. */
async function settledAttention({ rig, runtimes }, signal) {
  for (const deadline = performance.now() + STALL_LIMIT_MS;; await sleep(500)) {
    const { attention } = JSON.parse(
      await outputOf(
        rig.iab(runtimes[0], ["status"], { env: { IAB_RETRY: "2m" } }),
      ),
    );
    const isListed = attention.some(({ agent }) => agent === STRANDED);
    if (isListed || performance.now() > deadline || signal?.aborted) {
      return attention;
    }
  }
}

/** Returns how many tasks and runs are open. */
async function look(soak) {
  try {
    const rows = await soak.site.query(
      `SELECT name, backoff_until, (SELECT MAX(not_before) FROM tasks WHERE not_before > 0) AS delayed_until,
         (SELECT COUNT(*) FROM tasks WHERE agent = name AND state = 'queued') +
         (SELECT COUNT(*) FROM tasks WHERE state = 'claimed' AND agent || '' = name) AS tasks,
         (SELECT COUNT(*) FROM runs WHERE agent = name AND ended_at IS NULL) AS runs
       FROM agents WHERE name <> '${STRANDED}'`,
    );
    soak.backlog = Object.fromEntries(
      rows.map(({ name, tasks }) => [name, Number(tasks)]),
    );
    soak.backingOff = rows.some((row) =>
      Math.max(Number(row.backoff_until), Number(row.delayed_until)) >
        Date.now()
    );
    return rows.reduce(
      (sum, { tasks, runs }) => sum + Number(tasks) + Number(runs),
      0,
    );
  } catch (error) {
    if (!isLockedOut(error)) throw error;
    return Infinity;
  }
}
