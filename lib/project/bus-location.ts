import { dirname, join } from "node:path";
import { BusError } from "../base/errors.ts";
import { type Environment, firstSet, resolvePath } from "./folders.ts";
import { type Project, type Surroundings, workspaceNamedAfter } from "./project.ts";

/** Where a bus is. `source` says what chose it: a flag's or variable's name, `project` or `default`. */
export type BusLocation = { kind: "sqlite"; path: string; source: string; machine?: undefined };

export function locateBus({ env, cwd, db }: Surroundings, project: Project): BusLocation {
  const named = db === undefined ? firstSet(env, "IAB_DB", "ORCHESTRATOR_DB") : { name: "--db", value: db };
  const hub = db === undefined ? firstSet(env, "IAB_HUB")?.value : undefined;
  if ((hub !== undefined && hub !== "none") || /^[a-z]{2,}:\/\//i.test(named?.value ?? "")) {
    throw new BusError(
      "storage",
      "this iab opens only SQLite files. Unset IAB_HUB, and name a file with --db or IAB_DB.",
    );
  }
  if (named) return { kind: "sqlite", path: resolvePath(named.value, cwd, env), source: named.name };
  const folder = project.dir === undefined ? "default" : folderFor(project.dir);
  return {
    kind: "sqlite",
    path: join(project.dataDir, "buses", folder, "bus.db"),
    source: project.dir ? "project" : "default",
  };
}

/** Names the bus to people; never holds a password. */
export function describeBus(location: BusLocation): string {
  return location.path;
}

/** The folder that a sandboxed agent has to be allowed to write. */
export function busFolder(location: BusLocation, _dataDir: string): string {
  return dirname(location.path);
}

/** The variables that lead a child process to this bus, whatever its folder and its other variables. */
export function busEnvironment(location: BusLocation): Environment {
  return { IAB_HUB: "none", IAB_DB: location.path };
}

/** A folder name that people can recognise and that no other path shares. It must never change. */
export function folderFor(path: string): string {
  // FNV-1a, since loading node:crypto would slow every command.
  let hash = 0xcbf29ce484222325n;
  for (const byte of Buffer.from(path)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return `${workspaceNamedAfter(path) ?? "project"}-${hash.toString(16).padStart(16, "0")}`;
}
