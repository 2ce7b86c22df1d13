// Reading a bus of an older format without upgrading it. The rules know only the newest format, so they get a
// private copy that has been migrated. Making it takes no lock, and what they write to it is thrown away.
import { SerialQueue } from "../base/serial-queue.ts";
import { monotonicMs, SECOND } from "../base/time.ts";
import type { MigrateOptions } from "./migrate.ts";
import type { Dialect, Migration } from "./migrations/migration.ts";
import { MIGRATIONS } from "./schema.ts";
import type { Param, Store, StoreOptions, Tx } from "./store.ts";

/** A copy is kept at least this many times as long as it took to make, which limits the cost of a large bus. */
const KEEP_FACTOR = 5;
/** Presence and locks change without a journal row, so even a quiet bus is copied again this often. */
const QUIET_REFRESH = 5 * SECOND;
const ROWS_AT_ONCE = 200;

export interface PreviewSource {
  store: Store;
  dialect: Dialect;
  /** Set for a SQLite bus, which SQLite can copy much faster than row by row. */
  file?: string;
}

/** Opens an empty SQLite database that no other process sees and that vanishes when it is closed. */
type OpenPrivate = (options: StoreOptions) => { store: Store; dialect: Dialect };

interface Copy {
  store: Store;
  journalEnd: number | null;
  madeAt: number;
  tookMs: number;
}

/** Follows the bus as it changes, and reads the bus itself once another process has upgraded it. */
export class Preview implements Store {
  readonly label: string;
  readonly #source: PreviewSource;
  readonly #migrations: readonly Migration[];
  readonly #openPrivate: OpenPrivate;
  readonly #turns = new SerialQueue();
  #copy: Copy | undefined;
  #isUpgraded = false;

  constructor(source: PreviewSource, { migrations = MIGRATIONS }: MigrateOptions, openPrivate: OpenPrivate) {
    this.label = source.store.label;
    this.#source = source;
    this.#migrations = migrations;
    this.#openPrivate = openPrivate;
  }

  read: Store["read"] = (work) => this.#turns.run(async () => (await this.#current()).read(work));

  write: Store["write"] = (work, options) =>
    this.#turns.run(async () => (await this.#current()).write(work, options));

  /** Also polls, since a ring may come while the copy is too young to be replaced. */
  async onChange(listener: () => void, pollMs: number): Promise<() => void> {
    const disarm = await this.#source.store.onChange(listener, pollMs);
    const poll = setInterval(() => this.#isUpgraded || listener(), Math.min(pollMs, SECOND));
    return () => {
      clearInterval(poll);
      disarm();
    };
  }

  async close(): Promise<void> {
    await this.#turns.idle();
    await this.#copy?.store.close();
    await this.#source.store.close();
  }

  async #current(): Promise<Store> {
    const age = monotonicMs() - (this.#copy?.madeAt ?? 0);
    const isYoung = this.#copy && age < KEEP_FACTOR * this.#copy.tookMs;
    if (!this.#isUpgraded && !isYoung) await this.#refresh(age);
    return this.#copy?.store ?? this.#source.store;
  }

  async #refresh(age: number): Promise<void> {
    const { format, journalEnd, now } = await this.#look();
    this.#isUpgraded = format === this.#migrations.length;
    if (!this.#isUpgraded && this.#copy?.journalEnd === journalEnd && age < QUIET_REFRESH) return;
    await this.#copy?.store.close();
    this.#copy = undefined;
    if (this.#isUpgraded) return;
    const began = monotonicMs();
    // Only the bus's clock counts, and it may be a server's.
    const offset = now - Date.now();
    const { store, dialect } = this.#openPrivate({ clock: () => Date.now() + offset, sync: "normal" });
    const migrate = (from: number, to?: number) =>
      store.write(async (tx) => {
        for (const migration of this.#migrations.slice(from, to)) await migration(tx, dialect);
      });
    try {
      await migrate(0, format);
      await copyTables(this.#source, store);
      await migrate(format);
      this.#copy = { store, journalEnd, madeAt: monotonicMs(), tookMs: monotonicMs() - began };
    } catch (error) {
      await store.close();
      // Another process may have upgraded the bus while it was being copied.
      if ((await this.#look()).format === format) throw error;
      await this.#refresh(age);
    }
  }

  #look() {
    return this.#source.store.read(async (tx) => ({
      format: await this.#source.dialect.readFormat(tx),
      journalEnd: (await tx.get<{ seq: number | null }>("SELECT MAX(seq) AS seq FROM events"))!.seq,
      now: tx.now,
    }));
  }
}

/** Fills the empty tables of `target` from one snapshot of the bus. */
async function copyTables({ store, file }: PreviewSource, target: Store): Promise<void> {
  // Not `write`, which would also take the write lock of an attached bus.
  await target.read(async (copy) => {
    const tables = await copy.all<{ name: string }>(
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
    );
    if (file === undefined) {
      return store.read(async (bus) => {
        for (const { name } of tables) await copyRows(bus, copy, name);
      });
    }
    // The transaction is repeated if the bus is busy, and a rollback does not detach it.
    if (!await copy.get("SELECT 1 FROM pragma_database_list WHERE name = 'bus'")) {
      await copy.run("ATTACH ? AS bus", file);
    }
    for (const { name } of tables) await copy.run(`INSERT INTO main.${name} SELECT * FROM bus.${name}`);
  });
  if (file !== undefined) await target.read((copy) => copy.run("DETACH bus"));
}

/** In pages by primary key, so that a large table never has to fit in memory. */
async function copyRows(bus: Tx, copy: Tx, table: string): Promise<void> {
  const columns = await copy.all<{ name: string; pk: number }>(`PRAGMA table_info(${table})`);
  const names = columns.map(({ name }) => name);
  const key = columns.filter(({ pk }) => pk > 0).sort((a, b) => a.pk - b.pk).map(({ name }) => name);
  const insert = `INSERT INTO ${table} VALUES (${names.map(() => "?")})`;
  let after: Param[] = [];
  for (;;) {
    const rows = await bus.all<Record<string, Param>>(
      `SELECT * FROM ${table} ${after.length > 0 ? `WHERE (${key}) > (${key.map(() => "?")})` : ""}
       ORDER BY ${key} LIMIT ${ROWS_AT_ONCE}`,
      ...after,
    );
    for (const row of rows) await copy.run(insert, ...names.map((name) => row[name]!));
    if (rows.length < ROWS_AT_ONCE) return;
    after = key.map((name) => rows.at(-1)![name]!);
  }
}
