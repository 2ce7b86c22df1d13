// Plays random launches, deaths and holds, and then lets whatever is still alive go on with nobody stepping in.
// Each unsettled task must then have moved within a known time, or be covered by an item of `attention`.
import assert from "node:assert/strict";
import fc from "fast-check";
import { backends, openTestBus } from "../support/backends.ts";
import { test } from "../support/scratch.ts";
import { cast, HOUR, launchable } from "./shorthand.ts";

const SEED = Number(process.env.IAB_MODEL_SEED ?? 20300115);
const AGENTS = ["a", "b", "c"];
/** Longer than a lease, a vendor's first hold and a task's first delays. */
const KNOWN_TIME = 2 * HOUR;

const agent = fc.constantFrom(...AGENTS);
const step = (weight, name, ...args) => ({ weight, arbitrary: fc.tuple(fc.constant(name), ...args) });
const scripts = fc.array(
  fc.oneof(
    step(6, "push", agent, fc.boolean()),
    step(5, "launch", agent),
    step(2, "end", agent, fc.constantFrom("ok", "failed", "limited", "signed_out", "not_started")),
    step(2, "killKeeper", agent),
    step(1, "breakLaunch", agent),
    step(1, "listenIdly", agent),
    step(1, "pause", agent),
    step(1, "killSupervisor"),
    step(2, "advance", fc.constantFrom(20, 600, HOUR)),
  ),
  { maxLength: 16, size: "max" },
);

/** The processes around the bus, as far as they are alive. */
class World {
  supervised = true;
  /** By agent: `{id, alive, task}`. */
  runs = new Map();
  broken = new Set();
  listening = new Set();
  tasks = [];
  #launches = 0;

  constructor(bus, agents) {
    this.bus = bus;
    this.agents = agents;
  }

  async push(agent, waits) {
    const task = { id: `t${this.tasks.length}`, agent, after: waits ? this.tasks.at(-1) : undefined };
    await this.agents.push(agent, task.id, { after: task.after && [task.after.id] });
    this.tasks.push(task);
  }

  async launch(agent) {
    if (!this.supervised || agent === "c" || (await this.agents.decide(agent)).verdict !== "LAUNCH") return;
    if (this.broken.has(agent)) return this.agents.call("reportLaunchFault", { agent, problem: "no folder" });
    const id = `r${this.#launches++}`;
    await this.agents.begin(agent, id);
    this.runs.set(agent, { id, alive: true, task: await this.agents.inRun(id).claim(agent) });
  }

  async end(agent, outcome) {
    const { id, alive, task } = this.runs.get(agent) ?? {};
    if (!alive) return;
    if (outcome === "ok") {
      await this.agents.inRun(id).publish(agent, task.task_id, { attempt: task.attempts });
    }
    await this.agents.end(id, { outcome });
    this.runs.delete(agent);
  }

  killKeeper = (agent) => void (this.runs.has(agent) && (this.runs.get(agent).alive = false));
  breakLaunch = (agent) => void this.broken.add(agent);
  listenIdly = (agent) => void this.listening.add(agent);
  pause = (agent) => this.agents.call("pause", { agent });
  killSupervisor = () => void (this.supervised = false);

  /** What is alive renews its lease, and a supervisor closes the runs of dead keepers. */
  async advance(seconds) {
    const { call, end } = this.agents;
    this.bus.advance(seconds);
    if (this.supervised) await call("reportSupervisor", { id: "s", host: "desk" });
    for (const agent of this.listening) await call("listen", { agent, id: agent });
    for (const [agent, { id, alive }] of this.runs) {
      if (alive) await call("renewRun", { id, remaining_ms: 60_000 });
      else if (this.supervised) await end(id, { outcome: "lost" }).then(() => this.runs.delete(agent));
    }
  }

  async goOnAlone() {
    for (let round = 0; round < 4; round++) {
      await this.advance(KNOWN_TIME / 4);
      for (let before = -1; before !== this.#launches;) {
        before = this.#launches;
        for (const agent of AGENTS) await this.end(agent, "ok").then(() => this.launch(agent));
      }
    }
  }
}

test("each unsettled task moves by itself, or is covered by an item of attention", async (t) => {
  const seen = new Set();
  const play = async (script) => {
    const cleanups = [];
    const bus = await openTestBus({ ...t, defer: (cleanup) => cleanups.push(cleanup) }, backends[0]);
    try {
      const agents = await cast(bus, launchable("a"), launchable("b", { maxWakesPerHour: 1 }), "c");
      const world = new World(bus, agents);
      for (const [name, ...args] of script) await world[name](...args);
      await world.goOnAlone();
      const { attention } = await agents.call("overview", { activity: false });
      const isCovered = async (task) => {
        const { status, explanation: { cause } } = await agents.show(task.id);
        seen.add(cause);
        if (status === "blocked") return isCovered(task.after);
        return status === "done" ||
          attention.some((item) => status === "dead" ? item.task_id === task.id : item.agent === task.agent);
      };
      for (const task of world.tasks) assert.ok(await isCovered(task), (await agents.show(task.id)).why);
    } finally {
      for (const cleanup of cleanups.reverse()) await cleanup();
    }
  };
  await fc.assert(fc.asyncProperty(scripts, play), {
    seed: SEED,
    numRuns: Number(process.env.IAB_MODEL_RUNS ?? 100),
  });
  const wanted = [
    "done",
    "waiting",
    "launch_fault",
    "launch_held",
    "in_stuck_run",
    "no_supervisor",
    "not_taken",
  ];
  assert.deepEqual(wanted.filter((cause) => !seen.has(cause)), [], "the random plays never reached these");
});
