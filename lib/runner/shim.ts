// A copy of iab that stays where it is. The running one may be in npx's cache, which is emptied at will.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { BusError } from "../base/errors.ts";
import { shellWord, windowsWord } from "../base/shell.ts";
import { MINUTE } from "../base/time.ts";
import { listSome } from "../base/words.ts";
import { kindAt, realPath, writePrivateFile } from "../project/folders.ts";
import { isDeno, runtimeArguments } from "../runtime/capability.ts";
import { finderScript, runFunction } from "../runtime/finder.ts";
import {
  batchFile,
  copyRuntime,
  needsRuntimeCopy,
  runtimeCopyIn,
  VIA_SHIM,
} from "../runtime/windows-launcher.ts";
import { runVariablesIn } from "./keeper/run-variables.ts";
import {
  buildAt,
  isNewer,
  OWN_BUILD,
  shimCopyIn,
  shimCopyIsOlder,
  usersOfOlderCopy,
} from "./upgrade/builds.ts";

const ON_WINDOWS = process.platform === "win32";
const FINDER = "iab-find-runtime";

const STARTED_ON = process.execPath;

/** This process's own runtime, until an upgrade removes it. */
let runtime = { path: STARTED_ON, isDeno: !!process.versions.deno };

export interface Shim {
  /** The folder to put on PATH. */
  dir: string;
  /** The executable that starts iab with no help from PATH. */
  path: string;
  /** The same as an agent types it in its shell. */
  typed: string;
  /** A capable runtime and the stable script, for starting iab with no shell in between. It can change. */
  readonly argv: string[];
}

/** Where the shim is or would be. Writes nothing. */
export function shimIn(dataDir: string): Shim {
  const dir = join(dataDir, "bin");
  const path = join(dir, ON_WINDOWS ? "iab.cmd" : "iab");
  const typed = ON_WINDOWS ? typedOnWindows(dir) : shellWord(path);
  return {
    dir,
    path,
    typed,
    get argv() {
      followRuntime(dir);
      const [program, ...args] = commandFor(stableScript(dataDir));
      return [needsRuntimeCopy(dir) ? runtimeCopyIn(dir) : program!, ...args];
    },
  };
}

/**
 * Without the ending, PowerShell would take the sh script beside it and open that as a document. A plain `iab`
 * is looked up by its endings first, and a run has the folder on PATH.
 */
export function typedOnWindows(dir: string): string {
  return windowsWord(`${dir}/iab.cmd`) ?? "iab";
}

/** Throws `upgrade_waits`, and leaves the shim as it is, while an older iab runs from the copy that is there. */
export function installShim(dataDir: string): Shim {
  const shim = shimIn(dataDir);
  if (needsRuntimeCopy(shim.dir)) copyRuntime(shim.dir);
  replaceCopy(dataDir);
  writeScripts(shim);
  // The command that the MCP registrations of inter-agent-bus start.
  if (ON_WINDOWS) writePrivateFile(join(shim.dir, "iab-server.cmd"), '@"%~dp0iab.cmd" mcp %*\r\n', 0o700);
  else writePrivateFile(join(shim.dir, "iab-server"), `#!/bin/sh\nexec ${shim.typed} mcp "$@"\n`, 0o700);
  return shim;
}

/**
 * Replaces a copy that cannot open this build's buses, unless it is in use. Also points the shim at the new
 * runtime after an upgrade of that.
 */
export function refreshShim(dataDir: string): void {
  const shim = shimIn(dataDir);
  if (!ON_WINDOWS && shim.argv[0] !== STARTED_ON) writeScripts(shim);
  if (shimCopyIsOlder(dataDir) && usersOfOlderCopy(dataDir).length === 0) installShim(dataDir);
}

export function requireShimIsFree(dataDir: string): void {
  const users = usersOfOlderCopy(dataDir);
  if (users.length === 0) return;
  throw new BusError(
    "upgrade_waits",
    `an older iab is still using the launcher, so that cannot be upgraded yet: ${listSome(users)}. ` +
      `Let that work finish, or end it in its own project with the older iab: ${shimIn(dataDir).typed}`,
  );
}

function replaceCopy(dataDir: string): void {
  const script = stableScript(dataDir);
  if (realPath(script) === runningScript()) return;
  const present = buildAt(script);
  if (present && isNewer(present, OWN_BUILD)) return;
  requireShimIsFree(dataDir);
  writePrivateFile(script, readFileSync(runningScript()));
}

function writeScripts({ dir, path, argv }: Shim): void {
  if (ON_WINDOWS) {
    const words = argv.map((word) => shellWord(word.replaceAll("\\", "/")));
    const lines = ["#!/bin/sh", useCompileCache(dir), `${VIA_SHIM}=1 exec ${words.join(" ")} "$@"`];
    writePrivateFile(join(dir, "iab"), `${lines.join("\n")}\n`, 0o700);
    return writePrivateFile(path, batchFile(dir, argv), 0o700);
  }
  const [program, script, finder] = [argv[0]!, argv.at(-1)!, join(dir, FINDER)];
  writePrivateFile(finder, finderScript(program, script, process.env), 0o700);
  const lines = [
    "#!/bin/sh",
    '[ ! -d "$IAB_FOLDER" ] || { cd "$IAB_FOLDER" && unset IAB_FOLDER; }',
    ...restoreVariables(runVariablesIn(dirname(dir))),
    // A client may have dropped the variable that moved the data folder.
    `[ "$1$IAB_HOME$XDG_DATA_HOME" != mcp ] || export IAB_HOME=${shellWord(dirname(dir))}`,
    useCompileCache(dir),
    `[ -x ${shellWord(program)} ] && exec ${argv.map(shellWord).join(" ")} "$@"`,
    runFunction(script),
    `found=$(${shellWord(finder)}) && run "$found" "$@"`,
  ];
  writePrivateFile(path, `${lines.join("\n")}\n`, 0o700);
}

/**
 * A shell line that has Node keep iab's compiled code, unless the user has a cache of their own. iab.ts removes
 * both variables again. The cache is code, so it lies beside the copy, under the same protection.
 */
function useCompileCache(dir: string): string {
  const cache = shellWord(join(dir, "compile-cache"));
  return `[ -n "\${NODE_COMPILE_CACHE+set}" ] || export NODE_COMPILE_CACHE=${cache} IAB_OWN_COMPILE_CACHE=1`;
}

/**
 * Shell lines that read the variables which the nearest keeper among the shim's ancestors has left: see
 * keeper/run-variables.ts. A server may have lost only its secrets, so it always looks. windows-shim.ts does the same.
 */
function restoreVariables(folder: string): string[] {
  const readProcess = process.platform === "linux"
    ? 'read -r _iab_row < "/proc/$_iab_pid/stat" && set -- ${_iab_row##*) } && set -- "$2" "${20}"'
    : 'set -- $(LC_ALL=C TZ=UTC /bin/ps -o ppid= -o lstart= -p "$_iab_pid") && [ $# -gt 1 ]';
  return [
    "restore() {",
    `  _iab_runs=${shellWord(folder)} _iab_pid=$PPID`,
    '  set -- "$_iab_runs"/*',
    '  [ -e "$1" ] || return',
    `  while [ "$_iab_pid" -gt 0 ] && ${readProcess}; do`,
    "    _iab_parent=$1; shift",
    '    if [ -r "$_iab_runs/$_iab_pid $*" ]; then . "$_iab_runs/$_iab_pid $*"; return; fi',
    "    _iab_pid=$_iab_parent",
    "  done",
    "}",
    '[ -n "${IAB_RUN+set}" ] && [ "$1" != mcp ] || restore 2>/dev/null',
  ];
}

/** A supervisor outlives an upgrade of its runtime, and must go on starting keepers. */
function followRuntime(dir: string): void {
  if (ON_WINDOWS || kindAt(runtime.path)) return;
  const found = spawnSync(join(dir, FINDER), { encoding: "utf8", timeout: MINUTE }).stdout?.slice(0, -1);
  if (found) runtime = { path: found, isDeno: isDeno(found) };
}

/** The command that starts this very script on this runtime. */
export function ownCommand(): string[] {
  return commandFor(runningScript());
}

/** The command that starts a built file on this runtime. */
export function commandFor(script: string): string[] {
  return [runtime.path, ...runtimeArguments(runtime.isDeno, script)];
}

/** Source that runs unbundled cannot be copied alone. */
function stableScript(dataDir: string): string {
  return runningScript().endsWith(".ts") ? runningScript() : shimCopyIn(dataDir);
}

function runningScript(): string {
  return realPath(process.argv[1]!);
}
