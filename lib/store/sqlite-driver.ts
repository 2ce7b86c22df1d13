// The quirks of `node:sqlite` on Node and Deno stay in this file.
import { dirname } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { BusError, messageOf, systemCode } from "../base/errors.ts";
import { OTHER_TOOL } from "../base/names.ts";
import { shellWord } from "../base/shell.ts";
import { SECOND } from "../base/time.ts";

/** How long to wait for another process's lock. */
export const LOCK_WAIT = 15 * SECOND;

export function openDatabase(path: string, options: { readOnly?: boolean } = {}): DatabaseSync {
  const emitWarning = process.emitWarning;
  // Node 22 announces at load that the module is experimental.
  process.emitWarning = () => {};
  try {
    const database = new (process.getBuiltinModule("node:sqlite").DatabaseSync)(path, options);
    // On macOS a plain fsync stops at the drive's cache. Other systems ignore this.
    database.exec("PRAGMA fullfsync = ON");
    return database;
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** Opens a file for one piece of work, which waits for other processes' locks, and closes it again. */
export function withDatabase<T>(
  path: string,
  options: { readOnly?: boolean },
  work: (database: DatabaseSync) => T,
): T {
  const database = openDatabase(path, options);
  try {
    database.exec(`PRAGMA busy_timeout = ${LOCK_WAIT}`);
    return work(database);
  } finally {
    database.close();
  }
}

/**
 * Closes a database without copying its write-ahead log into the file. SQLite does that when the last connection
 * closes, so a read-only one, which cannot, is opened and closed last.
 */
export function closeWithoutCheckpoint(database: DatabaseSync, file: string): void {
  const last = openDatabase(file, { readOnly: true });
  try {
    last.exec("BEGIN; PRAGMA user_version");
  } catch {
    // Only the read's lock matters, and a read that the log does not fit fails after taking it.
  }
  database.close();
  last.close();
}

// Errors are told apart by SQLite's fixed messages, since Deno leaves the code off some of them.
export function isBusy(error: unknown): boolean {
  return !(error instanceof BusError) && /database is locked|locking protocol/.test(messageOf(error));
}

/** A query that finds a row in a database of inter-agent-bus. */
export const IS_OTHER_TOOL = `SELECT 1 FROM pragma_table_info('tasks') WHERE name = 'task_id'
  AND EXISTS (SELECT 1 FROM pragma_table_info('agents') WHERE name = 'registered_at')
  AND EXISTS (SELECT 1 FROM pragma_table_info('results'))`;

export function notImported(path: string): BusError {
  return new BusError(
    "storage",
    `${path} is a database of ${OTHER_TOOL}. It was left untouched. Stop naming it in --db, IAB_DB or ` +
      `ORCHESTRATOR_DB, and copy it into iab's own bus with: iab import ${shellWord(path)}`,
  );
}

export function notABus(path: string): BusError {
  return new BusError(
    "storage",
    `${path} is not an iab bus, or its header is damaged. It was left untouched. ` +
      "Name another file with --db or IAB_DB, or restore a backup.",
  );
}

/** Turns a failure of the file or the disk into an error that says what to do. Others pass through. */
export function explainFailure(error: unknown, path: string): unknown {
  if (error instanceof BusError) return error;
  const cause = `${systemCode(error)} ${messageOf(error)}`;
  const storage = (message: string) => new BusError("storage", message, { cause: error });
  if (/file is not a database/.test(cause)) return notABus(path);
  if (/malformed|unsupported file format/.test(cause)) {
    return storage(
      `the bus ${path} is damaged. Nothing was written. Restore a backup, ` +
        "or move the file aside and salvage it with sqlite3's .recover command.",
    );
  }
  if (/disk is full|ENOSPC|EDQUOT|EFBIG/.test(cause)) {
    return storage(
      `the disk that holds ${path} is full. Nothing was changed. Free some space and repeat this.`,
    );
  }
  if (/disk I\/O error/.test(cause)) {
    return storage(
      `the disk that holds ${path} refused a read or write; it may be full. Nothing was changed. ` +
        "Free some space, or check the disk, and repeat this.",
    );
  }
  if (/readonly database|unable to open database|EACCES|EPERM|EROFS/.test(cause)) {
    return storage(
      `the bus ${path} cannot be written: its folder or file is read-only here. Nothing was changed. ` +
        `In a client's sandbox, allow writing to ${dirname(path)} (Codex: --add-dir) or use the MCP tools; ` +
        "otherwise check the permissions and the free space.",
    );
  }
  if (/ENOTDIR|EEXIST|EISDIR|ENAMETOOLONG|ELOOP|ENOENT/.test(cause)) {
    return storage(`${path} cannot be a bus file (${messageOf(error)}). Name a file with --db or IAB_DB.`);
  }
  return error;
}
