// Statements made from an object, whose keys are the columns. Tables and keys come from iab's code, never from input.
import type { Param } from "./store.ts";

type Columns = Record<string, Param>;
type Statement = [sql: string, ...params: Param[]];

export function insertInto(table: string, row: Columns): Statement {
  const names = Object.keys(row);
  return [`INSERT INTO ${table} (${names}) VALUES (${names.map(() => "?")})`, ...Object.values(row)];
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
