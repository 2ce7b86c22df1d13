// npm run soak -- [--kills N] [--minutes N] [--seed N] [--on sqlite,hub,plans] [--node PATH] [--file BUILT_FILE]
import { renameSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { MINUTE } from "../../lib/base/time.ts";
import { findRuntimes } from "../bench/rig.ts";
import { runPlanSoak } from "./plans/soak.ts";
import { runSoak, whyNoSoak } from "./soak.ts";

const SOAKS = { sqlite: runSoak, hub: runSoak, plans: runPlanSoak };

const text = { type: "string" };
const { values } = parseArgs({
  options: {
    kills: text,
    minutes: text,
    seed: text,
    on: text,
    node: text,
    file: text,
  },
});
const kills = Number(values.kills ?? 1000);
const minutes = Number(values.minutes ?? Infinity);
const seed = values.seed ?? String(Math.floor(Math.random() * 1e6));
const chosen = values.on?.split(",") ??
  Object.keys(SOAKS).filter((site) => site !== "hub" || process.env.IAB_TEST_POSTGRES);
const problem = whyNoSoak() ??
  (minutes > 0 ? undefined : "--minutes takes a number above 0") ??
  (Number.isInteger(kills) && kills > 0 ? undefined : "--kills takes a count") ??
  (chosen.every((site) => Object.hasOwn(SOAKS, site)) ? undefined : `--on takes ${Object.keys(SOAKS)}`);
if (problem) {
  console.error(`ERROR: ${problem}.`);
  process.exit(2);
}

const runtimes = findRuntimes(values.node);
if (runtimes.length < 2) {
  console.error(
    "Only Deno takes part. Name a Node 24 with --node or IAB_TEST_NODES.",
  );
}
if (!values.on && !chosen.includes("hub")) {
  console.error("No hub takes part. Name a server in IAB_TEST_POSTGRES.");
}
const interrupt = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => interrupt.abort());
}

for (const site of chosen) {
  if (interrupt.signal.aborted) break;
  console.log(
    `\nSoak on ${site}, seed ${seed}, ${runtimes.map(({ name }) => name).join(" and ")}`,
  );
  let reported = 0;
  const onProgress = (count) => count >= reported + 100 && console.error(`${reported = count} kills`);
  const file = values.file && resolve(values.file);
  const startedAt = performance.now();
  const minutesSoFar = () => (performance.now() - startedAt) / MINUTE;
  const outcome = await SOAKS[site]({
    site,
    seed,
    isEnough: (count) => count >= kills || minutesSoFar() > minutes,
    runtimes,
    file,
    signal: interrupt.signal,
    onProgress,
    afterwards: keepEvidence,
  });
  // Work that was cut short would read as broken promises.
  if (!interrupt.signal.aborted) report(outcome, minutesSoFar());
}
process.exit(interrupt.signal.aborted ? 130 : process.exitCode);

/** A run cannot be repeated exactly, so a broken promise can only be traced in its own bus, logs and repository. */
function keepEvidence({ rig }, { findings }) {
  if (interrupt.signal.aborted || Object.values(findings).flat().length === 0) {
    return;
  }
  renameSync(rig.root, `${rig.root}-kept`);
  console.log(`The soak's files are kept in ${rig.root}-kept`);
}

function report({ kills, stops, counts, findings }, minutes) {
  const victims = Object.entries(kills).sort();
  const total = victims.reduce((sum, [, count]) => sum + count, 0);
  const byKind = victims.map((pair) => pair.join(" ")).join(", ");
  console.log(
    `${total} kills (${byKind}), ${stops} stops, in ${minutes.toFixed(1)} minutes`,
  );
  for (const line of counts) console.log(line);
  for (const [promise, breaches] of Object.entries(findings)) {
    console.log(
      breaches.length === 0 ? `ok      ${promise}` : `BROKEN  ${promise} (${breaches.length})`,
    );
    for (const breach of breaches.slice(0, 8)) {
      console.log(`          ${breach}`);
    }
    if (breaches.length > 0) process.exitCode = 1;
  }
}
