// Some clients hand their shell or their MCP servers only a few variables. So a keeper leaves the run's in a
// file that is named after its own process, and the shim, which looks among its ancestors, reads them back.
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../../base/shell.ts";
import { isBusVariable } from "../../project/bus-location.ts";
import { type Environment, kindAt, writePrivateFile } from "../../project/folders.ts";
import { processExists } from "../../runtime/process-exists.ts";
import { ownBirth } from "../process/process-table.ts";

export function runVariablesIn(dataDir: string): string {
  return join(dataDir, "run-variables");
}

/** Returns the function that removes the file. It is an sh script, but JSON on Windows, where iab reads it itself. */
export function leaveVariables(env: Environment): () => void {
  if (!env.IAB_HOME) return () => {};
  const path = join(runVariablesIn(env.IAB_HOME), `${process.pid} ${ownBirth().split("/").at(-1)}`);
  const variables = Object.entries(env).filter(([name]) => isBusVariable(name));
  const script = () =>
    variables.map(([name, value = ""]) => `[ -n "\${${name}+set}" ] || export ${name}=${shellWord(value)}\n`);
  writePrivateFile(
    path,
    process.platform === "win32" ? JSON.stringify(Object.fromEntries(variables)) : script().join(""),
  );
  // They may hold a password, so those of killed keepers do not stay.
  for (const left of variablesLeftIn(env.IAB_HOME)) {
    if (!processExists(left.pid)) rmSync(left.path, { force: true });
  }
  return () => rmSync(path, { force: true });
}

/** Each file, with the keeper that left it. */
export function variablesLeftIn(dataDir: string): { path: string; pid: number; birth: string }[] {
  const folder = runVariablesIn(dataDir);
  return (kindAt(folder) ? readdirSync(folder) : []).map((name) => ({
    path: join(folder, name),
    pid: parseInt(name),
    birth: `//${name.slice(name.indexOf(" ") + 1)}`,
  }));
}
