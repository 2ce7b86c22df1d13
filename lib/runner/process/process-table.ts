// Asking the operating system about processes.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { systemCode } from "../../base/errors.ts";
import { askPowerShell, windowsBirth, windowsProcesses } from "./windows-processes.ts";

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** The process group and the session; 0 where there is no such thing. */
  group: number;
  session: number;
  /** When the process started, as `boot/namespace/start`. Pids are reused, but a pid and a birth are unique. */
  birth: string;
}

export interface ProcessTable {
  /** Undefined if there is no such process, or only its zombie. Throws if the system cannot be asked. */
  one(pid: number): ProcessInfo | undefined;
  all(): ProcessInfo[];
  /** Those of `candidates` whose environment holds `variable`, given as `NAME=value`. */
  marked(candidates: ProcessInfo[], variable: string): ProcessInfo[];
}

let linuxOrigin: string | undefined;

const procTable: ProcessTable = {
  one(pid) {
    const stat = readIfAlive(`/proc/${pid}/stat`);
    // The name, in brackets, may hold anything.
    const [state, parent, group, session, ...rest] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (!stat || state === "Z" || state === "X") return undefined;
    linuxOrigin ??= `${readIfAlive("/proc/sys/kernel/random/boot_id").trim()}/${
      readlinkSync("/proc/self/ns/pid")
    }`;
    return {
      pid,
      parent: Number(parent),
      group: Number(group),
      session: Number(session),
      birth: `${linuxOrigin}/${rest[15]}`,
    };
  },
  all: () =>
    readdirSync("/proc").filter((name) => /^\d+$/.test(name)).flatMap((name) =>
      procTable.one(Number(name)) ?? []
    ),
  marked: (candidates, variable) =>
    candidates.filter(({ pid }) => `\0${readIfAlive(`/proc/${pid}/environ`)}`.includes(`\0${variable}\0`)),
};

/** For macOS and the BSDs. */
export const psTable: ProcessTable = {
  one: (pid) => psTable.all().find((info) => info.pid === pid),
  all: () =>
    ps("-o", "pid=,ppid=,pgid=,stat=,lstart=").flatMap((line) => {
      const [pid, parent, group, state, ...started] = line.split(/\s+/);
      const birth = `//${started.join(" ")}`;
      return state?.startsWith("Z")
        ? []
        : { pid: Number(pid), parent: Number(parent), group: Number(group), session: 0, birth };
    }),
  marked(candidates, variable) {
    const withEnvironment = process.platform === "darwin" ? "-E" : process.platform === "linux" ? "e" : "-e";
    const lines = ps(withEnvironment, "-ww", "-o", "pid=,command=").filter((line) =>
      `${line} `.includes(` ${variable} `)
    );
    return candidates.filter(({ pid }) => lines.some((line) => line.startsWith(`${pid} `)));
  },
};

/** Not for Windows: see windows-processes.ts. */
export const processTable = process.platform === "linux" ? procTable : psTable;

export function ownBirth(): string {
  return process.platform === "win32" ? windowsBirth(0) : processTable.one(process.pid)!.birth;
}

/**
 * What became of a process that started on this host.
 * - `rebooted`: it is from another boot, or from another machine with this name.
 * - `unseen`: it is in another container, whose processes cannot be seen from here, or the system
 *   does not list its processes.
 */
export type Fate = "alive" | "gone" | "rebooted" | "unseen";

export function fateOf(pid: number, birth: string): Fate {
  const [boot, namespace] = birth.split("/");
  const [ownBoot, ownNamespace] = process.platform === "linux" ? ownBirth().split("/") : ["", ""];
  if (boot !== ownBoot) return "rebooted";
  if (namespace !== ownNamespace) return "unseen";
  if (process.platform === "win32") return windowsProcesses.fateOf(pid, birth);
  return processTable.one(pid)?.birth === birth ? "alive" : "gone";
}

export function readIfAlive(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch (error) {
    if (systemCode(error) === "EMFILE" || systemCode(error) === "ENOMEM") throw error;
    return "";
  }
}

function ps(...args: string[]): string[] {
  // A start time has to read the same for every asker.
  const env = { ...process.env, LC_ALL: "C", TZ: "UTC" };
  const output = execFileSync("ps", ["-A", ...args], {
    encoding: "utf8",
    env,
    maxBuffer: 2 ** 27,
  });
  return output.split("\n").map((line) => line.trim()).filter(Boolean);
}

const WINDOWS_QUERY = "[Console]::OutputEncoding = [Text.Encoding]::UTF8; Get-CimInstance Win32_Process | " +
  "ForEach-Object { '{0} {1}' -f $_.ProcessId, $_.CommandLine }";

/** How each live process was started, with spaces between its words. Empty if Windows does not say. */
export function commandLines(): { pid: number; line: string }[] {
  if (process.platform === "linux") {
    return processTable.all().map(({ pid }) => ({
      pid,
      line: Buffer.from(readIfAlive(`/proc/${pid}/cmdline`), "latin1").toString().replaceAll("\0", " ")
        .trim(),
    }));
  }
  const rows = process.platform === "win32"
    ? askPowerShell(WINDOWS_QUERY).split("\n")
    : ps("-ww", "-o", "pid=,command=");
  return rows.flatMap((row) => {
    const [, pid, line] = /^(\d+) +(.*)$/.exec(row.trim()) ?? [];
    return line ? { pid: Number(pid), line } : [];
  });
}
