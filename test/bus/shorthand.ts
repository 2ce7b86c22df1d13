// Short forms of the calls that nearly every test makes.
import assert from "node:assert/strict";
import { eventually } from "../support/scratch.ts";

export const HOUR = 3600;
export const DAY = 24 * HOUR;

/** The calls of one caller, such as `bus.call` or `bus.as({ run })`. */
export function shorthand(call) {
  const short = {
    call,
    push: (agent, task_id, more = {}) => call("push", { agent, task_id, payload: `do ${task_id}`, ...more }),
    claim: (agent, more = {}) => call("claim", { agent, ...more }),
    publish: (agent, task_id, more = {}) =>
      call("publish", { agent, task_id, content: `${task_id} by ${agent}`, ...more }),
    /** Claims and publishes. */
    async finish(agent, task_id, more = {}) {
      const { attempts } = await short.claim(agent, { task_id });
      return short.publish(agent, task_id, { attempt: attempts, ...more });
    },
    fail: (agent, task_id) => short.finish(agent, task_id, { content: "ERROR: no luck" }),
    show: (task_id) => call("show", { task_id }),
    status: async (task_id) => (await short.show(task_id)).status,
    history: async (task_id) => (await short.show(task_id)).history.map((entry) => entry.event),
    mail: async (agent, more = {}) => (await call("poll", { agent, ...more })).items,
    presence: async (agent) => (await call("presence")).find((row) => row.agent === agent),
    budget: async (agent) => (await call("budgets", { agent })).items[0],
    decide: async (agent, more = {}) =>
      (await call("planLaunches", { host: "desk", agent, ...more })).decisions[0],
    async begin(agent, id, more = {}) {
      const keeper = { host: "desk", keeper_pid: 4242, keeper_birth: "birth", log: `/logs/${id}.log` };
      return (await call("beginRun", { id, agent, ...keeper, ...more })).decision;
    },
    end: (id, more = {}) => call("endRun", { id, outcome: "ok", detail: "exit 0", ...more }),
    /** Resolves once the wait is armed, to `{ answer }`: the promise of its reply. */
    async watch(agent, more = {}, signal = undefined) {
      const answer = call("waitSignal", { agent, timeout_seconds: 200, ...more }, signal);
      await eventually(`${agent} listens`, async () => (await short.presence(agent))?.listening);
      return { answer };
    },
  };
  return short;
}

/** Registers the agents, given as names or roster entries, and calls with that roster from then on. */
export async function cast(bus, ...agents) {
  const roster = agents.map((agent) => typeof agent === "string" ? { name: agent } : agent);
  const call = bus.as({ roster });
  for (const { name } of roster) await call("register", { name });
  return { ...shorthand(call), inRun: (run) => shorthand(bus.as({ roster, run })) };
}

export function launchable(name, rules = {}, entry = {}) {
  const defaults = { wakeOn: ["task"], maxWakesPerHour: 100, graceSeconds: 60, timeoutSeconds: 6 * HOUR };
  return { name, launch: { ...defaults, ...rules }, ...entry };
}

export const refused = (promise, code, message = /./) => assert.rejects(promise, { code, message });

/** Compares the keys that `expected` names; replies may carry more. */
export function has(actual, expected) {
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, actual?.[key]])), expected);
}

export const timeIn = (bus, seconds) => new Date(bus.now() + seconds * 1000).toISOString();
export const column = (rows, key) => rows.map((row) => row[key]);
