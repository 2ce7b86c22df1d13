// Watching SQLite's own files misses commits, so writers touch a file of their own after each one.
import { closeSync, constants, openSync, watch, writeSync } from "node:fs";

// More rings than this in one period are a flood.
const RINGS_PER_PERIOD = 4;
const PERIOD = 10;

export function doorbellPath(busPath: string): string {
  return `${busPath}-bell`;
}

export function ringDoorbell(busPath: string): void {
  try {
    const bell = openBell(busPath);
    try {
      writeSync(bell, "!");
    } finally {
      closeSync(bell);
    }
  } catch {
    // The commit stands, and the listeners' poll finds it.
  }
}

/** Returns the function that stops listening, or undefined if this system has no watch to give. */
export function listenToDoorbell(busPath: string, listener: () => void): (() => void) | undefined {
  try {
    closeSync(openBell(busPath));
    const { ring, cancel } = dampened(listener);
    const watcher = watch(doorbellPath(busPath), ring).on("error", () => watcher.close());
    return () => {
      cancel();
      watcher.close();
    };
  } catch {
    return undefined;
  }
}

/**
 * Passes rings on at once, but in a flood only one a period. Listeners that read at every commit take the
 * writer's CPU, and leave SQLite no moment without a reader in which to start its log again.
 */
function dampened(listener: () => void) {
  let [periodStart, rings] = [0, 0];
  let held: ReturnType<typeof setTimeout> | undefined;
  const release = () => {
    [held, periodStart] = [undefined, Date.now()];
    listener();
  };
  const ring = () => {
    if (held) return;
    if (Math.abs(Date.now() - periodStart) > PERIOD) [periodStart, rings] = [Date.now(), 0];
    if (++rings <= RINGS_PER_PERIOD) listener();
    else held = setTimeout(release, PERIOD);
  };
  return { ring, cancel: () => clearTimeout(held) };
}

function openBell(busPath: string): number {
  return openSync(doorbellPath(busPath), constants.O_WRONLY | constants.O_CREAT, 0o600);
}
