// Looking into the bus files of a data folder without opening them as buses, which would upgrade them.
import { join } from "node:path";
import { orUndefined } from "../base/errors.ts";
import { withDatabase } from "../store/sqlite-driver.ts";
import { kindAt, namesIn } from "./folders.ts";

export function busFilesIn(dataDir: string): string[] {
  const root = join(dataDir, "buses");
  return namesIn(root).map((folder) => join(root, folder, "bus.db")).filter((path) =>
    kindAt(path) === "file"
  );
}

/** Undefined if the file cannot be read, or its format lacks the table. */
export function peekAt<Row>(path: string, query: string): Row[] | undefined {
  return orUndefined(() =>
    withDatabase(path, { readOnly: true }, (bus) => bus.prepare(query).all() as Row[])
  );
}
