import type { Tx } from "../store.ts";

/** What differs between engines when a bus is created or upgraded. */
export interface Dialect {
  /**
   * - `ID` is a primary key that counts up and never reuses a number.
   * - `ROW` saves a page at each commit, but reuses the highest number if that row is removed: no reply shows
   *   a task's or a result's, and pruning keeps the newest event.
   * - `INT` is a 64-bit integer. Times are milliseconds since 1970, and money is millionths of a dollar.
   * - `NAME` is text that sorts by bytes.
   */
  types: Record<"ID" | "ROW" | "INT" | "NAME", string>;
  /** The stored format: 0 for an empty database. Throws for one that is not a bus. */
  readFormat(tx: Tx): Promise<number>;
  writeFormat(tx: Tx, format: number): Promise<void>;
}

/** Brings a bus from one format to the next, inside the transaction that records the new format. */
export type Migration = (tx: Tx, dialect: Dialect) => Promise<void>;

/** Runs each statement, with the dialect's types in place of `{ID}`, `{ROW}`, `{INT}` and `{NAME}`. */
export async function runStatements(tx: Tx, { types }: Dialect, statements: string[]): Promise<void> {
  for (const statement of statements) {
    await tx.run(statement.replace(/\{(ID|ROW|INT|NAME)\}/g, (_, type: keyof typeof types) => types[type]));
  }
}
