// Watching SQLite's own files misses commits, so writers touch a file of their own after each one.
import { closeSync, constants, openSync, watch, writeSync } from "node:fs";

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
    const watcher = watch(doorbellPath(busPath), listener).on("error", () => watcher.close());
    return () => watcher.close();
  } catch {
    return undefined;
  }
}

function openBell(busPath: string): number {
  return openSync(doorbellPath(busPath), constants.O_WRONLY | constants.O_CREAT, 0o600);
}
