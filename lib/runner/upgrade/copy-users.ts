// The runs that depend on the shim's copy. Their buses may be anywhere, behind a hub too, so they are looked for
// among this machine's processes: every keeper is started from that copy.
import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { kindAt, realPath } from "../../project/folders.ts";
import { commandLines } from "../process/command-lines.ts";
import { processTable } from "../process/process-table.ts";
import { shimCopyIn } from "./builds.ts";

/** Names each live run, a suspended one included, whose keeper was started from the shim's copy. */
export function runsOnShimCopy(dataDir: string): string[] {
  const copy = realPath(shimCopyIn(dataDir));
  const keepers = commandLines().filter(({ line }) => {
    const start = /^(.*iab\.mjs)"? keeper$/s.exec(line)?.[1];
    if (start === undefined) return false;
    // The path may hold spaces, and may lead through a link, so each word is tried as its beginning.
    return [...start.matchAll(/ "?/g)].some((gap) =>
      realPath(start.slice(gap.index + gap[0].length)) === copy
    );
  });
  return keepers.map(({ pid }) => `${runKeptBy(pid, dataDir) ?? "a run"} (keeper process ${pid})`);
}

/** A run has a note beside its log while it lasts, and its agent has the run's id in its environment. */
function runKeptBy(keeper: number, dataDir: string): string | undefined {
  const logs = join(dataDir, "logs");
  if (process.platform === "win32" || kindAt(logs) !== "folder") return undefined;
  const children = processTable.all().filter(({ parent }) => parent === keeper);
  for (const path of readdirSync(logs, { recursive: true, encoding: "utf8" })) {
    const id = basename(path, ".scratch");
    if (path.endsWith(".scratch") && processTable.marked(children, `IAB_RUN=${id}`).length > 0) {
      return `${basename(dirname(path))}'s run ${id}`;
    }
  }
  return undefined;
}
