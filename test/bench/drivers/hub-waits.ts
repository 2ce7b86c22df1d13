// Two hubs side by side: one with a single wait open, one with many.
import { sleep } from "../../../lib/base/time.ts";
import { connectToStore } from "../../../lib/connect/local.ts";
import { connectToHub } from "../../../lib/connect/hub-client.ts";
import { readPairing } from "../../../lib/project/pairing.ts";
import { openSqlite } from "../../../lib/store/sqlite.ts";
import { eventually } from "../../support/scratch.ts";
import { interleaved, timed } from "../figures.ts";
import { residentMb } from "../proc.ts";
import { callerOf, finish, openBus, settings } from "./queues.ts";

const { one, many, waits } = settings();
const wait = (call, agent, signal) => call("waitSignal", { agent, timeout_seconds: 600 }, signal);
let pushes = 0;

async function wakeTime(call) {
  const [agent, task_id] = ["agent-0", `t${pushes++}`];
  const woken = wait(call, agent);
  await sleep(20);
  let pushed;
  const time = await timed(() => {
    pushed = call("push", { agent, task_id, payload: "work" });
    return woken;
  });
  await pushed;
  await call("cancel", { task_id });
  return time;
}

async function prepare({ home, database }, count) {
  const direct = await openBus(database);
  for (let n = 0; n < count; n++) await direct("register", { name: `agent-${n}` });
  const call = callerOf(connectToHub(readPairing(home)));
  for (let n = 1; n < count; n++) {
    wait(call, `agent-${n}`);
    // In batches, so that the handshakes do not time each other out.
    if (n % 100 !== 0 && n !== count - 1) continue;
    await eventually(`${n} waits`, async () => {
      await sleep(100);
      return (await direct("presence", {})).filter(({ listening }) => listening).length >= n;
    });
  }
  return call;
}

/** Counted in this process, on the dispatcher that a hub runs, since a hub does not tell. */
async function readsPerWake({ database }, count) {
  const store = await openSqlite(database, { sync: "normal" });
  const read = store.read.bind(store);
  let reads = 0;
  store.read = (work) => (reads++, read(work));
  const call = callerOf(connectToStore(store), { machine: "desk" });
  for (let n = 1; n < count; n++) wait(call, `agent-${n}`);
  await eventually("quiet", async () => reads === await sleep(200).then(() => reads));
  const sample = async () => {
    reads = 0;
    await wakeTime(call);
    return reads;
  };
  return (await interleaved(5, { sample })).sample;
}

const calls = [await prepare(one, 1), await prepare(many, waits)];
let memory = residentMb(many.pid);
const times = await interleaved(60, {
  one: () => wakeTime(calls[0]),
  many: () => wakeTime(calls[1]).finally(() => memory = Math.max(memory, residentMb(many.pid))),
}, 20);
finish({
  times,
  memory: { one: residentMb(one.pid), many: memory },
  reads: { one: await readsPerWake(one, 1), many: await readsPerWake(many, waits) },
});
