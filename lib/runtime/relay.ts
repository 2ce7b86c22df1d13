// Also runs on a runtime that cannot run iab, so it uses nothing that Node 18 lacks.
import type { ChildProcess } from "node:child_process";
import { constants } from "node:os";

/** Stands in for a child that does this process's job: passes signals on to it, and returns its exit code. */
export function relay(child: ChildProcess): Promise<number> {
  return new Promise((resolve, reject) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      // A Windows console sends Ctrl-C to the child itself, and kill() there would not let it tidy up.
      process.on(signal, () => process.platform === "win32" || child.kill(signal));
    }
    child.on("error", reject);
    child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal!]));
  });
}
