// Some clients hand their shell or their MCP servers only a few variables. So a keeper leaves the run's in a
// script that is named after its own process, and the shim, which looks among its ancestors, reads them back.
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { systemCode } from "../../base/errors.ts";
import { shellWord } from "../../base/shell.ts";
import { type Environment, writePrivateFile } from "../../project/folders.ts";
import { isBusVariable } from "../../project/bus-location.ts";
import { ownBirth } from "../process/process-table.ts";

/** Returns the function that removes the script. */
export function leaveVariables(env: Environment): () => void {
  if (process.platform === "win32" || !env.IAB_HOME) return () => {};
  const folder = join(env.IAB_HOME, "run-variables");
  const path = join(folder, `${process.pid} ${ownBirth().split("/").at(-1)}`);
  const lines = Object.entries(env).filter(([name]) => isBusVariable(name))
    .map(([name, value = ""]) => `[ -n "\${${name}+set}" ] || export ${name}=${shellWord(value)}\n`);
  writePrivateFile(path, lines.join(""));
  // They may hold a password, so those of killed keepers do not stay.
  for (const name of readdirSync(folder)) {
    if (isGone(parseInt(name))) rmSync(join(folder, name), { force: true });
  }
  return () => rmSync(path, { force: true });
}

function isGone(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) === "ESRCH";
  }
}
