import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { kindAt, realPath } from "../project/folders.ts";
import { openDatabase } from "../store/sqlite-driver.ts";

/** A warning for each bus in the data folder whose unsettled tasks are out of sight once a hub is joined. */
export function hiddenBusWarnings(dataDir: string, served?: string): string[] {
  const root = join(dataDir, "buses");
  const paths = (kindAt(root) ? readdirSync(root) : []).map((folder) => join(root, folder, "bus.db"))
    .filter((path) => kindAt(path) === "file" && realPath(path) !== (served && realPath(served)));
  return paths.sort().flatMap((path) => {
    const count = unsettledTasks(path);
    if (count === 0) return [];
    return `the hub now hides the bus ${path} (unsettled tasks: ${count}). Reach it with --db and that path.`;
  });
}

/** Reads the file directly, since opening it as a bus would upgrade it. */
function unsettledTasks(path: string): number | string {
  let database: DatabaseSync | undefined;
  try {
    database = openDatabase(path);
    database.exec("PRAGMA busy_timeout = 5000");
    return Number(
      database.prepare("SELECT SUM(blocked + queued + claimed + dead) AS n FROM queues").get()!.n,
    );
  } catch {
    return "an unknown number";
  } finally {
    database?.close();
  }
}
