// Runs test files, each in its own process and several at a time. It is plain JavaScript, so that Node 20 can start it.
//
//   npm test             all but the LONG files, on the main runtime
//   npm test -- --all    every file on the main runtime, and the SMOKE files on the others
//   npm test -- --quick  the SMOKE files on the main runtime
//   npm test -- WORD...  the files whose path holds one of the words, on every runtime
//
// The runtimes are the checkout's Deno, this Node if it can run iab, and the Nodes that IAB_TEST_NODES lists like a
// PATH. The last of them is the main one.
import { spawn, spawnSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { LONG, SMOKE } from "./support/lists.mjs";
import { countTests } from "./support/counts.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const { values: { quick, all }, positionals: words } = parseArgs({
  options: { quick: { type: "boolean" }, all: { type: "boolean" } },
  allowPositionals: true,
});

const deno = createRequire(import.meta.url)("deno/install_api.cjs").runInstall();
const nodes = capableNodes();
const runtimes = [deno, ...nodes];
const cache = join(root, "dist", "cache");
const env = {
  IAB_TEST_OWN_NODE: process.execPath,
  ...process.env,
  NO_COLOR: "1",
  DENO_NO_UPDATE_CHECK: "1",
  NODE_COMPILE_CACHE: cache,
  IAB_TEST_DENO: deno,
  IAB_TEST_NODES: nodes.join(delimiter),
};

const queue = runtimes.toReversed().flatMap((runtime) => {
  const name = `${runtime === deno ? "Deno" : "Node"} ${/\d+/.exec(version(runtime).stdout)}`;
  return filesFor(runtime).map((file) => ({ runtime, name, file }));
});
if (queue.length === 0) throw new Error(`no test file matches ${words.join(" ")}`);

rmSync(cache, { recursive: true, force: true });
const total = { passed: 0, failed: 0, skipped: 0 };
const failures = [];
// Many tests wait for a timer or a process, so twice as many files as cores keep the cores busy.
await Promise.all(Array.from({ length: 2 * availableParallelism() }, async () => {
  while (queue.length > 0) await runFile(queue.shift());
}));
console.log();
if (!all && words.length === 0) console.log("To run the files that were left out too: npm test -- --all");
for (const line of failures) console.log(line);
console.log(summary(total));
process.exitCode = total.failed > 0 ? 1 : 0;

function version(runtime, ...script) {
  return spawnSync(runtime, [...script, "--version"], { env: { ...process.env, IAB_RUNTIME: "none" } });
}

function capableNodes() {
  const runsIab = (node) => version(node, join(root, "dist", "iab.mjs")).status === 0;
  const listed = (process.env.IAB_TEST_NODES ?? "").split(delimiter).filter(Boolean);
  const unfit = listed.find((node) => !runsIab(node));
  if (unfit) throw new Error(`${unfit}, in IAB_TEST_NODES, cannot run iab`);
  return [...new Set([...[process.execPath].filter(runsIab), ...listed])];
}

/** The long files come first, so that none of them is left running alone at the end. */
function filesFor(runtime) {
  const files = readdirSync(join(root, "test"), { recursive: true }).map((path) => join("test", path))
    .filter((path) => path.endsWith(".test.ts") && !path.includes("node_modules")).sort();
  const listed = (list) =>
    list.flatMap((start) => {
      const found = files.filter((path) => path.startsWith(join("test", start)));
      if (found.length === 0) throw new Error(`test/support/lists.mjs names ${start}, which does not exist`);
      return found;
    });
  const [long, smoke] = [listed(LONG), listed(SMOKE)];
  if (words.length > 0) return files.filter((path) => words.some((word) => path.includes(word)));
  if (runtime !== runtimes.at(-1)) return all ? smoke : [];
  if (all) return [...new Set([...long, ...files])];
  return quick ? smoke : files.filter((path) => !long.includes(path));
}

async function runFile({ runtime, name, file }) {
  const start = performance.now();
  const flags = runtime === deno ? ["test", "-A", "--no-check"] : ["--no-warnings", "--test-reporter=spec"];
  const child = spawn(runtime, [...flags, file], { cwd: root, env, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => output += text);
  }
  const exitCode = await new Promise((resolve) => child.on("close", resolve));
  const counts = countTests(output, exitCode);
  for (const key in total) total[key] += counts[key];
  const seconds = Math.round((performance.now() - start) / 1000);
  if (counts.failed > 0) failures.push(`FAILED: ${file} on ${name}`);
  if (counts.failed > 0 || words.length > 0) console.log(output);
  console.log(
    `${counts.failed > 0 ? "FAILED" : "ok"}  ${file} on ${name}, ${seconds} s (${summary(counts)})`,
  );
}

function summary({ passed, failed, skipped }) {
  return `${passed} passed, ${failed} failed, ${skipped} skipped`;
}
