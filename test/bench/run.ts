// npm run bench -- [--only NAME,...] [--runtime node|deno] [--node PATH]
// npm run bench -- --only replay --repo PATH [--commits N] [--setup COMMAND] [--verify COMMAND] [--without-evidence]
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { cpus, loadavg, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { table } from "./figures.ts";
import { importing } from "./measures/import.ts";
import { hubWaits, postgres } from "./measures/machines.ts";
import { night } from "./measures/night.ts";
import { pageDiff, pagePlan } from "./measures/page.ts";
import { planLarge, planScale, planSmall } from "./measures/plans.ts";
import { replay } from "./measures/replay.ts";
import { claim, launch, toolsList } from "./measures/start-up.ts";
import { cycles, scale, writers } from "./measures/throughput.ts";
import { views } from "./measures/views.ts";
import { idle, wake, wal } from "./measures/waiting.ts";
import { describeRuntime, findRuntimes, Rig } from "./rig.ts";

const MEASURE_LIMIT_MS = 1_800_000;
const measures = {
  claim,
  "tools-list": toolsList,
  wake,
  launch,
  idle,
  "plan-small": planSmall,
  "plan-large": planLarge,
  "plan-scale": planScale,
  night,
  "page-diff": pageDiff,
  "page-plan": pagePlan,
  cycles,
  writers,
  wal,
  scale,
  views,
  "hub-waits": hubWaits,
  postgres,
  import: importing,
  replay,
};

const text = { type: "string" };
const { values } = parseArgs({
  options: {
    only: text,
    runtime: text,
    node: text,
    repo: text,
    commits: text,
    setup: text,
    verify: text,
    "without-evidence": { type: "boolean" },
  },
});
// npm runs a script in the package's folder, and says where the user was.
values.repo &&= resolve(process.env.INIT_CWD ?? "", values.repo);
const names = values.only?.split(",") ??
  Object.keys(measures).filter((name) => name !== "replay" || values.repo);
if (!names.every((name) => Object.hasOwn(measures, name))) {
  refuse(`--only takes some of ${Object.keys(measures)}`);
}
if (names.includes("replay") && !existsSync(values.repo ?? "")) {
  refuse("replay needs a git repository in --repo");
}
if (!/^[1-9]\d*$/.test(values.commits ?? "1")) refuse("--commits takes a count");
const runtimes = findRuntimes(values.node)
  .filter(({ name }) => name.toLowerCase().startsWith(values.runtime ?? ""));
if (runtimes.length === 0) refuse("no such runtime is here. Name a Node 24 with --node or IAB_TEST_NODES");
if (runtimes.length < 2 && !values.runtime) {
  console.error("Only Deno is measured. Name a Node 24 with --node.");
}
if (values.only !== "replay") installPeers();

const heading = `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ` +
  `load ${loadavg()[0].toFixed(1)} at the start. The machine's Node is ${
    describeRuntime("node").name.slice(5)
  }.`;
const shared = new Rig();
const rigs = new Set([shared]);
const rows = [];
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => finish(130));
for (const name of names) {
  if (measures[name].sideBySide) {
    rows.push(...(await Promise.all(runtimes.map((runtime) => take(name, runtime)))).flat());
  } else for (const runtime of runtimes) rows.push(...await take(name, runtime));
}
await finish(process.exitCode);

async function take(name, runtime) {
  const [rig, start] = [new Rig(), performance.now()];
  rigs.add(rig);
  let timer, found;
  try {
    found = await Promise.race([
      measures[name]({ rig, runtime, shared, options: values }),
      new Promise((_, reject) => timer = setTimeout(() => reject(new Error("it hung")), MEASURE_LIMIT_MS)),
    ]);
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
    found = [{ measure: name, cells: ["", "", "", "", "", "**failed**"] }];
  }
  clearTimeout(timer);
  await rig.close();
  rigs.delete(rig);
  const seconds = Math.round((performance.now() - start) / 1000);
  console.error(`${name} on ${runtime.name}, ${seconds} s: ${found.map(({ cells }) => cells[2]).join(", ")}`);
  return found.map((row) => ({ ...row, runtime: runtime.name }));
}

async function finish(exitCode) {
  console.log(`\n${heading}\n\n${table(rows)}`);
  for (const rig of [...rigs].reverse()) await rig.close();
  process.exit(exitCode);
}

function installPeers() {
  const cwd = import.meta.dirname;
  if (existsSync(join(cwd, "node_modules", ".package-lock.json"))) return;
  // If this fails, so do the measures that need a peer, and only they.
  spawnSync("npm", ["ci", "--ignore-scripts", "--silent"], { cwd, stdio: ["ignore", "ignore", "inherit"] });
}

function refuse(problem) {
  console.error(`ERROR: ${problem}.`);
  process.exit(2);
}
