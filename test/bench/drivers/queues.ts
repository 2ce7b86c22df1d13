// iab and plainjob behind one face: `steps` are the three calls of a cycle, each a transaction of its own.
import { connectToStore } from "../../../lib/connect/local.ts";
import { openDatabase } from "../../../lib/store/sqlite-driver.ts";
import { openSqlite } from "../../../lib/store/sqlite.ts";

export const PAYLOAD = "Review the change and list what is wrong with it. ".repeat(4);
export const settings = () => JSON.parse(process.argv[2]);

export function callerOf(connection, claims) {
  return (name, input, signal) =>
    connection.call({ program: "iab", role: "admin", roster: [], ...claims }, name, input, signal);
}

export async function openBus(path, sync = "normal") {
  return callerOf(connectToStore(await openSqlite(path, { sync })));
}

export async function iabSteps(call, agent) {
  await call("register", { name: agent });
  let [count, claim] = [0];
  return [
    () => call("push", { agent, task_id: `${agent}-${count++}`, payload: PAYLOAD }),
    async () => claim = await call("claim", { agent }),
    () => call("publish", { agent, task_id: claim.task_id, attempt: claim.attempts, content: PAYLOAD }),
  ];
}

/** plainjob takes any driver; it gets iab's, so that both run on the same SQLite. */
async function plainjobSteps(path, sync, type) {
  const { defineQueue } = await import("plainjob");
  const database = openDatabase(path);
  database.exec("PRAGMA busy_timeout = 5000");
  const within = (begin, work) => (...args) => {
    database.exec(begin);
    const result = work(...args);
    database.exec("COMMIT");
    return result;
  };
  const queue = defineQueue({
    connection: {
      // Its own 5 s would turn its worst call into a failure, where the measure wants the figure.
      pragma: (text) => database.exec(`PRAGMA ${text.replace("5000", "60000")}`),
      exec: (sql) => database.exec(sql),
      prepare: (sql) => database.prepare(sql),
      transaction: (work) =>
        Object.assign(within("BEGIN", work), { immediate: within("BEGIN IMMEDIATE", work) }),
    },
  });
  database.exec(`PRAGMA synchronous = ${sync}`);
  let job;
  return [
    () => queue.add(type, PAYLOAD),
    () => job = queue.getJobById(queue.getAndMarkJobAsProcessing(type).id),
    () => queue.markJobAsDone(job.id),
  ];
}

export const stepsOf = {
  iab: async (path, sync, agent) => iabSteps(await openBus(path, sync), agent),
  plainjob: plainjobSteps,
};

export async function cyclesPerSecond(steps, forMs) {
  const start = performance.now();
  let cycles = 0;
  for (; performance.now() - start < forMs; cycles++) for (const step of steps) await step();
  return cycles / (performance.now() - start) * 1000;
}

export function finish(result) {
  process.stdout.write(`${JSON.stringify(result)}\n`, () => process.exit(0));
}
