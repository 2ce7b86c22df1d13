// Decides which bus a command uses: a SQLite file, a PostgreSQL database or a hub.
import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { BusError } from "../base/errors.ts";
import { isPostgresUrl, withoutPassword } from "../store/postgres-url.ts";
import { folderFor } from "./folder-names.ts";
import { type Environment, firstSet, resolvePath } from "./folders.ts";
import { hubUrl, readPairing } from "./pairing.ts";
import { busFileFor, type Project, type Surroundings } from "./project.ts";

/** A bus that this process opens itself. A PostgreSQL `url` may hold a password: show `describeBus` instead. */
export type DatabaseLocation =
  | { kind: "sqlite"; path: string; source: string; machine?: undefined }
  | { kind: "postgres"; url: string; source: string; machine?: undefined };

/** `machine` is this machine's paired name. Its credential stays in `dataDir`. */
export type HubLocation = { kind: "hub"; url: string; dataDir: string; source: string; machine: string };

/** Where a bus is. `source` says what chose it: a flag's or variable's name, `join`, `project` or `default`. */
export type BusLocation = DatabaseLocation | HubLocation;

export function locateBus(surroundings: Surroundings, project: Project): BusLocation {
  const { env, db, program } = surroundings;
  const hub = db === undefined ? firstSet(env, "IAB_HUB")?.value : "none";
  if (hub === "none" || (hub === undefined && namedDatabase(surroundings))) {
    return locateDatabase(surroundings, project);
  }
  const { dataDir } = project;
  const pairing = readPairing(dataDir);
  if (pairing) {
    const [url, source] = hub === undefined ? [pairing.url, "join"] : [hubUrl(hub, "IAB_HUB"), "IAB_HUB"];
    return { kind: "hub", url, dataDir, source, machine: pairing.machine };
  }
  if (hub === undefined) return locateDatabase(surroundings, project);
  throw new BusError(
    "storage",
    `IAB_HUB names ${hubUrl(hub, "IAB_HUB")}, but this machine has not joined a hub. ` +
      `Get a code from an admin and run: ${program} join -, or unset IAB_HUB.`,
  );
}

/** The bus that would be used if there were no hub. */
export function locateDatabase(surroundings: Surroundings, project: Project): DatabaseLocation {
  const named = namedDatabase(surroundings);
  if (named) return databaseAt(named.value, named.name, surroundings);
  const { busKey, dataDir } = project;
  return { kind: "sqlite", path: busFileFor(busKey, dataDir), source: busKey ? "project" : "default" };
}

export function databaseAt(value: string, source: string, { cwd, env }: Surroundings): DatabaseLocation {
  if (isPostgresUrl(value)) return { kind: "postgres", url: value, source };
  const scheme = /^([A-Za-z][A-Za-z0-9+]+):\/\//.exec(value)?.[1];
  if (scheme === undefined) return { kind: "sqlite", path: resolvePath(value, cwd, env), source };
  throw new BusError(
    "storage",
    `${source} is a ${scheme}:// URL. Name a file or a postgres:// URL; a hub's address goes in IAB_HUB.`,
  );
}

/** Names the bus to people; never holds a password. */
export function describeBus(location: BusLocation): string {
  return location.kind === "sqlite" ? location.path : withoutPassword(location.url);
}

/** The folder that a sandboxed agent has to be allowed to write. A bus that is not a file gets an empty one. */
export function busFolder(location: BusLocation, dataDir: string): string {
  if (location.kind === "sqlite") return dirname(location.path);
  const folder = join(dataDir, "buses", "remote");
  // Clients refuse to be given a folder that does not exist.
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

/** The variables that lead a child process to this bus, whatever its folder. They may hold a password. */
export function busEnvironment(location: BusLocation): Environment {
  if (location.kind === "hub") return { IAB_HUB: location.url, IAB_HOME: location.dataDir };
  return { IAB_HUB: "none", IAB_DB: location.kind === "sqlite" ? location.path : location.url };
}

/** Whether a variable can have a say in which bus a process reaches, how, or as whom. */
export function isBusVariable(name: string): boolean {
  return /^((IAB_|ORCHESTRATOR_|PG)\w+|NODE_EXTRA_CA_CERTS)$/.test(name);
}

function namedDatabase({ env, db }: Surroundings) {
  return db === undefined ? firstSet(env, "IAB_DB", "ORCHESTRATOR_DB") : { name: "--db", value: db };
}

/** Where a bus's runs leave their files. It is apart from the bus's folder, which sandboxed agents may write. */
export function logsFolder(dataDir: string, location: BusLocation): string {
  return join(dataDir, "logs", folderFor(describeBus(location)));
}
