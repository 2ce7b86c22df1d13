// What the sh shim does before it starts iab. On Windows iab does it itself, since a batch file cannot, and since
// clients start the MCP server there with no shim in between.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { firstSet, kindAt } from "../project/folders.ts";
import { processExists } from "../runtime/process-exists.ts";
import { VIA_SHIM } from "../runtime/windows-launcher.ts";
import { variablesLeftIn } from "./keeper/run-variables.ts";
import { windowsProcesses } from "./process/windows-processes.ts";
import { shimCopyIn } from "./upgrade/builds.ts";

export function actAsShim(): void {
  const { env, argv: [, script = "", command] } = process;
  const [isServer, isViaShim] = [command === "mcp", env[VIA_SHIM] !== undefined];
  delete env[VIA_SHIM];
  const dataDir = dirname(dirname(script));
  if (!(isServer || isViaShim) || script !== shimCopyIn(dataDir)) return;
  if (env.IAB_FOLDER && kindAt(env.IAB_FOLDER) === "folder") process.chdir(env.IAB_FOLDER);
  delete env.IAB_FOLDER;
  // A server may have lost only its secrets, so it always looks.
  if (isServer || env.IAB_RUN === undefined) restoreVariables(dataDir);
  // A client may have dropped the variable that moved the data folder.
  if (isServer && !firstSet(env, "IAB_HOME")) env.IAB_HOME = dataDir;
}

function restoreVariables(dataDir: string): void {
  const keepers = variablesLeftIn(dataDir).filter(({ pid }) => processExists(pid));
  // A listing starts PowerShell, so there is none while no run is open.
  const own = keepers.length > 0 && windowsProcesses.nearestAncestor(process.pid, keepers);
  if (!own) return;
  for (const [name, value] of Object.entries<string>(JSON.parse(readFileSync(own.path, "utf8")))) {
    process.env[name] ??= value;
  }
}
