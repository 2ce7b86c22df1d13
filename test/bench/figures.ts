export function quantile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * share), values.length - 1)];
}

export const median = (values) => quantile(values, 0.5);

/**
 * The mean without the lowest and highest tenth. A shared machine moves between two speeds, and a median then
 * jumps from one to the other.
 */
function trimmedMean(values) {
  const cut = Math.round(values.length / 10);
  const kept = values.toSorted((a, b) => a - b).slice(cut, values.length - cut);
  return kept.reduce((sum, value) => sum + value) / kept.length;
}

export const rounded = (value) =>
  Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 4 });
export const ms = (value) => `${rounded(value)} ms`;

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Each contender's typical sample. They take turns, so a change in the machine's load meets them all. */
export async function interleaved(rounds, contenders, warmUps = 1) {
  const samples = Object.entries(contenders).map(([name, sample]) => ({ name, sample, values: [] }));
  for (let round = 0; round < warmUps + rounds; round++) {
    for (const { sample, values } of round % 2 ? samples.toReversed() : samples) {
      values.push(await sample(round));
    }
  }
  return Object.fromEntries(samples.map(({ name, values }) => [name, trimmedMean(values.slice(warmUps))]));
}

/** One line of the table. `must` and `goal` are ceilings, or floors if `atLeast`. */
export function row(measure, { ours = "", baseline = "", figure, unit = "×", must, goal, atLeast = false }) {
  if (!Number.isFinite(figure)) throw new Error(`${measure} came out as ${figure}`);
  const meets = (limit) => limit === undefined || (atLeast ? figure >= limit : figure <= limit);
  const verdict = !meets(must) ? "**must missed**" : !meets(goal) ? "goal missed" : "met";
  const shown = (value) => value === undefined ? "" : `${rounded(value)}${unit}`;
  return {
    measure,
    cells: [ours, baseline, shown(figure), shown(must), shown(goal), (must ?? goal) ? verdict : ""],
  };
}

export function table(rows) {
  const head = ["Measure", "Runtime", "iab", "Baseline", "Figure", "Must", "Goal", "Verdict"];
  const lines = [...Map.groupBy(rows, ({ measure }) => measure).values()].flat()
    .map(({ measure, runtime, cells }) => [measure, runtime, ...cells]);
  return [head, head.map(() => "---"), ...lines].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
