// The service's own side: what its process does before it becomes a supervisor or a hub.
import { appendFileSync, mkdirSync, renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { SECOND } from "../../base/time.ts";
import { ownBirth } from "../../runner/process/process-table.ts";
import { homeFolder, kindAt, writePrivateFile } from "../../project/folders.ts";
import { processPath, readSettings, type Settings, settingsPath } from "./settings.ts";

const LOG_BYTES = 5 * 1024 * 1024;

/** Gives this process the pinned variables, and records it for `service status`. */
export function becomeService(folder: string, settings: Settings): void {
  // The manager's own variables could select another bus or identity.
  for (const name of Object.keys(process.env)) {
    if (/^(IAB|ORCHESTRATOR)_/i.test(name)) delete process.env[name];
  }
  Object.assign(process.env, settings.env);
  // A task starts in System32.
  if (kindAt(homeFolder(process.env))) process.chdir(homeFolder(process.env));
  writePrivateFile(processPath(folder), JSON.stringify({ pid: process.pid, birth: ownBirth() }));
  // Task Scheduler ends only the console host that it started, so the service notices its removal itself.
  setInterval(() => {
    if (isSuperseded(folder, settings) && !process.emit("SIGTERM", "SIGTERM")) process.exit(0);
  }, SECOND).unref();
}

/** Keeps the present file and one older one. */
export function appendToLog(log: string, text: string): void {
  try {
    if ((statSync(log, { throwIfNoEntry: false })?.size ?? 0) >= LOG_BYTES) renameSync(log, `${log}.1`);
  } catch {
    // On Windows a reader can hold it; the next line tries again.
  }
  try {
    mkdirSync(dirname(log), { recursive: true, mode: 0o700 });
    appendFileSync(log, text, { mode: 0o600 });
  } catch {
    // A full disk costs the log, not the service.
  }
}

function isSuperseded(folder: string, { installed_at }: Settings): boolean {
  try {
    return readSettings(folder).installed_at !== installed_at;
  } catch {
    return !kindAt(settingsPath(folder));
  }
}
