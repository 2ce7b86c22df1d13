import { readdirSync } from "node:fs";
import { join } from "node:path";
import { openStore } from "../connect/open.ts";
import { type Environment, kindAt, realPath } from "../project/folders.ts";

/** A warning for each bus in the data folder whose unsettled tasks are out of sight once a hub is joined. */
export async function hiddenBusWarnings(
  dataDir: string,
  env: Environment,
  served?: string,
): Promise<string[]> {
  const root = join(dataDir, "buses");
  const paths = (kindAt(root) ? readdirSync(root) : []).map((folder) => join(root, folder, "bus.db"))
    .filter((path) => kindAt(path) === "file" && realPath(path) !== (served && realPath(served)));
  const warnings = [];
  for (const path of paths.sort()) {
    const count = await unsettledTasks(path, env).catch(() => "an unknown number");
    if (count === 0) continue;
    warnings.push(
      `the hub now hides the bus ${path} (unsettled tasks: ${count}). Reach it with --db and that path.`,
    );
  }
  return warnings;
}

async function unsettledTasks(path: string, env: Environment): Promise<number> {
  const store = await openStore({ kind: "sqlite", path, source: "hidden" }, env, "preview");
  try {
    const sum = "SELECT SUM(blocked + queued + claimed + dead) AS count FROM queues";
    return (await store.read((tx) => tx.get<{ count: number | null }>(sum)))?.count ?? 0;
  } finally {
    await store.close();
  }
}
