import { interleaved } from "../figures.ts";
import { cyclesPerSecond, finish, settings, stepsOf } from "./queues.ts";

const { sync } = settings();
const contenders = {};
for (const [name, open] of Object.entries(stepsOf)) {
  const steps = await open(`${name}-${sync}.db`, sync, "worker");
  contenders[name] = () => cyclesPerSecond(steps, 200);
}
finish(await interleaved(25, contenders, 3));
