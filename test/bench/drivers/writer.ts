// Says that it is ready, and from the end of its input writes flat out: for a time, or so many calls.
import { once } from "node:events";
import { timed } from "../figures.ts";
import { finish, settings, stepsOf } from "./queues.ts";

const { queue, path, agent, forMs = Infinity, calls = Infinity } = settings();
const steps = await stepsOf[queue](path, "normal", agent);
for (const step of steps) await step();
console.log("ready");
await once(process.stdin.resume(), "end");
let [made, worst] = [0, 0];
for (const start = performance.now(); made < calls && performance.now() - start < forMs; made++) {
  worst = Math.max(worst, await timed(steps[made % steps.length]));
}
finish({ made, worst });
