// Some clients pass only a few environment variables to their shell and their MCP servers. So a keeper writes the run's
// variables to a file named after its pid. The shim (the `iab` that an agent calls) finds that pid among its
// ancestors, and reads the variables back.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../../base/shell.ts";
import { isBusVariable } from "../../project/bus-location.ts";
import { type Environment, namesIn, writePrivateFile } from "../../project/folders.ts";
import { processExists } from "../../runtime/process-exists.ts";
import { ownBirth } from "../process/process-table.ts";

export function runVariablesIn(dataDir: string): string {
  return join(dataDir, "run-variables");
}

/** Writes the file, as an sh script or on Windows as JSON, and returns a function that removes it. */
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
  // Remove the files that killed keepers have left, since they may hold a password.
  for (const left of variablesLeftIn(env.IAB_HOME)) {
    if (!processExists(left.pid)) rmSync(left.path, { force: true });
  }
  return () => rmSync(path, { force: true });
}

/** Each file, with the keeper that left it. */
export function variablesLeftIn(dataDir: string): { path: string; pid: number; birth: string }[] {
  const folder = runVariablesIn(dataDir);
  return namesIn(folder).map((name) => ({
    path: join(folder, name),
    pid: parseInt(name),
    birth: `//${name.slice(name.indexOf(" ") + 1)}`,
  }));
}
