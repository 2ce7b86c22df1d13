// Statements made from an object, whose keys are the columns. Tables and keys come from iab's code, never from input.
import type { Param } from "./store.ts";

type Columns = Record<string, Param>;
type Statement = [sql: string, ...params: Param[]];

export function insertInto(table: string, row: Columns): Statement {
  const names = Object.keys(row);
  return [`INSERT INTO ${table} (${names}) VALUES (${names.map(() => "?")})`, ...Object.values(row)];
}

/** Inserts the row, or updates the one that has the same value in the column `key`. */
export function upsert(table: string, key: string, row: Columns): Statement {
  const [insert, ...params] = insertInto(table, row);
  const changes = Object.keys(row).filter((name) => name !== key).map((name) => `${name} = excluded.${name}`);
  return [`${insert} ON CONFLICT (${key}) DO UPDATE SET ${changes.join(", ")}`, ...params];
}

/** Sets `changes` in the rows that have all the values in `where`, and returns those rows. */
export function update(table: string, changes: Columns, where: Columns): Statement {
  const equalities = (columns: Columns) => Object.keys(columns).map((name) => `${name} = ?`);
  return [
    `UPDATE ${table} SET ${equalities(changes).join(", ")} WHERE ${
      equalities(where).join(" AND ")
    } RETURNING *`,
    ...Object.values(changes),
    ...Object.values(where),
  ];
}
