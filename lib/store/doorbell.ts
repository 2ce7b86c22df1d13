// Watching SQLite's own files misses commits, so writers touch a file of their own after each one.
import { closeSync, constants, openSync, watch, writeSync } from "node:fs";

// More rings than this in one period are a flood.
const RINGS_PER_PERIOD = 4;
const PERIOD = 10;
// Not for ever: the file may have been removed and made anew. Windows reports a write only when the file is closed.
const KEPT_OPEN = process.platform === "win32" ? 0 : 100;

export class Doorbell {
  readonly path: string;
  #file: number | undefined;
  #openedAt = 0;
  readonly #rings = dampened(() => this.#touch());

  constructor(busPath: string) {
    this.path = `${busPath}-bell`;
  }

  ring(): void {
    this.#rings.ring();
  }

  #touch(): void {
    try {
      if (Math.abs(Date.now() - this.#openedAt) > KEPT_OPEN) this.#letGo();
      if (this.#file === undefined) [this.#file, this.#openedAt] = [this.#open(), Date.now()];
      writeSync(this.#file, "!", 0);
    } catch {
      // The commit stands, and the listeners' poll finds it.
    }
    if (KEPT_OPEN === 0) this.#letGo();
  }

  /** Returns the function that stops listening, or undefined if this system has no watch to give. */
  listen(listener: () => void): (() => void) | undefined {
    try {
      closeSync(this.#open());
      const { ring, cancel } = dampened(listener);
      const watcher = watch(this.path, ring).on("error", () => watcher.close());
      return () => {
        cancel();
        watcher.close();
      };
    } catch {
      return undefined;
    }
  }

  close(): void {
    if (this.#rings.cancel()) this.#touch();
    this.#letGo();
  }

  #letGo(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  #open(): number {
    return openSync(this.path, constants.O_WRONLY | constants.O_CREAT, 0o600);
  }
}

/**
 * Passes rings on at once, but in a flood only one a period. Listeners that read at every commit take the
 * writer's CPU, and leave SQLite no moment without a reader in which to start its log again.
 */
function dampened(listener: () => void) {
  let [periodStart, rings] = [0, 0];
  let held: ReturnType<typeof setTimeout> | undefined;
  const cancel = () => {
    const wasHeld = held !== undefined;
    clearTimeout(held);
    held = undefined;
    return wasHeld;
  };
  const release = () => {
    cancel();
    periodStart = Date.now();
    listener();
  };
  const ring = () => {
    const isNewPeriod = Math.abs(Date.now() - periodStart) > PERIOD;
    // A writer that never yields to the event loop would starve the timer.
    if (held) return void (isNewPeriod && release());
    if (isNewPeriod) [periodStart, rings] = [Date.now(), 0];
    if (++rings <= RINGS_PER_PERIOD) listener();
    else held = setTimeout(release, PERIOD);
  };
  /** `cancel` returns whether a ring was being held back. */
  return { ring, cancel };
}
