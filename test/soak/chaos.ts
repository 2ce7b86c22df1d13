// Chooses the victims. Only processes that this soak started, or that they started, are ever signalled.
import { readdirSync } from "node:fs";
import { sleep } from "../../lib/base/time.ts";
import { readIfAlive } from "../../lib/runner/process/process-table.ts";

const LONGEST_STOP_MS = 1500;

/** Each actor has a stream of its own, so that its choices do not depend on how the others are scheduled. */
export function randomStream(seed, name) {
  let state = [...`${seed} ${name}`].reduce(
    (hash, char) => Math.imul(hash, 31) + char.charCodeAt(0) | 0,
    7,
  );
  const next = () => {
    state = state + 0x9e3779b9 | 0;
    const mixed = Math.imul(state ^ state >>> 16, 0x21f0aaad);
    return (Math.imul(mixed ^ mixed >>> 15, 0x735a2d97) >>> 0) / 2 ** 32;
  };
  return {
    next,
    pick: (list) => list[Math.floor(next() * list.length)],
    shuffle: (list) =>
      list.map((item) => [next(), item]).sort(([a], [b]) => a - b).map((
        [, item],
      ) => item),
  };
}

export class Chaos {
  kills = {};
  stops = 0;
  #victims = new Map();
  #stopped = new Map();
  #rig;
  #random;

  constructor(rig, seed) {
    this.#rig = rig;
    this.#random = randomStream(seed, "chaos");
  }

  get killCount() {
    return Object.values(this.kills).reduce((sum, count) => sum + count, 0);
  }

  /** `find` gives the pid to strike, or nothing while that role has no process at work. */
  enlist(name, kind, find) {
    this.#victims.set(name, { kind, find });
  }

  strike() {
    const { kind, find } = this.#random.pick([...this.#victims.values()]);
    return this.hit(kind, find());
  }

  /** Kills or suspends the process, and returns whether it was there to be hit. */
  hit(kind, pid) {
    const [kills, stopMs] = [
      this.#random.next() < 0.75,
      this.#random.next() ** 2 * LONGEST_STOP_MS,
    ];
    if (
      !pid || this.#stopped.has(pid) ||
      !this.#signal(pid, kills ? "SIGKILL" : "SIGSTOP")
    ) return false;
    if (kills) this.kills[kind] = (this.kills[kind] ?? 0) + 1;
    else {
      this.stops++;
      const resumed = sleep(stopMs).then(() => {
        this.#signal(pid, "SIGCONT");
        this.#stopped.delete(pid);
      });
      this.#stopped.set(pid, resumed);
    }
    return true;
  }

  async allResumed() {
    await Promise.all(this.#stopped.values());
  }

  /** Keepers and agents outlive whoever started them, by design. */
  killStragglers() {
    for (const { pid } of this.processes()) this.#signal(pid, "SIGKILL");
  }

  /** Those of this soak that are alive. */
  processes() {
    return readdirSync("/proc").map(Number).filter((pid) => pid && this.#isOurs(pid))
      .map((pid) => ({ pid, line: this.commandLine(pid) }));
  }

  commandLine(pid) {
    return readIfAlive(`/proc/${pid}/cmdline`).replaceAll("\0", " ").trim();
  }

  /** The scratch home in its environment proves a process ours; a pid alone may have been reused. */
  #isOurs(pid) {
    return readIfAlive(`/proc/${pid}/environ`).split("\0").includes(
      `HOME=${this.#rig.root}`,
    );
  }

  #signal(pid, signal) {
    try {
      return this.#isOurs(pid) && process.kill(pid, signal);
    } catch {
      return false;
    }
  }
}
