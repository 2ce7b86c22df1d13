// A source is first turned into a private bus of the newest format. Merging then has one kind of input, the source
// is held only briefly, and the rows lie in a temporary file instead of in memory.
import { createHash } from "node:crypto";
import { NEVER } from "../base/time.ts";
import type { Dialect } from "../store/migrations/migration.ts";
import { MIGRATIONS } from "../store/schema.ts";
import { openPrivateSqlite } from "../store/sqlite.ts";
import type { Param, Store, Tx } from "../store/store.ts";

export type Row = Record<string, Param>;

/** Something that the import did not copy as it was. */
export interface Change {
  what: string;
  how: string;
}

/** A power of two, as `insertRows` needs. */
const PAGE_ROWS = 128;
const PAGE_BYTES = 1024 * 1024;

export class Staging {
  readonly changes: Change[] = [];
  readonly store: Store;
  readonly #dialect: Dialect;
  readonly #hash = createHash("sha256");

  constructor() {
    ({ store: this.store, dialect: this.#dialect } = openPrivateSqlite({ sync: "normal" }));
  }

  note(what: string, how: string): void {
    this.changes.push({ what, how });
  }

  /** A hash of the staged rows, by which a repeated import is recognized. */
  get digest(): string {
    return this.#hash.copy().digest("hex").slice(0, 32);
  }

  async migrate(tx: Tx, from: number, to?: number): Promise<void> {
    for (const migration of MIGRATIONS.slice(from, to)) await migration(tx, this.#dialect);
  }

  /** Returns the function that adds a row which has these columns. */
  adder(tx: Tx, table: string, columns: string[]): (values: Param[]) => Promise<unknown> {
    const insert = `INSERT INTO ${table} (${columns}) VALUES (${columns.map(() => "?")})`;
    this.#hash.update(table);
    return (values) => {
      this.#hash.update(JSON.stringify(values));
      return tx.run(insert, ...values);
    };
  }
}

export async function tablesIn(staged: Tx): Promise<string[]> {
  const query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
  return (await staged.all<{ name: string }>(query)).map(({ name }) => name);
}

export function columnsIn(staged: Tx, table: string): Promise<{ name: string; type: string; pk: number }[]> {
  return staged.all("SELECT name, type, pk FROM pragma_table_info(?)", table);
}

/** A staged table in pages that are small in both rows and bytes. In `select` and `where` the table is `x`. */
export async function* pagesOf(
  staged: Tx,
  table: string,
  select = "x.*",
  where = "1",
): AsyncGenerator<Row[]> {
  const texts = (await columnsIn(staged, table)).filter(({ type }) => type === "TEXT");
  const size = ["0", ...texts.map(({ name }) => `COALESCE(OCTET_LENGTH(${name}), 0)`)].join(" + ");
  const from = `FROM ${table} x WHERE x.rowid > ? AND (${where}) ORDER BY x.rowid LIMIT ?`;
  for (let after = -NEVER;;) {
    const sizes = await staged.all<{ id: number; size: number }>(
      `SELECT x.rowid AS id, ${size} AS size ${from}`,
      after,
      PAGE_ROWS,
    );
    if (sizes.length === 0) return;
    let bytes = 0;
    const fitting = sizes.filter(({ size }, index) => (bytes += size) <= PAGE_BYTES || index === 0);
    yield await staged.all<Row>(`SELECT ${select} ${from}`, after, fitting.length);
    after = fitting.at(-1)!.id;
  }
}

/** Inserts rows in batches of a few fixed sizes, since both engines keep each statement that they compile. */
export async function insertRows(tx: Tx, table: string, rows: Row[]): Promise<void> {
  for (let done = 0, size = PAGE_ROWS; done < rows.length; done += size) {
    while (done + size > rows.length) size /= 2;
    const columns = Object.keys(rows[0]!);
    await tx.run(
      `INSERT INTO ${table} (${columns}) VALUES ${Array(size).fill(`(${columns.map(() => "?")})`)}`,
      ...rows.slice(done, done + size).flatMap((row) => Object.values(row)),
    );
  }
}

/** Leaves room for a number within the 128 characters of an id. */
const LONGEST_STEM = 120;

/** The first of `stem`, `stem-2`, `stem-3` and so on that is not taken. */
export async function firstFree(
  stem: string,
  isTaken: (name: string) => boolean | Promise<boolean>,
): Promise<string> {
  const short = [...stem].slice(0, LONGEST_STEM).join("");
  for (let number = 1;; number++) {
    const name = number === 1 ? short : `${short}-${number}`;
    if (!await isTaken(name)) return name;
  }
}
