// Looking into the bus files of a data folder without opening them as buses, which would upgrade them.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { openDatabase } from "../store/sqlite-driver.ts";
import { kindAt } from "./folders.ts";

export function busFilesIn(dataDir: string): string[] {
  const root = join(dataDir, "buses");
  const folders = kindAt(root) ? readdirSync(root).sort() : [];
  return folders.map((folder) => join(root, folder, "bus.db")).filter((path) => kindAt(path) === "file");
}

/** Undefined if the file cannot be read, or its format lacks the table. */
export function peekAt<Row>(path: string, query: string): Row[] | undefined {
  let database: DatabaseSync | undefined;
  try {
    database = openDatabase(path, { readOnly: true });
    database.exec("PRAGMA busy_timeout = 5000");
    return database.prepare(query).all() as Row[];
  } catch {
    return undefined;
  } finally {
    database?.close();
  }
}
