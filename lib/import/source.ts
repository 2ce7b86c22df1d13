// One read-only snapshot of a database that is to be imported. Nothing here can write to it.
import type { DatabaseSync } from "node:sqlite";
import { APPLICATION_ID } from "../store/sqlite.ts";
import { BusError, messageOf } from "../base/errors.ts";
import type { DatabaseLocation } from "../project/bus-location.ts";
import { kindAt } from "../project/folders.ts";
import { explainPostgresFailure } from "../store/postgres-errors.ts";
import { withoutPassword } from "../store/postgres-url.ts";
import { openDatabase } from "../store/sqlite-driver.ts";

/** `other` is the database of inter-agent-bus. */
type SourceKind = { kind: "iab"; format: number } | { kind: "other" };

export type Source = SourceKind & {
  label: string;
  /** Empty if there is no such table. */
  columnsOf(table: string): Promise<string[]>;
  rows(sql: string): AsyncIterable<Record<string, unknown>[]> | Iterable<Record<string, unknown>[]>;
  /** An expression for a column's UTF-8 bytes, since a driver may cut a text at NUL or mend it unseen. */
  bytesOf(column: string): string;
};

const POSTGRES_ROWS_AT_ONCE = 100;

/** A PostgreSQL database can hold both kinds. `isTarget` says that its iab bus is the one to import into. */
export function withSource<T>(
  location: DatabaseLocation,
  isTarget: boolean,
  work: (source: Source) => Promise<T>,
): Promise<T> {
  return location.kind === "sqlite"
    ? withFile(location.path, work)
    : withServer(location.url, isTarget, work);
}

async function withFile<T>(path: string, work: (source: Source) => Promise<T>): Promise<T> {
  if (kindAt(path) !== "file") {
    throw new BusError("not_found", `there is no file ${path}. Name a database file or a postgres:// URL.`);
  }
  let database: DatabaseSync | undefined;
  try {
    const open = database = openDatabase(path, { readOnly: true });
    open.exec("PRAGMA busy_timeout = 15000; BEGIN");
    const columnsOf = (table: string) =>
      Promise.resolve(
        open.prepare("SELECT name FROM pragma_table_info(?)").all(table).map(({ name }) => String(name)),
      );
    const header = open.prepare("SELECT * FROM pragma_application_id, pragma_user_version").get()!;
    const kind = header.application_id === APPLICATION_ID
      ? { kind: "iab" as const, format: Number(header.user_version) }
      : await otherKind(path, columnsOf);
    return await work({
      ...kind,
      label: path,
      columnsOf,
      bytesOf: (column) => `CAST(${column} AS BLOB)`,
      *rows(sql) {
        const statement = open.prepare(sql);
        statement.setReadBigInts(true);
        for (const row of statement.iterate()) yield [row];
      },
    });
  } catch (error) {
    if (error instanceof BusError) throw error;
    if (/file is not a database/.test(messageOf(error))) throw notImportable(path);
    if (
      !/malformed|unable to open|readonly database|is locked|disk I\/O|disk is full/.test(messageOf(error))
    ) throw error;
    throw new BusError(
      "storage",
      `${path} could not be read (${messageOf(error)}). Nothing was imported. If its folder is read-only, ` +
        "copy it with its -wal file to one that is not. Otherwise check the file, and the free space for temporary files.",
    );
  } finally {
    database?.close();
  }
}

async function withServer<T>(
  url: string,
  isTarget: boolean,
  work: (source: Source) => Promise<T>,
): Promise<T> {
  const label = withoutPassword(url);
  const pool = (await import("../store/postgres.ts")).openPool(url, label);
  try {
    const session = await pool.reserve();
    await session.unsafe("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    const columnsOf = async (table: string) => {
      const query =
        "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped";
      return (await session.unsafe(query, [table])).map((row) => String(row.attname));
    };
    const isIab = !isTarget && (await columnsOf("iab.iab_format")).length > 0;
    if (isIab) await session.unsafe("SET LOCAL search_path = iab");
    const kind = isIab
      ? { kind: "iab" as const, format: (await session.unsafe("SELECT format FROM iab_format"))[0]!.format }
      : await otherKind(label, columnsOf);
    return await work({
      ...kind,
      label,
      columnsOf,
      bytesOf: (column) => `convert_to(${column}::text, 'UTF8')`,
      rows: (sql) => session.unsafe(sql).cursor(POSTGRES_ROWS_AT_ONCE),
    });
  } catch (error) {
    throw explainPostgresFailure(error, label);
  } finally {
    await pool.end({ timeout: 0 });
  }
}

async function otherKind(label: string, columnsOf: Source["columnsOf"]): Promise<SourceKind> {
  const fits = (await columnsOf("agents")).includes("registered_at") &&
    (await columnsOf("tasks")).includes("task_id") && (await columnsOf("results")).length > 0;
  if (fits) return { kind: "other" };
  throw notImportable(label);
}

function notImportable(label: string): BusError {
  return new BusError(
    "invalid",
    `${label} holds neither another iab bus nor a database of inter-agent-bus. Name one that does.`,
  );
}
