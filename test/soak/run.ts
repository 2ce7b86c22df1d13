// npm run soak -- [--kills N] [--minutes N] [--seed N] [--on sqlite,hub] [--node PATH] [--file BUILT_FILE]
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { findRuntimes } from "../bench/rig.ts";
import { sites } from "./sites.ts";
import { runSoak, whyNoSoak } from "./soak.ts";

const text = { type: "string" };
const { values } = parseArgs({
  options: { kills: text, minutes: text, seed: text, on: text, node: text, file: text },
});
const kills = Number(values.kills ?? 1000);
const minutes = Number(values.minutes ?? Infinity);
const seed = values.seed ?? String(Math.floor(Math.random() * 1e6));
const chosen = values.on?.split(",") ??
  (process.env.IAB_TEST_POSTGRES ? Object.keys(sites) : ["sqlite"]);
const problem = whyNoSoak() ?? (minutes > 0 ? undefined : "--minutes takes a number above 0") ??
  (Number.isInteger(kills) && kills > 0 ? undefined : "--kills takes a count") ??
  (chosen.every((site) => Object.hasOwn(sites, site)) ? undefined : `--on takes ${Object.keys(sites)}`);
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
if (!values.on && chosen.length < 2) {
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
  const outcome = await runSoak({
    site,
    seed,
    kills,
    minutes,
    runtimes,
    file,
    signal: interrupt.signal,
    onProgress,
  });
  // Work that was cut short would read as broken promises.
  if (!interrupt.signal.aborted) report(outcome);
}
process.exit(interrupt.signal.aborted ? 130 : process.exitCode);

function report({ kills, stops, told, bus, findings }) {
  const victims = Object.entries(kills).sort();
  const total = victims.reduce((sum, [, count]) => sum + count, 0);
  const events = (name, phase) =>
    bus.events.filter(({ event, data }) => event === name && data.phase === phase).length;
  console.log(
    `${total} kills (${victims.map((pair) => pair.join(" ")).join(", ")}), ${stops} stops`,
  );
  console.log(
    `${bus.tasks.length} tasks, ${events("claim")} claims, ${events("expire")} expired leases, ` +
      `${told.refused.length} stale results refused, ${events("wake", "start")} runs, ${told.wakes} wakes`,
  );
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
