import { join } from "node:path";
import { distantUrl, scratchDatabase } from "../../support/postgres.ts";
import { drive } from "../drive.ts";
import { ms, rounded, row } from "../figures.ts";
import { initHub } from "../hub-rig.ts";

export async function hubWaits({ rig, runtime }) {
  const startHub = async (name) => {
    const [home, database] = [
      join(rig.root, name),
      join(rig.root, `${name}.db`),
    ];
    const env = { IAB_HOME: home };
    const words = await initHub(rig, runtime, database, env);
    return {
      home,
      database,
      pid: (await rig.serve(runtime, words, /^OK/, env)).child.pid,
    };
  };
  const [one, many] = await Promise.all(["one", "many"].map(startHub));
  const { times, memory, reads } = await drive(rig, runtime, "hub-waits", {
    one,
    many,
    waits: 1000,
  });
  return [
    row("Hub with 1,000 waits: resident memory", {
      baseline: `with one: ${rounded(memory.one)} MB`,
      figure: memory.many,
      unit: " MB",
      must: 200,
    }),
    row("Hub with 1,000 waits: push to its waiter's return", {
      ours: ms(times.many),
      baseline: `with one: ${ms(times.one)}`,
      figure: times.many / times.one,
      must: 2,
    }),
    row("Hub with 1,000 waits: reads for one wait, push and cancel", {
      ours: rounded(reads.many),
      baseline: `with one: ${rounded(reads.one)}`,
      figure: reads.many / reads.one,
    }),
  ];
}

export async function postgres({ rig, runtime }) {
  const measure = "Cycles/s on PostgreSQL, unbatched";
  if (!process.env.IAB_TEST_POSTGRES) {
    return [{ measure, cells: ["", "", "", "", "", "no IAB_TEST_POSTGRES"] }];
  }
  const take = async (measure, url, settings) => {
    const { iab, boss } = await drive(rig, runtime, "postgres-cycles", {
      url,
      ...settings,
    });
    return row(measure, { ours: rounded(iab), baseline: `pg-boss ${rounded(boss)}`, figure: iab / boss });
  };
  const near = await scratchDatabase(rig);
  const far = await distantUrl(rig, await scratchDatabase(rig), 20);
  return [
    await take(measure, near, { rounds: 25, warmUps: 6, forMs: 300 }),
    await take(`${measure}, at 20 ms a round trip`, far.url, {
      rounds: 3,
      warmUps: 1,
      forMs: 1000,
    }),
  ];
}
