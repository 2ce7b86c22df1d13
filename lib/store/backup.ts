import {
  closeSync,
  existsSync,
  fsyncSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { BusError, messageOf } from "../base/errors.ts";
import { withDatabase } from "./sqlite-driver.ts";

/** Copies a SQLite bus to a new file, and returns the copy's size. */
export function backUp(busPath: string, target: string): number {
  if (existsSync(target) || ["-wal", "-shm", "-journal", "-bell"].some((end) => target === busPath + end)) {
    throw new BusError("conflict", `${target} is taken, and a backup overwrites nothing. Name a new file.`);
  }
  try {
    copyChecked(busPath, target);
    return statSync(target).size;
  } catch (error) {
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
    copyChecked(busPath, target);
    return target;
  } catch (error) {
    throw new BusError(
      "storage",
      `the bus ${busPath} was not upgraded, since it could not be backed up first (${messageOf(error)}). ` +
        "It is unchanged. Make room in its folder for a copy of it, and repeat this.",
      { cause: error },
    );
  }
}

export function timeStamp(): string {
  return new Date().toISOString().replace(/[-:.]/g, "");
}

/** Copies one snapshot while others go on writing. The file appears under its name only once it is whole. */
export function copyChecked(busPath: string, target: string): void {
  const draft = `${target}.${process.pid}.partial`;
  // SQLite fills an empty file, which lets it be private from the start.
  writeFileSync(draft, "", { flag: "wx", mode: 0o600 });
  try {
    withDatabase(busPath, {}, (bus) => bus.prepare("VACUUM INTO ?").run(draft));
    const verdict = withDatabase(
      draft,
      {},
      (copy) => copy.prepare("PRAGMA quick_check(1)").get()?.quick_check,
    );
    if (verdict !== "ok") throw new Error(`the copy is damaged: ${verdict}`);
    const file = openSync(draft, "r+");
    try {
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    renameSync(draft, target);
  } finally {
    rmSync(draft, { force: true });
  }
}
