import { readFileSync } from "node:fs";
import { scratchDatabase } from "../../support/postgres.ts";
import { busWith } from "../big-bus.ts";
import { ms, row, timed } from "../figures.ts";
import { outputOf } from "../rig.ts";

export async function importing({ rig, runtime, shared }) {
  const move = async (count) => {
    const [source, url] = [
      await busWith(shared, runtime, count, "done"),
      await scratchDatabase(rig),
    ];
    // The tables are made first, so that their fixed cost does not flatter the ratio.
    await outputOf(rig.iab(runtime, ["register", "first", "--db", url]));
    const started = rig.iab(runtime, ["import", source, "--db", url]);
    let peakMb = 0;
    const sampler = setInterval(
      () => peakMb = peakResidentMb(started.child.pid) ?? peakMb,
      20,
    );
    const took = await timed(async () => {
      const report = await outputOf(started).finally(() => clearInterval(sampler));
      if (!report.includes(`${count} tasks`)) throw new Error(report);
    });
    return { took, peakMb };
  };
  const [small, big] = [await move(1e4), await move(1e5)];
  return [
    row("Import of 100,000 settled tasks into PostgreSQL", {
      ours: ms(big.took),
      baseline: `10,000: ${ms(small.took)}`,
      figure: big.took / small.took,
      must: 12,
    }),
    row("Peak memory of that import", {
      figure: big.peakMb,
      unit: " MB",
      must: 200,
    }),
  ];
}

/** Undefined once the process has ended. */
function peakResidentMb(pid) {
  try {
    return /VmHWM:\s+(\d+)/.exec(
      readFileSync(`/proc/${pid}/status`, "utf8"),
    )[1] * 1024 / 1e6;
  } catch {
    return undefined;
  }
}
