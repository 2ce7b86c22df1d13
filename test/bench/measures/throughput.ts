import { busWith } from "../big-bus.ts";
import { drive, startDriver } from "../drive.ts";
import { ms, rounded, row } from "../figures.ts";
import { outputOf } from "../rig.ts";

export async function cycles({ rig, runtime }) {
  const rows = [];
  for (const sync of ["full", "normal"]) {
    const { iab, plainjob } = await drive(rig, runtime, "cycles", { sync });
    rows.push(
      row(
        `Push, claim, publish cycles/s, \`synchronous=${sync.toUpperCase()}\``,
        {
          ours: rounded(iab),
          baseline: `plainjob ${rounded(plainjob)}`,
          figure: iab / plainjob,
          must: 0.4,
          goal: 1,
          atLeast: true,
        },
      ),
    );
  }
  return rows;
}

export async function writers({ rig, runtime }) {
  const forMs = 3000;
  const contend = async (queue) => {
    const [writers, reports] = [[], []];
    const start = (n) =>
      new Promise((ready, fail) => {
        const settings = {
          queue,
          path: `${queue}.db`,
          agent: `writer-${n}`,
          forMs,
        };
        const onLine = (line) => line === "ready" ? ready() : reports.push(JSON.parse(line));
        writers.push(startDriver(rig, runtime, "writer", settings, { onLine }));
        writers.at(-1).done.then(({ stderr }) => fail(new Error(stderr)));
      });
    // The first makes the file, which plainjob cannot do in a race.
    await start(0);
    await Promise.all([1, 2, 3, 4, 5, 6, 7].map(start));
    await Promise.all(writers.map(outputOf));
    const worst = Math.max(...reports.map(({ worst }) => worst));
    const rate = reports.reduce((sum, { made }) => sum + made, 0) / forMs *
      1000;
    return { worst, text: `${ms(worst)} at ${rounded(rate)} calls/s` };
  };
  const [ours, theirs] = [await contend("iab"), await contend("plainjob")];
  return [row("Worst call among 8 writers", {
    ours: ours.text,
    baseline: `plainjob ${theirs.text}`,
    figure: ours.worst / theirs.worst,
    must: 0.25,
    goal: 0.1,
  })];
}

export async function scale({ rig, runtime, shared }) {
  const rows = [];
  for (const [count, state] of [[1e6, "done"], [1e5, "queued"]]) {
    const small = await busWith(shared, runtime, 1000, state);
    const big = await busWith(shared, runtime, count, state);
    const [worst] = (await drive(rig, runtime, "hot", { small, big }))
      .sort((a, b) => b.big / b.small - a.big / a.small);
    rows.push(row(`Worst hot operation with ${rounded(count)} tasks ${state}`, {
      ours: `\`${worst.name}\` ${ms(worst.big)}`,
      baseline: `with 1,000: ${ms(worst.small)}`,
      figure: worst.big / worst.small,
      must: 1.2,
      goal: 1.05,
    }));
  }
  return rows;
}
