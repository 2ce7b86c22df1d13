// Runs checks.ts on Windows, or elsewhere on a Windows build of Node under wine, in a scratch prefix.
// IAB_TEST_WINDOWS_NODE names that node.exe; without it, micromamba fetches conda-forge's.
// Under wine, an argument narrows the tests by name, and stand-ins/ supplies git and the list of processes.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { findProgram } from "../../lib/project/programs.ts";
import { ROOT } from "../support/product.ts";
import { relayGit } from "./stand-ins/git-relay.ts";

const CHECKS = join(ROOT, "test", "windows", "checks.ts");
const COMPILER = "x86_64-w64-mingw32-gcc";
const inWine = (path) => `Z:${path}`;

function windowsNode() {
  if (process.env.IAB_TEST_WINDOWS_NODE) return process.env.IAB_TEST_WINDOWS_NODE;
  const folder = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "iab-ci", "node22-windows");
  const node = join(folder, "node.exe");
  // Node 24 and Deno crash under wine 8.
  const create = [
    "create",
    "-q",
    "-y",
    "-p",
    folder,
    "--platform",
    "win-64",
    "-c",
    "conda-forge",
    "nodejs=22",
  ];
  const env = { ...process.env, CONDA_OVERRIDE_WIN: "10" };
  if (!existsSync(node)) spawnSync("micromamba", create, { env, stdio: "inherit" });
  if (existsSync(node)) return node;
  throw new Error("There is no Node 22 for Windows. Install micromamba, or set IAB_TEST_WINDOWS_NODE.");
}

function buildStandIn(name, folder) {
  mkdirSync(folder, { recursive: true });
  const source = join(ROOT, "test", "windows", "stand-ins", `${name}.c`);
  execFileSync(COMPILER, ["-municode", "-o", join(folder, `${name}.exe`), source], { stdio: "inherit" });
}

async function underWine() {
  const missing = ["wine", COMPILER, "git"].find((name) => !findProgram(name, process.env, "."));
  if (missing) throw new Error(`${missing} is not installed. See "Windows" in docs/testing.md.`);
  const node = windowsNode();
  const scratch = mkdtempSync(join(tmpdir(), "iab-wine-"));
  const [driveC, gitFolder] = [join(scratch, "prefix", "drive_c"), join(scratch, "git")];
  const env = {
    PATH: process.env.PATH,
    HOME: scratch,
    LANG: "C.UTF-8",
    WINEPREFIX: join(scratch, "prefix"),
    WINEDEBUG: "-all",
    WINEDLLOVERRIDES: "mscoree,mshtml,winemenubuilder.exe=;powershell.exe=n",
    WINEPATH: inWine(gitFolder).replaceAll("/", "\\"),
    NODE_OPTIONS: `--no-warnings --require "${inWine(join(ROOT, "test", "windows", "fit-sqlite.cjs"))}"`,
  };
  // Node under wine cannot write to a Unix pipe.
  const report = join(scratch, "report.txt");
  const output = openSync(report, "a");
  const wine = async (...args) =>
    (await once(spawn("wine", args, { env, stdio: ["ignore", output, output] }), "exit"))[0];
  let stopRelay;
  try {
    await wine("winecfg", "-v", "win10");
    buildStandIn("powershell", join(driveC, "windows", "system32", "WindowsPowerShell", "v1.0"));
    buildStandIn("git", gitFolder);
    stopRelay = relayGit(gitFolder, driveC, scratch);
    const filter = process.argv[2] ? [`--test-name-pattern=${process.argv[2]}`] : [];
    return await wine(node, "--test-reporter=spec", ...filter, inWine(CHECKS));
  } finally {
    stopRelay?.();
    // Ends the processes of this prefix only.
    spawnSync("wineserver", ["-k"], { env, stdio: "ignore" });
    closeSync(output);
    console.log(readFileSync(report, "utf8"));
    rmSync(scratch, { recursive: true, force: true, maxRetries: 10 });
  }
}

const natively = () =>
  spawnSync(process.execPath, ["test", "-A", "--no-check", CHECKS], { stdio: "inherit" }).status;
process.exitCode = (process.platform === "win32" ? natively() : await underWine()) ?? 1;
