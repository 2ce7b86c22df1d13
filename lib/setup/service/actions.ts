import { appendFileSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { fateOf } from "../../runner/process/process-table.ts";
import { installShim } from "../../runner/shim.ts";
import { dataFolder, type Environment, kindAt, writePrivateFile } from "../../project/folders.ts";
import { askProgram, perform, requireManager } from "./manager.ts";
import type { Target } from "./plan.ts";
import { processPath, readSettings, type Settings, settingsPath } from "./settings.ts";

/** Installs and starts the service, or replaces it. If the manager refuses, what was there before is put back. */
export async function install(target: Target, definition: string, settings: Settings, env: Environment) {
  const { manager, name, folder, definitionPath } = target;
  requireManager(manager, env);
  installShim(dataFolder(env));
  if (settings.log) {
    // launchd would not create the folder, and would let everyone read the file.
    mkdirSync(dirname(settings.log), { recursive: true, mode: 0o700 });
    appendFileSync(settings.log, "", { mode: 0o600 });
  }
  const before = [settingsPath(folder), definitionPath].filter(kindAt)
    .map((path) => ({ path, content: readFileSync(path) }));
  const start = manager.start(name, definitionPath);
  try {
    writePrivateFile(settingsPath(folder), JSON.stringify(settings, null, 2));
    writePrivateFile(definitionPath, manager.encode?.(definition) ?? definition);
    await perform(manager, start, env);
  } catch (error) {
    for (const { path, content } of before) writePrivateFile(path, content);
    const undo = before.length > 0 ? start : manager.stop(name);
    await perform(manager, undo.map(({ args }) => ({ args, mayFail: true })), env);
    if (before.length === 0) await removeFiles(target, env);
    throw error;
  }
}

/** False if there was none. Its log stays. */
export async function uninstall(target: Target, env: Environment): Promise<boolean> {
  const { manager, name } = target;
  const registered = await isRegistered(target, env);
  if (!registered && !hasFiles(target)) return false;
  // A manager that does not answer would go on restarting a service whose files are gone.
  if (!registered && manager.reload) await perform(manager, [manager.reload], env);
  // One that is disabled may be running all the same.
  const steps = manager.stop(name).map((step) => registered ? step : { ...step, mayFail: true });
  await perform(manager, steps, env);
  await removeFiles(target, env);
  return true;
}

/** Undefined if it is not installed. */
export async function inspect(target: Target, env: Environment) {
  const registered = await isRegistered(target, env);
  if (!registered && !hasFiles(target)) return undefined;
  return { registered, settings: readSettings(target.folder), pid: runningPid(target.folder) };
}

function hasFiles({ folder, definitionPath }: Target): boolean {
  return [settingsPath(folder), definitionPath].some(kindAt);
}

async function isRegistered({ manager, name }: Target, env: Environment): Promise<boolean> {
  requireManager(manager, env);
  return (await askProgram(manager.program, manager.query(name).args, env))?.succeeded ?? false;
}

async function removeFiles({ manager, folder, definitionPath }: Target, env: Environment): Promise<void> {
  for (const path of [definitionPath, folder]) rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  if (manager.reload) await perform(manager, [{ ...manager.reload, mayFail: true }], env);
}

function runningPid(folder: string): number | undefined {
  if (!kindAt(processPath(folder))) return undefined;
  const { pid, birth } = JSON.parse(readFileSync(processPath(folder), "utf8"));
  return fateOf(pid, birth) === "alive" ? pid : undefined;
}
