import { PgBoss } from "pg-boss";
import { connectToStore } from "../../../lib/connect/local.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { interleaved } from "../figures.ts";
import { callerOf, cyclesPerSecond, finish, iabSteps, PAYLOAD, settings } from "./queues.ts";

const { url, rounds, warmUps, forMs } = settings();
const ours = await iabSteps(callerOf(connectToStore(await openPostgres(url))), "worker");
const boss = new PgBoss({ connectionString: url, supervise: false, schedule: false });
await boss.start();
await boss.createQueue("worker");
let job;
const theirs = [
  () => boss.send("worker", { payload: PAYLOAD }),
  async () => [job] = await boss.fetch("worker"),
  () => boss.complete("worker", job.id, { content: PAYLOAD }),
];
finish(
  await interleaved(
    rounds,
    { iab: () => cyclesPerSecond(ours, forMs), boss: () => cyclesPerSecond(theirs, forMs) },
    warmUps,
  ),
);
