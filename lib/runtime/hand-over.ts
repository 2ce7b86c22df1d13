// Runs on a runtime that cannot run iab, so it uses nothing that Node 18 lacks.
import { type ChildProcess, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { PINNED_DENO } from "../base/version.embed.ts";
import { dataFolder, firstSet, kindAt, namesIn, realPath } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";
import { calledAs, commandIndex } from "./called-as.ts";
import { ALSO_UNFIT, HANDED_OVER, isDeno, runtimeArguments } from "./capability.ts";

const DENO = process.platform === "win32" ? "deno.exe" : "deno";
// Nobody watches these, and their client would give up during a download.
const NEVER_FETCH = ["mcp", "hook"];

/** Runs this same command on a runtime that can, and returns its exit code. */
export async function handOver(unfitness: string): Promise<number> {
  const script = realPath(process.argv[1]!);
  const chosen = firstSet(process.env, "IAB_RUNTIME")?.value;
  if (chosen === "none") return giveUp(`${unfitness}, and IAB_RUNTIME=none forbids another runtime`);
  if (chosen) {
    const runtime = findProgram(chosen, process.env, process.cwd());
    return (runtime ? await runOn(runtime, script) : undefined) ??
      giveUp(
        `${unfitness}, and IAB_RUNTIME (${chosen}) ${runtime ? "cannot run iab either" : "was not found"}`,
      );
  }
  const fetched = join(dataFolder(process.env), "runtimes", `deno-${PINNED_DENO}`);
  const folder = dirname(script);
  const candidates = [
    () => kindAt(join(folder, DENO)) && join(folder, DENO),
    () => packagedDeno(join(folder, "..", "node_modules")),
    () => packagedDeno(join(folder, "..", "..")),
    () => findProgram("deno", process.env, process.cwd()),
    () => packagedDeno(join(fetched, "node_modules")),
  ];
  for (const candidate of candidates) {
    const runtime = candidate();
    const exitCode = runtime ? await runOn(runtime, script) : undefined;
    if (exitCode !== undefined) return exitCode;
  }
  const words = process.argv.slice(2);
  if (NEVER_FETCH.includes(words[commandIndex(words)] ?? "")) {
    return giveUp(unfitness, `Run "${calledAs()} --version" once in a terminal to fetch Deno, or install`);
  }
  try {
    return await runOn(await fetchDeno(fetched, unfitness), script) ??
      giveUp(`${unfitness}, and the fetched Deno does not run`);
  } catch (error) {
    return giveUp(`${unfitness}, and Deno could not be fetched (${messageOf(error)})`);
  }
}

function giveUp(cause: string, remedy = "Install"): number {
  console.error(
    `ERROR: ${cause}.\n${remedy} Node 24.15+, Node 22.22.3+ or Deno ${PINNED_DENO}+; IAB_RUNTIME can name it.`,
  );
  return 1;
}

/** The binary inside Deno's own npm package, which is there even when install scripts are off. */
function packagedDeno(nodeModules: string): string | undefined {
  const scope = join(nodeModules, "@deno");
  return namesIn(scope).filter((name) => name.startsWith(`${process.platform}-${process.arch}`))
    .map((name) => join(scope, name, DENO)).find(kindAt);
}

async function fetchDeno(target: string, unfitness: string): Promise<string> {
  const npm = findProgram("npm", process.env, process.cwd());
  if (!npm) throw new Error("there is no npm");
  console.error(`iab: ${unfitness}. Fetching Deno ${PINNED_DENO} through npm, once, into ${target}`);
  mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  const draft = mkdtempSync(`${target}.`);
  try {
    const { x } = await import("tinyexec");
    const install = [
      "install",
      `deno@${PINNED_DENO}`,
      "--prefix",
      ".",
      "--global=false",
      "--include=optional",
    ];
    const quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
    const { stderr } = await x(npm, [...install, ...quietly], {
      nodePath: false,
      nodeOptions: { cwd: draft },
    });
    if (!packagedDeno(join(draft, "node_modules"))) {
      throw new Error(stderr.trim().split("\n")[0] || "npm has none for this system");
    }
    // If another process got there first, its copy is as good.
    if (!kindAt(target)) renameSync(draft, target);
  } catch (error) {
    if (!kindAt(target)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return packagedDeno(join(target, "node_modules")) ??
    Promise.reject(new Error(`${target} is incomplete; delete it`));
}

/** Undefined if `runtime` does not start or is unfit too. */
async function runOn(runtime: string, script: string): Promise<number | undefined> {
  const args = [...runtimeArguments(isDeno(runtime), script), ...process.argv.slice(2)];
  const env = { ...process.env, [HANDED_OVER]: `${process.pid} ${calledAs()}`, DENO_NO_UPDATE_CHECK: "1" };
  try {
    const exitCode = await relay(spawn(runtime, args, { stdio: "inherit", env, windowsHide: true }));
    return exitCode === ALSO_UNFIT ? undefined : exitCode;
  } catch {
    return undefined;
  }
}

/** Stands in for a child that does this process's job: passes signals on to it, and returns its exit code. */
function relay(child: ChildProcess): Promise<number> {
  return new Promise((resolve, reject) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      // A Windows console sends Ctrl-C to the child itself, and kill() there would not let it tidy up.
      process.on(signal, () => process.platform === "win32" || child.kill(signal));
    }
    child.on("error", reject);
    child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal!]));
  });
}
