// The median time of each hot operation on a small bus and on a big one.
import { median, timed } from "../figures.ts";
import { finish, openBus, PAYLOAD, settings } from "./queues.ts";

const [WARM_UPS, ROUNDS] = [100, 500];
const { small, big } = settings();
const agent = "agent-0";
const buses = [{ call: await openBus(small), times: {} }, { call: await openBus(big), times: {} }];
for (let round = 0; round < WARM_UPS + ROUNDS; round++) {
  for (const { call, times } of round % 2 ? buses.toReversed() : buses) {
    const time = async (name, input) => {
      let reply;
      (times[name] ??= []).push(await timed(async () => reply = await call(name, input)));
      return reply;
    };
    // Scattered among the ids that are there, as real ones are.
    const id = `task-${String(round * 7919 % 1000).padStart(3, "0")}-${process.pid}-${round}`;
    await time("push", { agent, task_id: id, payload: PAYLOAD });
    await time("signals", { agent });
    const { task_id, attempts: attempt } = await time("claim", { agent });
    await time("extend", { task_id, attempt });
    await time("publish", { agent, task_id, attempt, content: PAYLOAD });
    await time("result", { task_id });
    await time("show", { task_id });
    await time("notify", { author: "agent-1", agent, message: PAYLOAD });
    await time("poll", { agent });
    await time("heartbeat", { agent });
    await time("events", { agent });
  }
}
finish(
  Object.keys(buses[0].times).map((name) => {
    const [small, big] = buses.map(({ times }) => median(times[name].slice(WARM_UPS)));
    return { name, small, big };
  }),
);
