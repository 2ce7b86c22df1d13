import { spawn } from "node:child_process";
import { SECOND } from "../../base/time.ts";

// `read` fails when the pipe closes without a line, which is how the death of this process shows.
const SCRIPT = 'read -r line || { kill -s TERM -- "-$1"; sleep "$2"; kill -s KILL -- "-$1"; }';

/**
 * Ends a process group if this process is killed before it calls the returned function. Windows needs none:
 * there the runtime has its children ended with it.
 */
export function startWatchdog(group: number, graceMs: number): () => void {
  if (process.platform === "win32") return () => {};
  const watchdog = spawn("/bin/sh", [
    "-c",
    SCRIPT,
    "iab-watchdog",
    String(group),
    String(Math.ceil(graceMs / SECOND)),
  ], {
    stdio: ["pipe", "ignore", "ignore"],
    // In a group of its own, so that a signal to this process's group leaves it alive.
    detached: true,
  });
  watchdog.on("error", () => {}).stdin.on("error", () => {});
  return () => void watchdog.stdin.end("\n");
}
