// npm run test:clients [-- FILTER] [--record]: installs the pinned clients here, and runs their tests in a network
// namespace that has only loopback, with an empty environment. Linux only. --record rewrites recordings/.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const FILES = [
  ...["scenarios", "allowed", "endings", "steps", "plan", "draft", "guards", "costs"],
  ...["ordinary-work", "resume"],
];
const here = dirname(fileURLToPath(import.meta.url));
const readPackage = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
const pinned = Object.entries(readPackage(here).dependencies);

function isInstalled([name, version]) {
  const folder = join(here, "node_modules", name);
  return existsSync(folder) && readPackage(folder).version === version;
}

function run(program, args, options = {}) {
  const { status, error } = spawnSync(program, args, { stdio: "inherit", ...options });
  if (error) console.error(`${program} did not start: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

if (process.platform !== "linux") {
  console.error("These tests isolate the clients with Linux's network namespaces, so they need Linux.");
  process.exit(1);
}
if (!pinned.every(isInstalled)) {
  run("npm", ["install", "--prefix", ".", "--no-package-lock", "--no-audit", "--no-fund"], { cwd: here });
}
console.log(pinned.map((pair) => pair.join(" ")).join(", "));

const { values: { record }, positionals: [filter] } = parseArgs({
  options: { record: { type: "boolean" } },
  allowPositionals: true,
});
// Gemini CLI and Codex's starter are Node scripts.
const node = spawnSync("node", ["-p", "process.execPath"], { encoding: "utf8" }).stdout.trim();
run("unshare", [
  ...process.getuid() === 0 ? [] : ["--map-root-user"],
  ...["--net", "sh", "-c", 'ip link set lo up && exec env -i "$@"', "sh"],
  ...[`PATH=${join(here, "node_modules", ".bin")}:${dirname(node)}:/usr/bin:/bin`, `NO_COLOR=1`],
  ...record ? ["RECORD=1"] : [],
  ...[process.execPath, "test", "-A", "--no-check"],
  ...FILES.map((name) => join(here, `${name}.ts`)),
  ...filter ? ["--filter", filter] : [],
], { env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` } });
