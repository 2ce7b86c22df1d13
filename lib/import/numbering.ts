// Imported rows are numbered after the target's own, so an empty target keeps the source's numbers.
import type { Tx } from "../store/store.ts";
import { TABLE_RULES } from "./table-rules.ts";

/** By table, what is added to a staged row's number. */
export type Offsets = Record<string, number>;

export function numberedTables(): { table: string; number: string; identity?: string[] }[] {
  return Object.entries(TABLE_RULES).flatMap(([table, rule]) =>
    rule.kind === "numbered" ? { ...rule, table } : []
  );
}

/** Each table's highest number, counting pruned rows, which cursors may still point to. */
export async function offsetsIn(target: Tx, isPostgres: boolean): Promise<Offsets> {
  const offsets: Offsets = {};
  for (const { table, number } of numberedTables()) {
    const counter = isPostgres
      ? `pg_sequence_last_value(pg_get_serial_sequence('${table}', '${number}')::regclass)`
      : `(SELECT seq FROM sqlite_sequence WHERE name = '${table}')`;
    const found = await target.get<Record<"highest" | "counter", number | null>>(
      `SELECT (SELECT MAX(${number}) FROM ${table}) AS highest, ${counter} AS counter`,
    );
    offsets[table] = Math.max(found!.highest ?? 0, found!.counter ?? 0);
  }
  return offsets;
}

/** SQLite counts on from the highest number by itself. PostgreSQL has to be told. */
export async function advanceCounters(target: Tx, offsets: Offsets): Promise<void> {
  for (const { table, number } of numberedTables()) {
    await target.get(
      `SELECT setval(pg_get_serial_sequence('${table}', '${number}'), highest)
       FROM (SELECT MAX(${number}) AS highest FROM ${table}) AS found WHERE highest > ?`,
      offsets[table]!,
    );
  }
}

/** A staged expression for the number that a row of `table` has in the target. */
export function renumbered(offsets: Offsets, table: string, value: string): string {
  return `COALESCE((SELECT new FROM matches WHERE name = '${table}' AND old = ${value}), ${value} + ${
    offsets[table]
  })`;
}

/** A staged condition: the target does not have this row of `table` yet. */
export function isNew(table: string, value: string): string {
  return `NOT EXISTS (SELECT 1 FROM matches WHERE name = '${table}' AND old = ${value})`;
}
