// One connection to a SQLite bus. It runs transactions one at a time, and waits for the write lock.
import type { DatabaseSync, StatementSync } from "node:sqlite";
import { BusError } from "../base/errors.ts";
import { SerialQueue } from "../base/serial-queue.ts";
import { SECOND, sleep, startTimer } from "../base/time.ts";
import { backUpBeforeUpgrade } from "./backup.ts";
import { Doorbell } from "./doorbell.ts";
import { checkFormat, migrate, type MigrateOptions, refuseNewerFormat } from "./migrate.ts";
import type { Dialect } from "./migrations/migration.ts";
import { FilesChanged, OpenFiles } from "./open-files.ts";
import { MIGRATIONS } from "./schema.ts";
import { closeWithoutCheckpoint, explainFailure, isBusy, LOCK_WAIT, openDatabase } from "./sqlite-driver.ts";
import type { Param, Store, Tx, WriteOptions } from "./store.ts";

/** The path of an empty bus that is never stored. */
export const IN_MEMORY = ":memory:";

/** The path at which SQLite makes a file of its own, and removes it afterwards. */
export const TEMPORARY = "";
// A commit changes a few bytes in each of about ten pages and writes them whole, so a new bus gets small ones.
const SETTINGS = `PRAGMA page_size = 1024; PRAGMA journal_mode = WAL;
  PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 10000000`;
const POLL_WITHOUT_DOORBELL = 100;
// SQLite's lock has no queue. For fairness, a process that has made GREEDY_STREAK writes in a row, each within
// STREAK_GAP ms of the last, waits STAND_BACK ms when it next finds the lock taken.
const GREEDY_STREAK = 4;
const STREAK_GAP = 2;
const STAND_BACK = 12;

export interface SqliteOptions extends MigrateOptions {
  trustFileSystem?: boolean;
  lockWaitMs?: number;
}

export class SqliteStore implements Store {
  readonly label: string;
  readonly #doorbell: Doorbell | undefined;
  readonly #file: string;
  readonly #files: OpenFiles | undefined;
  readonly #options: SqliteOptions;
  readonly #database: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  readonly #listeners = new Set<() => void>();
  readonly #transactions = new SerialQueue();
  /** The newest format that this process knows. Set once the bus has its tables. */
  #format: number | undefined;
  #streak = 0;
  #wroteAt = 0;
  #closed = false;
  #filesAreChanged = false;

  constructor(label: string, file: string, options: SqliteOptions) {
    this.label = label;
    this.#doorbell = file === IN_MEMORY || file === TEMPORARY ? undefined : new Doorbell(file);
    this.#options = options;
    this.#file = file;
    this.#files = this.#doorbell && new OpenFiles(label, file);
    try {
      this.#database = openDatabase(file);
    } catch (error) {
      this.#files?.close();
      throw error;
    }
  }

  async prepare(dialect: Dialect): Promise<void> {
    const { migrations = MIGRATIONS } = this.#options;
    const format = await this.read((tx) => checkFormat(tx, this.label, dialect, migrations));
    // Not only when the bus is new: a restored copy may have lost the mode.
    await this.#retryWhileBusy(() => this.#database.exec(SETTINGS));
    if (format < migrations.length) {
      await migrate(this, dialect, this.#options, (from) => backUpBeforeUpgrade(this.#file, from));
    }
    // A file that has only just entered WAL mode gets its log at the next read.
    if (this.#files && !this.#files.noteLog()) {
      await this.read((tx) => tx.get("PRAGMA user_version"));
      this.#files.noteLog();
    }
    this.#format = migrations.length;
  }

  read<T>(work: (tx: Tx) => Promise<T>): Promise<T> {
    return this.#inTurn(() => this.#transact("read", work));
  }

  write<T>(work: (tx: Tx) => Promise<T>, { durable = true, dryRun }: WriteOptions = {}): Promise<T> {
    return this.#inTurn(() => {
      const synchronous = durable && this.#options.sync !== "normal" ? "FULL" : "NORMAL";
      this.#database.exec(`PRAGMA synchronous = ${synchronous}`);
      if (Date.now() - this.#wroteAt > STREAK_GAP) this.#streak = 0;
      return this.#transact(dryRun ? "dry-run" : "write", work);
    });
  }

  onChange(listener: () => void, pollMs: number): Promise<() => void> {
    const stopListening = this.#doorbell?.listen(listener);
    let seen: unknown;
    const poll = () => {
      try {
        const version = this.#pragma("data_version");
        if (version !== seen || this.#hasLostFiles()) listener();
        seen = version;
      } catch {
        // The listener's own read reports what is wrong.
        listener();
      }
      timer = schedule();
    };
    const schedule = () => startTimer(poll, stopListening ? pollMs : Math.min(pollMs, POLL_WITHOUT_DOORBELL));
    let timer = schedule();
    this.#listeners.add(listener);
    return Promise.resolve(() => {
      this.#listeners.delete(listener);
      clearTimeout(timer);
      stopListening?.();
    });
  }

  async close(): Promise<void> {
    await this.#transactions.idle();
    if (this.#closed) return;
    this.#closed = true;
    // At its close SQLite copies its log into the file, unless that has moved.
    if (this.#hasLostFiles() && !this.#files!.areMoved()) {
      closeWithoutCheckpoint(this.#database, this.#file);
    } else this.#database.close();
    this.#files?.close();
  }

  #hasLostFiles(): boolean {
    return this.#filesAreChanged ||= this.#files?.areChanged(this.#schemaVersion) ?? false;
  }

  #schemaVersion = (): number => {
    try {
      return this.#pragma("schema_version");
    } catch {
      // Whatever is wrong, the transaction reports it.
      return Infinity;
    }
  };

  #requireFiles(): void {
    if (!this.#hasLostFiles()) return;
    if (!this.#closed) this.#files!.requireSuccessor();
    throw new FilesChanged(this.label);
  }

  /** Transactions share one connection, so they must not interleave. */
  #inTurn<T>(attempt: () => Promise<T>): Promise<T> {
    return this.#transactions.run(() =>
      this.#retryWhileBusy(() => {
        if (this.#filesAreChanged) this.#requireFiles();
        return attempt();
      })
    );
  }

  /**
   * Waits for the lock. SQLite's own busy handler blocks the event loop, and its growing delays starve the
   * longest waiter.
   */
  async #retryWhileBusy<T>(attempt: () => T | Promise<T>): Promise<T> {
    const { lockWaitMs = LOCK_WAIT } = this.#options;
    for (let waited = 0;;) {
      try {
        return await attempt();
      } catch (error) {
        if (!isBusy(error)) throw explainFailure(error, this.label);
      }
      if (waited >= lockWaitMs) {
        throw new BusError(
          "unavailable",
          `the bus ${this.label} stayed locked for ${lockWaitMs / SECOND} s. Nothing was changed. ` +
            "A process that is stopped inside a write (Ctrl-Z, a debugger, an open sqlite3 transaction) " +
            "blocks all writers: resume or end it, and repeat this.",
        );
      }
      const before = Date.now();
      // After several writes in a row, pause for longer, so that other processes get the lock.
      const pause = this.#streak >= GREEDY_STREAK ? STAND_BACK : waited < 3 * SECOND ? Math.random() * 2 : 20;
      this.#streak = 0;
      await sleep(pause);
      // Time that this process itself spent suspended says nothing about the lock.
      waited += Math.min(Math.max(Date.now() - before, 0), 100);
    }
  }

  async #transact<T>(kind: "read" | "write" | "dry-run", work: (tx: Tx) => Promise<T>): Promise<T> {
    const writable = kind !== "read";
    let rang = false;
    try {
      try {
        this.#statement(writable ? "BEGIN IMMEDIATE" : "BEGIN").run();
      } finally {
        // Checked after BEGIN, since a restore holds the write lock too. If BEGIN failed, this may say why.
        this.#requireFiles();
      }
      if (this.#format !== undefined) {
        refuseNewerFormat(this.label, this.#pragma("user_version"), this.#format);
      }
      const result = await work({
        now: (this.#options.clock ?? Date.now)(),
        writable,
        all: (sql, ...params) => Promise.resolve(this.#rows(sql, params)),
        get: <Row>(sql: string, ...params: Param[]) => {
          const row = this.#statement(sql).get(...params);
          return Promise.resolve(row && { ...row } as Row);
        },
        run: (sql, ...params) => Promise.resolve(Number(this.#statement(sql).run(...params).changes)),
        insert: (sql, ...params) =>
          Promise.resolve(Number(this.#statement(sql).run(...params).lastInsertRowid)),
        ring: () => void (rang = true),
      });
      this.#statement(kind === "dry-run" ? "ROLLBACK" : "COMMIT").run();
      if (writable) [this.#streak, this.#wroteAt] = [this.#streak + 1, Date.now()];
      if (rang && kind !== "dry-run") this.#ring();
      return result;
    } catch (error) {
      try {
        this.#database.exec("ROLLBACK");
      } catch {
        // After some failures, such as a full disk, SQLite has rolled back by itself.
      }
      throw error;
    }
  }

  #ring(): void {
    this.#doorbell?.ring();
    for (const listener of this.#listeners) listener();
  }

  /** The driver's rows have no prototype, so they are copied into ordinary objects. */
  #rows<Row>(sql: string, params: Param[]): Row[] {
    return this.#statement(sql).all(...params).map((row) => ({ ...row } as Row));
  }

  #pragma(name: string): number {
    return Number(this.#statement(`PRAGMA ${name}`).get()![name]);
  }

  /** Each statement is compiled once. */
  #statement(sql: string): StatementSync {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, statement = this.#database.prepare(sql));
    return statement;
  }
}
