// Opens a SQLite file as a bus, and tells a bus from other databases.
import { prepareBusFile } from "./bus-file.ts";
import type { Dialect } from "./migrations/migration.ts";
import { ReopeningStore } from "./reopening.ts";
import { explainFailure, IS_OTHER_TOOL, notABus, notImported } from "./sqlite-driver.ts";
import { IN_MEMORY, type SqliteOptions, SqliteStore, TEMPORARY } from "./sqlite-store.ts";
import type { Store, StoreOptions } from "./store.ts";

export { IN_MEMORY };

// "iab1", in the file's header.
export const APPLICATION_ID = 0x69616231;

export async function openSqlite(path: string, options: SqliteOptions = {}): Promise<Store> {
  const open = () => openOnce(path, options);
  return path === IN_MEMORY ? open() : new ReopeningStore(await open(), open);
}

async function openOnce(path: string, options: SqliteOptions): Promise<Store> {
  let store: SqliteStore | undefined;
  try {
    const file = path === IN_MEMORY ? path : prepareBusFile(path, options.trustFileSystem ?? false);
    store = new SqliteStore(path, file, options);
    await store.prepare(sqliteDialect(path));
    return store;
  } catch (error) {
    await store?.close();
    throw explainFailure(error, path);
  }
}

/** An empty database with no tables. SQLite keeps it in a temporary file, which goes even if the process is killed. */
export function openPrivateSqlite(options: StoreOptions): { store: Store; dialect: Dialect } {
  const label = "a temporary copy of the bus";
  return { store: new SqliteStore(label, TEMPORARY, options), dialect: sqliteDialect(label) };
}

function sqliteDialect(path: string): Dialect {
  return {
    types: {
      ID: "INTEGER PRIMARY KEY AUTOINCREMENT",
      ROW: "INTEGER PRIMARY KEY",
      INT: "INTEGER",
      NAME: "TEXT",
    },
    async readFormat(tx) {
      const owner = (await tx.get<{ application_id: number }>("PRAGMA application_id"))!.application_id;
      const format = (await tx.get<{ user_version: number }>("PRAGMA user_version"))!.user_version;
      if (owner === APPLICATION_ID) return format;
      if (await tx.get(IS_OTHER_TOOL)) throw notImported(path);
      if (owner !== 0 || format !== 0 || await tx.get("SELECT 1 FROM sqlite_schema")) throw notABus(path);
      return 0;
    },
    async writeFormat(tx, format) {
      await tx.run(`PRAGMA application_id = ${APPLICATION_ID}`);
      await tx.run(`PRAGMA user_version = ${format}`);
    },
  };
}
