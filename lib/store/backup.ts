import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { BusError, messageOf } from "../base/errors.ts";
import { openDatabase } from "./sqlite-driver.ts";

const LOCK_WAIT_MS = 15_000;

/**
 * Copies one snapshot of a SQLite bus while others go on writing, and returns the copy's size.
 * The file appears under its name only once it is whole and checked.
 */
export function backUp(busPath: string, target: string): number {
  if (existsSync(target) || ["-wal", "-shm", "-journal", "-bell"].some((end) => target === busPath + end)) {
    throw new BusError("conflict", `${target} is taken, and a backup overwrites nothing. Name a new file.`);
  }
  const draft = `${target}.${process.pid}.partial`;
  let file: number | undefined;
  try {
    // SQLite fills an empty file, which lets it be private from the start.
    file = openSync(draft, "wx", 0o600);
    copySnapshot(busPath, draft);
    verify(draft);
    fsyncSync(file);
    closeSync(file);
    file = -1;
    renameSync(draft, target);
    return statSync(target).size;
  } catch (error) {
    if (file !== undefined && file >= 0) closeSync(file);
    if (file !== undefined) rmSync(draft, { force: true });
    throw new BusError(
      "storage",
      `no backup was written to ${target} (${messageOf(error)}). The bus is unchanged. ` +
        "Name a file in a folder that exists, can be written and has room.",
      { cause: error },
    );
  }
}

/** Backs a bus up beside itself, under a name that gives its format and the time, and returns that path. */
export function backUpBeforeUpgrade(busPath: string, format: number): string {
  const target = `${busPath}.format-${format}.${timeStamp()}.bak`;
  try {
    backUp(busPath, target);
    return target;
  } catch (error) {
    const cause = error instanceof Error && error.cause || error;
    throw new BusError(
      "storage",
      `the bus ${busPath} was not upgraded, since it could not be backed up first (${messageOf(cause)}). ` +
        "It is unchanged. Make room in its folder for a copy of it, and repeat this.",
      { cause },
    );
  }
}

export function timeStamp(): string {
  return new Date().toISOString().replace(/[-:.]/g, "");
}

function copySnapshot(busPath: string, draft: string): void {
  const bus = openDatabase(busPath);
  try {
    bus.exec(`PRAGMA busy_timeout = ${LOCK_WAIT_MS}`);
    bus.prepare("VACUUM INTO ?").run(draft);
  } finally {
    bus.close();
  }
}

function verify(path: string): void {
  const copy = openDatabase(path);
  try {
    const verdict = copy.prepare("PRAGMA quick_check(1)").get()?.quick_check;
    if (verdict !== "ok") throw new Error(`the copy is damaged: ${verdict}`);
  } finally {
    copy.close();
  }
}
