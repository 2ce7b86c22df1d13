// Notices when the bus's file is removed or replaced while it is open. SQLite would go on using the old file, and
// report success for commits that nobody will ever read. "The log" here is SQLite's write-ahead log, the `-wal` file.
import { type BigIntStats, closeSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { BusError } from "../base/errors.ts";

const WAL_MODE = 2;

// Closing any descriptor of a file drops all of the process's POSIX locks on it, SQLite's included. So the
// descriptor that reads a header is shared, and stays open as long as any connection to that file.
const descriptors = new Map<string, { fd: number; users: number }>();

/** Thrown before a transaction does any work, if the open files are no longer the bus. */
export class FilesChanged extends BusError {
  constructor(path: string) {
    super("storage", `the bus ${path} was replaced while it was open. Nothing was changed. Repeat this.`);
  }
}

export class OpenFiles {
  readonly #path: string;
  readonly #logPath: string;
  readonly #id: string;
  /** Set once the connection has its write-ahead log. */
  #logId: string | undefined;

  /** `path` is the bus's name, and `file` is where it leads. Call this before SQLite opens the file. */
  constructor(path: string, file: string) {
    [this.#path, this.#logPath] = [path, `${file}-wal`];
    const hasLog = !!statOf(this.#logPath)?.size;
    const known = idOf(statOf(file));
    const descriptor = descriptors.get(known!) ?? { fd: openSync(file, "r"), users: 0 };
    this.#id = descriptor.users > 0 ? known! : idOf(fstatSync(descriptor.fd, { bigint: true }))!;
    descriptor.users++;
    descriptors.set(this.#id, descriptor);
    // A backup is not in WAL mode, so a log beside one belongs to the file that it has replaced.
    if (hasLog && this.#header()?.isWal === false) {
      this.close();
      throw foreignLog(path);
    }
  }

  /** Remembers which file is the log. Returns false if there is none yet. */
  noteLog(): boolean {
    this.#logId = idOf(statOf(this.#logPath));
    return this.#logId !== undefined;
  }

  /** Whether the name now leads to another file, or to none. */
  areMoved(): boolean {
    return idOf(statOf(this.#path)) !== this.#id;
  }

  /** Whether the bus or its log was removed, replaced or overwritten. `schemaVersion` is what the connection sees. */
  areChanged(schemaVersion: () => number): boolean {
    if (this.areMoved()) return true;
    if (this.#logId === undefined) return false;
    if (idOf(statOf(this.#logPath)) !== this.#logId) return true;
    // `cp` over the file keeps its inode, but shows in the header. A backup has a higher schema version than its
    // bus had, whereas the bus's own file is never ahead of what the connection sees.
    const header = this.#header();
    return !header?.isWal || header.schemaVersion > schemaVersion();
  }

  /** Called once the files have changed. Throws unless what is now at the bus's path is safe to open. */
  requireSuccessor(): void {
    requireBusFile(this.#path);
    const log = statOf(this.#logPath);
    if (log?.size && idOf(log) === this.#logId) throw foreignLog(this.#path);
  }

  /** Call this after SQLite has closed the file. */
  close(): void {
    const descriptor = descriptors.get(this.#id)!;
    if (--descriptor.users > 0) return;
    descriptors.delete(this.#id);
    closeSync(descriptor.fd);
  }

  #header(): { isWal: boolean; schemaVersion: number } | undefined {
    const header = Buffer.alloc(44);
    if (readSync(descriptors.get(this.#id)!.fd, header, 0, header.length, 0) < header.length) {
      return undefined;
    }
    return { isWal: header[18] === WAL_MODE, schemaVersion: header.readUInt32BE(40) };
  }
}

/**
 * Throws if the bus's file is gone. No empty one is made in its place, since someone may be about to restore
 * a backup.
 */
export function requireBusFile(path: string): void {
  if (statOf(path)?.size) return;
  throw new BusError(
    "storage",
    `the bus ${path} was removed while it was open. Nothing was changed. Put a backup there with ` +
      "iab restore FILE, or restart this program to begin an empty bus.",
  );
}

function foreignLog(path: string): BusError {
  return new BusError(
    "storage",
    `the bus ${path} was replaced, but the -wal file beside it belongs to the earlier one and would damage it. ` +
      "Nothing was changed. Put the backup in place with: iab restore FILE",
  );
}

function statOf(path: string): BigIntStats | undefined {
  return statSync(path, { bigint: true, throwIfNoEntry: false });
}

function idOf(stats: BigIntStats | undefined): string | undefined {
  return stats && `${stats.dev}:${stats.ino}`;
}
