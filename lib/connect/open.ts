import { BusError } from "../base/errors.ts";
import { quoted } from "../base/words.ts";
import type { BusLocation, DatabaseLocation } from "../project/bus-location.ts";
import { type Environment, firstSet, kindAt } from "../project/folders.ts";
import { IN_MEMORY, openSqlite } from "../store/sqlite.ts";
import type { Store, StoreOptions, UpgradeGuard } from "../store/store.ts";
import type { Connection } from "../bus/client.ts";
import { connectToStore } from "./local.ts";

export interface OpenOptions {
  /** False leaves a missing bus file missing, and answers as an empty one would. */
  create?: boolean;
  /** A bus of an older format is refused if this is left out. */
  olderBus?: StoreOptions["olderBus"];
}

const NEVER_UPGRADE: UpgradeGuard = {
  allow: (_tx, { bus, from, to }) =>
    Promise.reject(
      new BusError(
        "upgrade_waits",
        `the bus ${bus} has format ${from}, and this needs format ${to}. To upgrade it, start this iab's supervisor.`,
      ),
    ),
};

/** A bus on a server counts as existing: if it does not answer, that is an error. */
export function busExists(location: BusLocation): boolean {
  return location.kind !== "sqlite" || kindAt(location.path) !== undefined;
}

export async function connect(
  location: BusLocation,
  env: Environment,
  options: OpenOptions = {},
): Promise<Connection> {
  if (location.kind === "hub") return (await import("./hub-client.ts")).connectToSavedHub(location, env);
  if (location.kind === "postgres") {
    return (await import("./retry.ts")).retryingDatabase(
      () => openStore(location, env, options.olderBus),
      env,
    );
  }
  const path = options.create === false && !busExists(location) ? IN_MEMORY : location.path;
  return connectToStore(await openStore({ ...location, path }, env, options.olderBus));
}

export async function openStore(
  location: DatabaseLocation,
  env: Environment,
  olderBus: OpenOptions["olderBus"] = NEVER_UPGRADE,
): Promise<Store> {
  const sync = syncMode(env);
  if (location.kind === "postgres") {
    return (await import("../store/postgres.ts")).openPostgres(location.url, { sync, olderBus });
  }
  return openSqlite(location.path, { sync, olderBus, trustFileSystem: env.IAB_TRUST_FS === "1" });
}

function syncMode(env: Environment): "full" | "normal" {
  const mode = firstSet(env, "IAB_SYNC")?.value.toLowerCase() ?? "full";
  if (mode === "full" || mode === "normal") return mode;
  throw new BusError("invalid", `IAB_SYNC is ${quoted(mode)}. Set it to full or normal, or unset it.`);
}
