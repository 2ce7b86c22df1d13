// Runs the suite on every capable runtime at hand: the checkout's Deno, this Node, and those that
// IAB_TEST_NODES lists like a PATH. Arguments narrow it to the test files whose path contains one of them.
// The files in LONG run only when they are named, or with `--all`, and then on Deno and the last of the Nodes.
// `--quick` runs only the tests in QUICK, on Deno, and the behaviour suite only on SQLite.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const QUICK = [
  "layers.test.ts",
  "base/",
  "bus/agents/",
  "bus/budgets/",
  "bus/messages/",
  "plans/state/",
  "status/why",
  "bus/runs/",
  "bus/tasks/lifecycle.test.ts",
  "bus/tasks/leases.test.ts",
  "bus/tasks/reviews.test.ts",
  "bus/tasks/tasks.test.ts",
  "bus/waits/",
  "cli/commands.test.ts",
  "cli/screen.test.ts",
  "compatibility/surface.test.ts",
  "compatibility/formats.test.ts",
  "hub/access.test.ts",
  "plans/file.test.ts",
  "project/roster.test.ts",
  "setup/config/",
  "ui/query-plans.test.ts",
].map((path) => join("test", path));

/** These repeat what shorter tests show, under kills, random input, earlier releases, installs or a browser. */
const LONG = [
  "bus/model",
  "compatibility/released-",
  "hub/machines.test.ts",
  "hub/outages.test.ts",
  "runner/keeper/deaths.test.ts",
  "plans/kills.test.ts",
  "runtime/packaging.test.ts",
  "soak/",
  "ui/morning.test.ts",
].map((path) => join("test", path));

const root = fileURLToPath(new URL("..", import.meta.url));
const deno = createRequire(import.meta.url)("deno/install_api.cjs").runInstall();
const { values: { quick, all }, positionals: filters } = parseArgs({
  options: { quick: { type: "boolean" }, all: { type: "boolean" } },
  allowPositionals: true,
});
const everyFile = readdirSync(join(root, "test"), { recursive: true }).map((path) => join("test", path))
  .filter((path) => path.endsWith(".test.ts") && !path.includes("node_modules")).sort();
const moved = [...QUICK, ...LONG].find((start) => !everyFile.some((path) => path.startsWith(start)));
if (moved) throw new Error(`${moved} is in a list of tests in test/run.mjs, but does not exist`);
const isIn = (list, path) => list.some((start) => path.startsWith(start));
const files = everyFile.filter((path) => !quick || isIn(QUICK, path))
  .filter((path) => filters.length === 0 || filters.some((filter) => path.includes(filter)));
if (files.length === 0) throw new Error(`no test file matches ${filters.join(" ")}`);

const output = (program, ...args) =>
  spawnSync(program, args, { encoding: "utf8", env: { ...process.env, IAB_RUNTIME: "none" } });
const runsIab = (node) => output(node, join(root, "dist", "iab.mjs"), "--version").status === 0;
const listed = (process.env.IAB_TEST_NODES ?? "").split(delimiter).filter(Boolean);
const unfit = listed.find((node) => !runsIab(node));
if (unfit) throw new Error(`${unfit}, in IAB_TEST_NODES, cannot run iab`);
const nodes = [...new Set([...(runsIab(process.execPath) ? [process.execPath] : []), ...listed])];
if (!quick && !nodes.includes(process.execPath)) {
  console.log(`Node ${process.version} cannot run iab itself; only its hand-over is tested.`);
}

const env = {
  ...process.env,
  DENO_NO_UPDATE_CHECK: "1",
  IAB_TEST_DENO: deno,
  IAB_TEST_NODES: nodes.join(delimiter),
  IAB_TEST_OWN_NODE: process.execPath,
  // Many tests wait for timers, so an extra file at a time keeps the cores busy. The long ones fill them alone.
  ...(!all && { DENO_JOBS: String(availableParallelism() + 1) }),
  ...(quick && { IAB_TEST_BACKEND: "sqlite" }),
};
const runs = [
  [deno, "test", "-A", "--no-check", "--parallel"],
  ...nodes.map((node) => [node, "--no-warnings", "--test", "--test-concurrency=2", "--test-reporter=spec"]),
];
const verdicts = (quick ? runs.slice(0, 1) : runs).map(([runtime, ...args]) => {
  const name = `${runtime === deno ? "Deno" : "Node"} ${
    /\d[\d.]+/.exec(output(runtime, "--version").stdout)[0]
  }`;
  const withLong = filters.length > 0 || (all && [deno, nodes.at(-1)].includes(runtime));
  const own = files.filter((path) => withLong || !isIn(LONG, path));
  console.log(`\n== ${name}: ${own.length} of ${everyFile.length} test files`);
  return {
    name,
    passed: spawnSync(runtime, [...args, ...own], { cwd: root, env, stdio: "inherit" }).status === 0,
  };
});
console.log(`\n${verdicts.map(({ name, passed }) => `${name}: ${passed ? "passed" : "FAILED"}`).join("\n")}`);
if (!all && !quick && filters.length === 0) {
  console.log("The long tests were left out. To run them too: npm test -- --all");
}
process.exitCode = verdicts.every(({ passed }) => passed) ? 0 : 1;
