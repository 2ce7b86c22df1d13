// Reading a bus of an older format without upgrading it. The rules know only the newest format, so they get a
// private copy that has been migrated. Making it takes no lock, and what they write to it is thrown away.
import { SerialQueue } from "../base/serial-queue.ts";
import { SECOND } from "../base/time.ts";
import type { MigrateOptions } from "./migrate.ts";
import type { Dialect } from "./migrations/migration.ts";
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
  readonly #options: MigrateOptions;
  readonly #openPrivate: OpenPrivate;
  readonly #turns = new SerialQueue();
  #copy: Copy | undefined;
  #isUpgraded = false;

  constructor(source: PreviewSource, options: MigrateOptions, openPrivate: OpenPrivate) {
    this.label = source.store.label;
    this.#source = source;
    this.#options = options;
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
    const { store, dialect } = this.#source;
    if (this.#isUpgraded) return store;
    const age = performance.now() - (this.#copy?.madeAt ?? 0);
    if (this.#copy && age < KEEP_FACTOR * this.#copy.tookMs) return this.#copy.store;
    return await store.read(async (tx) => {
      const format = await dialect.readFormat(tx);
      const { journalEnd } = (await tx.get<Pick<Copy, "journalEnd">>(
        'SELECT MAX(seq) AS "journalEnd" FROM events',
      ))!;
      this.#isUpgraded = format === (this.#options.migrations ?? MIGRATIONS).length;
      if (!this.#isUpgraded && this.#copy?.journalEnd === journalEnd && age < QUIET_REFRESH) {
        return this.#copy.store;
      }
      await this.#copy?.store.close();
      this.#copy = undefined;
      if (this.#isUpgraded) return store;
      const began = performance.now();
      const copy = await this.#makeCopy(tx, format);
      this.#copy = { store: copy, journalEnd, madeAt: performance.now(), tookMs: performance.now() - began };
      return copy;
    });
  }

  async #makeCopy(bus: Tx, format: number): Promise<Store> {
    const { migrations = MIGRATIONS } = this.#options;
    const { file } = this.#source;
    // Only the bus's clock counts, and it may be a server's.
    const offset = bus.now - Date.now();
    const { store, dialect } = this.#openPrivate({ clock: () => Date.now() + offset, sync: "normal" });
    try {
      // `write` would also take the write lock of the attached bus.
      await store.read(async (copy) => {
        for (const migration of migrations.slice(0, format)) await migration(copy, dialect);
        if (file) await copy.run("ATTACH ? AS bus", file);
        const tables = await copy.all<{ name: string }>(
          "SELECT name FROM main.sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
        );
        for (const { name } of tables) {
          if (file) await copy.run(`INSERT INTO main.${name} SELECT * FROM bus.${name}`);
          else await copyRows(bus, copy, name);
        }
      });
      if (file) await store.read((copy) => copy.run("DETACH bus"));
      await store.write(async (copy) => {
        for (const migration of migrations.slice(format)) await migration(copy, dialect);
      });
      return store;
    } catch (error) {
      await store.close();
      throw error;
    }
  }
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
