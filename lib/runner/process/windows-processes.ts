// Windows has no process groups, reuses pids quickly, and lists processes only through PowerShell, which is slow
// and may be forbidden. It does remember each process's start and its parent's pid, even after the parent's death.
import { spawnSync } from "node:child_process";
import { BusError } from "../../base/errors.ts";
import { SECOND, sleep } from "../../base/time.ts";
import { systemProgram } from "../../project/programs.ts";
import { processExists, sendSignal } from "../../runtime/process-exists.ts";

export interface WindowsProcess {
  pid: number;
  parent: number;
  /** In milliseconds since 1970. */
  started: number;
}

export interface WindowsRoot {
  pid?: number;
  birth?: string;
  /** On Windows: this process started it, so its pid is not reused before `exitedAt`. */
  isOwnChild?: boolean;
  exitedAt?: number;
}

export interface WindowsSystem {
  now(): number;
  exists(pid: number): boolean;
  /** Undefined if the system does not say. */
  list(): WindowsProcess[] | undefined;
  /** False if it is gone, or is not ours to kill. */
  kill(pid: number): boolean;
  /** Kills a process and its descendants, but misses those whose parent has died. */
  killWithDescendants(pid: number): void;
}

/** The period in which a pid belonged to a process of the tree. Its children from that period belong to the tree. */
interface Tenure {
  pid: number;
  from: number;
  until: number;
}

/** Start times come from a coarser clock than ours. */
const CLOCK_SLACK = SECOND / 10;
/** How long `fateOf` reuses a list of processes. At worst, a dead keeper is noticed that much later. */
const LISTING_LASTS = 60 * SECOND;
/** How long a command is assumed to have lived if nobody saw it exit: enough for a .cmd file to start its program. */
const ASSUMED_TENURE = 30 * SECOND;

const LIST_QUERY = "Get-CimInstance Win32_Process -ErrorAction Stop | Where-Object CreationDate | " +
  "ForEach-Object { '{0} {1} {2}' -f $_.ProcessId, $_.ParentProcessId, $_.CreationDate.ToFileTimeUtc() }";

/** A process's start time as a range, from `notBefore` to now. Asking for the exact time would start PowerShell. */
export function windowsBirth(notBefore: number, now = Date.now()): string {
  return `//${notBefore}-${now}`;
}

export function parseListing(text: string): WindowsProcess[] {
  const unixEpoch = 11_644_473_600_000;
  return [...text.matchAll(/^(\d+) (\d+) (\d+)\d{4}\s*$/gm)].map(([, pid, parent, ms]) => ({
    pid: Number(pid),
    parent: Number(parent),
    started: Number(ms) - unixEpoch,
  }));
}

export class WindowsProcesses {
  readonly #system: WindowsSystem;
  #listing: { at: number; processes?: WindowsProcess[] } | undefined;

  constructor(system: WindowsSystem) {
    this.#system = system;
  }

  /** Says `gone` only if processes can be listed, since the caller then has to find the children and end them. */
  fateOf(pid: number, birth: string): "alive" | "gone" | "unseen" {
    const now = this.#system.now();
    const exists = this.#system.exists(pid);
    const { latest } = startOf(birth);
    // A process that has only just started needs no listing.
    if (exists && now - latest < LISTING_LASTS) return "alive";
    if (!this.#listing || Math.abs(now - this.#listing.at) >= LISTING_LASTS) {
      this.#listing = { at: now, processes: this.#system.list() };
    }
    const { processes } = this.#listing;
    if (!processes) return exists ? "alive" : "unseen";
    return !exists || processes.some((other) => other.pid === pid && other.started > latest)
      ? "gone"
      : "alive";
  }

  /** The nearest ancestor of `pid` among `known`. This starts PowerShell, so it is slow. */
  nearestAncestor<Known extends { pid: number; birth: string }>(
    pid: number,
    known: Known[],
  ): Known | undefined {
    const unvisited = new Map(this.#system.list()?.map((other) => [other.pid, other]));
    for (let child = unvisited.get(pid); child;) {
      unvisited.delete(child.pid);
      const parent = unvisited.get(child.parent);
      // A parent that is younger than its child is a later holder of that pid.
      if (!parent || parent.started > child.started) return undefined;
      const found = known.find(({ pid, birth }) =>
        pid === parent.pid && parent.started <= startOf(birth).latest
      );
      if (found) return found;
      child = parent;
    }
    return undefined;
  }

  /** Kills the tree at once: Windows cannot ask a program without a window to end. */
  async endTree(root: WindowsRoot): Promise<void> {
    const { pid, birth } = root;
    if (pid === undefined || birth === undefined) return;
    const killed: WindowsProcess[] = [];
    const tenures: Tenure[] = [];
    while (true) {
      const everyone = this.#system.list();
      if (!everyone) return this.#endBlindly(root, pid);
      const now = this.#system.now();
      const { earliest, latest } = startOf(birth);
      const holder = everyone.find((other) => other.pid === pid);
      const isRoot = holder && root.exitedAt === undefined && holder.started <= latest &&
        holder.started >= earliest;
      if (tenures.length === 0) {
        const until = root.exitedAt ?? (root.isOwnChild ? now : latest + ASSUMED_TENURE);
        tenures.push({
          pid,
          from: earliest,
          until: holder && !isRoot ? Math.min(until, holder.started - 1) : until,
        });
      }
      const members = new Set(everyone.filter((other) =>
        (isRoot && other === holder) ||
        killed.some(({ pid, started }) => other.pid === pid && other.started === started) ||
        tenures.some(({ pid, from, until }) =>
          other.parent === pid && other.started >= from && other.started <= until
        )
      ));
      // A set's loop also visits what is added during it. A "child" older than its parent had another parent.
      for (const member of members) {
        for (const other of everyone) {
          if (other.parent === member.pid && other.started >= member.started) members.add(other);
        }
      }
      const reached = [...members].filter(({ pid }) => pid !== process.pid && this.#system.kill(pid));
      if (members.size === 0 || (reached.length === 0 && killed.length > 0)) return;
      killed.push(...members);
      // They may have started others since the listing.
      tenures.push(
        ...[...members].map(({ pid, started }) => ({ pid, from: started, until: this.#system.now() })),
      );
      await sleep(20);
    }
  }

  /** Without a listing, only a pid that cannot have been reused is safe to kill. */
  async #endBlindly(root: WindowsRoot, pid: number): Promise<void> {
    if (!root.isOwnChild) {
      throw new BusError(
        "unavailable",
        `PowerShell did not list the processes, so what process ${pid} left behind cannot be ended yet.`,
      );
    }
    if (root.exitedAt === undefined) this.#system.killWithDescendants(pid);
    while (root.exitedAt === undefined && this.#system.kill(pid)) await sleep(20);
  }
}

export const windowsProcesses = new WindowsProcesses({
  now: Date.now,
  exists: processExists,
  kill: (pid) => sendSignal(pid, "SIGKILL"),
  killWithDescendants: (pid) => void runHidden("taskkill.exe", "/T", "/F", "/PID", String(pid)),
  list() {
    const processes = parseListing(askPowerShell(LIST_QUERY));
    // A list that lacks this very process shows that the query failed.
    return processes.some(({ pid }) => pid === process.pid) ? processes : undefined;
  },
});

/** What the query prints, or nothing if it fails. */
export function askPowerShell(query: string): string {
  const powershell = "WindowsPowerShell\\v1.0\\powershell.exe";
  const { status, stdout } = runHidden(powershell, "-NoProfile", "-NonInteractive", "-Command", query);
  return status === 0 ? stdout : "";
}

function startOf(birth: string): { earliest: number; latest: number } {
  const [earliest = NaN, latest = NaN] = birth.slice("//".length).split("-").map(Number);
  return { earliest: earliest - CLOCK_SLACK, latest: latest + CLOCK_SLACK };
}

function runHidden(program: string, ...args: string[]) {
  return spawnSync(systemProgram(program), args, {
    encoding: "utf8",
    windowsHide: true,
    timeout: 30 * SECOND,
  });
}
