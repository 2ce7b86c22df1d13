import { realPath } from "../project/folders.ts";
import { busFilesIn, peekAt } from "../project/local-buses.ts";

const UNSETTLED = "SELECT TOTAL(blocked + queued + claimed + dead) AS count FROM queues";

/** A warning for each bus in the data folder whose unsettled tasks are out of sight once a hub is joined. */
export function hiddenBusWarnings(dataDir: string, served?: string): string[] {
  const hidden = busFilesIn(dataDir).filter((path) => realPath(path) !== (served && realPath(served)));
  return hidden.flatMap((path) => {
    const count = peekAt<{ count: number }>(path, UNSETTLED)?.[0]?.count ?? "an unknown number";
    if (count === 0) return [];
    return `the hub now hides the bus ${path} (unsettled tasks: ${count}). Reach it with --db and that path.`;
  });
}
