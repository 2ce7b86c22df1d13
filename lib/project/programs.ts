// Finds programs on PATH, on every platform.
import { constants } from "node:fs";
import { delimiter, extname, resolve, win32 } from "node:path";
import { type Environment, kindAt, mayAccess } from "./folders.ts";

/** The name of the PATH variable, which Windows spells in any case. */
export function pathVariable(env: Environment): string {
  return (process.platform === "win32" && Object.keys(env).find((name) => name.toUpperCase() === "PATH")) ||
    "PATH";
}

/** A variable as Windows looks it up, in any case; an exact match comes first. */
export function variable(env: Environment, name: string): string | undefined {
  return env[name] ?? Object.entries(env).find(([key]) => key.toUpperCase() === name.toUpperCase())?.[1];
}

/** The full path of one of Windows's own programs. A bare name could start a file in the working directory. */
export function systemProgram(name: string): string {
  return win32.join(process.env.SystemRoot ?? "C:\\Windows", "System32", name);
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
    ? [
      ...(extname(name) ? [""] : []),
      ...(variable(env, "PATHEXT") ?? ".COM;.EXE;.BAT;.CMD").split(";").filter(Boolean),
    ]
    : [""];
  return folders
    .flatMap((folder) =>
      endings.map((ending) => resolve(cwd, folder.replace(/^"|"$/g, ""), name + ending.toLowerCase()))
    )
    .find((path) => kindAt(path) === "file" && mayAccess(path, constants.X_OK));
}
