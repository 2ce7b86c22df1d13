// Starts a command, and ends it together with every process that it has started.
import { type ChildProcess, spawn, type SpawnOptions } from "node:child_process";
import { BusError, ProblemError } from "../../base/errors.ts";
import { monotonicMs, sleep } from "../../base/time.ts";
import { type Environment, kindAt } from "../../project/folders.ts";
import { findProgram, systemProgram } from "../../project/programs.ts";
import { sendSignal } from "../../runtime/process-exists.ts";
import { type ProcessInfo, type ProcessTable, processTable } from "./process-table.ts";
import { windowsBirth, windowsProcesses, type WindowsRoot } from "./windows-processes.ts";

/** A command and everything that it started. */
export interface Tree extends WindowsRoot {
  /** `NAME=value` in the command's environment. It finds descendants that left the group and lost their parent. */
  marker: string;
}

export interface Command {
  argv: string[];
  cwd: string;
  env: Environment;
  /** On Windows: the words are joined as they are, with no quoting. */
  isVerbatim?: true;
}

export function requireProgram({ argv: [name = ""], cwd, env }: Command): string {
  const program = findProgram(name, env, cwd);
  if (program) return program;
  const cause = kindAt(name) === "file"
    ? "is not executable"
    : /[\\/]/.test(name)
    ? "was not found"
    : "was not found on PATH";
  throw new ProblemError("invalid", {
    cause: `the program ${JSON.stringify(name)} ${cause}`,
    fix: "Install it, or give its full path.",
  });
}

/** Starts a command with no shell, in a process group of its own, with three pipes. */
export async function startTree(
  command: Command,
  marker: string,
): Promise<{ child: ChildProcess; tree: Tree }> {
  const onWindows = process.platform === "win32";
  // Detached on Windows means without a console, and every console program below would then open a window.
  const options = { cwd: command.cwd, env: command.env, detached: !onWindows, windowsHide: true };
  const plain = { command: requireProgram(command), args: command.argv.slice(1), options };
  const start = command.isVerbatim
    ? { ...plain, options: { ...options, windowsVerbatimArguments: true } }
    : onWindows
    ? await forWindows(plain)
    : plain;
  const before = Date.now();
  const child = spawn(start.command, start.args, start.options);
  // A command need not read its input.
  child.stdin?.on("error", () => {});
  if (child.pid === undefined) throw await new Promise((resolve) => child.once("error", resolve));
  child.on("error", () => {});
  if (!onWindows) {
    return { child, tree: { marker, pid: child.pid, birth: processTable.one(child.pid)?.birth } };
  }
  const tree: Tree = { marker, pid: child.pid, birth: windowsBirth(before), isOwnChild: true };
  child.once("exit", () => tree.exitedAt = Date.now());
  return { child, tree };
}

/** Windows starts only an .exe directly. A script goes through cmd, or the interpreter in its `#!` line. */
async function forWindows(plain: { command: string; args: string[]; options: SpawnOptions }) {
  const { normalizeSpawnCommand } = await import("tinyexec");
  const start = normalizeSpawnCommand(plain.command, plain.args, plain.options);
  if (!start.options.windowsVerbatimArguments) return start;
  if (plain.args.some((word) => /[\r\n]/.test(word))) {
    throw new BusError(
      "invalid",
      `cmd would cut an argument of ${plain.command} at its line break. Put that text in a file.`,
    );
  }
  return { ...start, command: systemProgram("cmd.exe") };
}

export interface Exit {
  code: number | null;
  signal: string | null;
}

/** The command's own exit, whatever still holds its pipes. */
export function exitOf(child: ChildProcess): Promise<Exit> {
  const exit = () => ({ code: child.exitCode, signal: child.signalCode });
  if (child.exitCode !== null || child.signalCode !== null) return Promise.resolve(exit());
  return new Promise((resolve) => child.once("exit", (code, signal) => resolve({ code, signal })));
}

export function describeExit({ code, signal }: Exit): string {
  return signal ? `killed by ${signal}` : `exit ${code}`;
}

/** Waits for the last output of an ended tree, but not for a stray process that still holds a pipe. */
export async function outputDrained(child: ChildProcess): Promise<void> {
  const pipes = [child.stdout!, child.stderr!];
  for (let waits = 0; waits < 100 && !pipes.every((pipe) => pipe.readableEnded); waits++) await sleep(5);
  for (const pipe of [child.stdin!, ...pipes]) pipe.destroy();
}

/** Asks every process of the tree to end, kills those still there after `graceMs`, and waits until none is. */
export async function endTree(tree: Tree, graceMs: number, table = processTable): Promise<void> {
  if (process.platform === "win32") return windowsProcesses.endTree(tree);
  const asked = new Map<number, string>();
  const deadline = monotonicMs() + graceMs;
  for (let delay = 5;; delay = Math.min(2 * delay, 100)) {
    const overdue = monotonicMs() >= deadline;
    const reached = membersOf(tree, asked, table).filter(({ pid, birth }) => {
      if (overdue) return sendSignal(pid, "SIGKILL");
      if (asked.get(pid) === birth) return sendSignal(pid, 0);
      asked.set(pid, birth);
      // A stopped process would never see the request.
      return sendSignal(pid, "SIGTERM") && (sendSignal(pid, "SIGCONT") || true);
    });
    if (reached.length === 0) return;
    await sleep(delay);
  }
}

/** The tree's live processes. Those in `known` were found before, and still count if their parent has since died. */
function membersOf(tree: Tree, known: Map<number, string>, table: ProcessTable): ProcessInfo[] {
  const everyone = table.all().filter((info) => info.pid !== process.pid);
  const pidIsReused = everyone.some((info) => info.pid === tree.pid && info.birth !== tree.birth);
  const root = pidIsReused ? undefined : tree.pid;
  const members = new Set([
    ...everyone.filter((info) =>
      [info.pid, info.group, info.session].includes(root!) || known.get(info.pid) === info.birth
    ),
    ...table.marked(everyone, tree.marker),
  ]);
  // A set's loop also visits what is added during it.
  for (const member of members) {
    for (const info of everyone) if (info.parent === member.pid) members.add(info);
  }
  return [...members];
}
