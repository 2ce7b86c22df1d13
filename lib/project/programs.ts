import { accessSync, constants } from "node:fs";
import { delimiter, extname, resolve } from "node:path";
import { type Environment, kindAt } from "./folders.ts";

/** The name of the PATH variable, which Windows spells in any case. */
export function pathVariable(env: Environment): string {
  return (process.platform === "win32" && Object.keys(env).find((name) => name.toUpperCase() === "PATH")) ||
    "PATH";
}

/**
 * The absolute path of a program. A bare name is looked up on PATH alone: Windows would try the working
 * directory first, and an agent writes there.
 */
export function findProgram(name: string, env: Environment, cwd: string): string | undefined {
  const onWindows = process.platform === "win32";
  const hasFolder = (onWindows ? /[\\/]/ : /\//).test(name);
  const folders = hasFolder ? [""] : (env[pathVariable(env)] ?? "").split(delimiter).filter(Boolean);
  const endings = onWindows
    ? [...(extname(name) ? [""] : []), ...(env.PATHEXT ?? ".COM;.EXE;.BAT;.CMD").split(";")]
    : [""];
  return folders
    .flatMap((folder) =>
      endings.map((ending) => resolve(cwd, folder.replace(/^"|"$/g, ""), name + ending.toLowerCase()))
    )
    .find(isExecutable);
}

function isExecutable(path: string): boolean {
  if (kindAt(path) !== "file") return false;
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
