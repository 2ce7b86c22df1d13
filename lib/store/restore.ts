// Putting a backup in the place of a SQLite bus, also while other processes have it open.
import { existsSync, renameSync, rmSync, statSync } from "node:fs";
import type { DatabaseSync } from "node:sqlite";
import { BusError, type ErrorCode, messageOf } from "../base/errors.ts";
import { copyChecked, timeStamp } from "./backup.ts";
import { placeForBus } from "./bus-file.ts";
import { Doorbell } from "./doorbell.ts";
import { refuseNewerFormat } from "./migrate.ts";
import { MIGRATIONS } from "./schema.ts";
import { APPLICATION_ID } from "./sqlite.ts";
import { closeWithoutCheckpoint, isBusy, LOCK_WAIT, openDatabase, withDatabase } from "./sqlite-driver.ts";

/** Returns where the earlier bus is kept, if there was one. */
export function restore(backup: string, busPath: string, trustFileSystem: boolean): string | undefined {
  requireBackup(backup);
  const file = placeForBus(busPath, trustFileSystem);
  const stamp = timeStamp();
  const [draft, earlier] = [`${file}.${stamp}.restoring`, `${file}.before-restore.${stamp}.bak`];
  copyBackup(backup, draft);
  try {
    const hadBus = existsSync(file);
    // Under the write lock, no commit can go to the earlier files after they have been moved.
    let lock = hadBus ? lockIdleBus(file) : undefined;
    // Windows moves no file that is open, which keeps other writers out just as well.
    if (process.platform === "win32") lock = void lock?.close();
    try {
      if (existsSync(`${file}-wal`)) renameSync(`${file}-wal`, `${earlier}-wal`);
      if (hadBus) renameSync(file, earlier);
      rmSync(`${file}-shm`, { force: true });
      renameSync(draft, file);
    } catch (error) {
      if (existsSync(earlier)) renameSync(earlier, file);
      if (existsSync(`${earlier}-wal`)) renameSync(`${earlier}-wal`, `${file}-wal`);
      const cause = `the bus ${file} could not be replaced (${messageOf(error)})`;
      throw new BusError("storage", `${cause}. Stop what has it open, and repeat this.`);
    } finally {
      lock?.close();
    }
    new Doorbell(file).ring();
    return hadBus ? earlier : undefined;
  } finally {
    rmSync(draft, { force: true });
  }
}

function requireBackup(path: string): void {
  const refusal = (cause: string) =>
    new BusError("invalid", `${path} ${cause}. The bus is unchanged. Name a file that iab backup wrote.`);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw refusal("is not a file");
  let header;
  try {
    const query = "SELECT * FROM pragma_application_id, pragma_user_version";
    header = withDatabase(path, { readOnly: true }, (backup) => backup.prepare(query).get()!);
  } catch (error) {
    throw refusal(`cannot be read as a bus (${messageOf(error)})`);
  }
  if (header.application_id !== APPLICATION_ID) throw refusal("is not an iab bus");
  refuseNewerFormat(path, Number(header.user_version), MIGRATIONS.length);
}

function copyBackup(backup: string, draft: string): void {
  try {
    copyChecked(backup, draft);
  } catch (error) {
    throw new BusError(
      "storage",
      `${backup} could not be copied beside the bus (${messageOf(error)}). The bus is unchanged. ` +
        "Check that the backup is whole, and that the bus's folder has room for it.",
    );
  }
}

/** Refuses while a run is alive, since the restored bus would know nothing of it and launch its agent again. */
function lockIdleBus(file: string): DatabaseSync {
  const database = openDatabase(file);
  const refuse = (code: ErrorCode, message: string) => {
    closeWithoutCheckpoint(database, file);
    throw new BusError(code, message);
  };
  let run;
  try {
    database.exec(`PRAGMA busy_timeout = ${LOCK_WAIT}; BEGIN IMMEDIATE`);
    run = database.prepare("SELECT agent FROM runs WHERE ended_at IS NULL AND lock_until > ?").get(
      Date.now(),
    );
  } catch (error) {
    // Any other failure means a damaged bus, which is what a restore is for.
    if (isBusy(error)) {
      refuse("unavailable", `the bus ${file} stayed locked. End what is writing to it, and repeat this.`);
    }
  }
  if (run) {
    refuse("conflict", `a run of ${run.agent} is open. The bus is unchanged. First: iab stop ${run.agent}`);
  }
  return database;
}
