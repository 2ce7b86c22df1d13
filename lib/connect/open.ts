import { BusError } from "../base/errors.ts";
import { quoted } from "../base/words.ts";
import type { BusLocation, DatabaseLocation } from "../project/bus-location.ts";
import { type Environment, firstSet, kindAt } from "../project/folders.ts";
import { IN_MEMORY, openSqlite } from "../store/sqlite.ts";
import type { Store, StoreOptions } from "../store/store.ts";
import type { Connection } from "../bus/client.ts";
import { connectToStore } from "./local.ts";

export interface OpenOptions {
  /** With false, a missing bus file is not created, and calls see an empty bus. */
  create?: boolean;
}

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
    return (await import("./retry.ts")).retryingDatabase(() => openStore(location, env), env);
  }
  const path = options.create === false && !busExists(location) ? IN_MEMORY : location.path;
  return connectToStore(await openStore({ ...location, path }, env));
}

/** A bus of an older format is backed up and upgraded, unless an older iab is still working on it. */
export async function openStore(location: DatabaseLocation, env: Environment): Promise<Store> {
  const guard = () => import("../runner/upgrade/guard.ts");
  const options: StoreOptions = {
    sync: syncMode(env),
    beforeUpgrade: async (tx, upgrade) => (await guard()).requireNoOlderProcess(tx, upgrade, env),
    afterUpgrade: async (upgrade, backup) => (await guard()).finishUpgrade(upgrade, backup, env),
  };
  if (location.kind === "postgres") {
    return (await import("../store/postgres.ts")).openPostgres(location.url, options);
  }
  return openSqlite(location.path, { ...options, trustFileSystem: env.IAB_TRUST_FS === "1" });
}

function syncMode(env: Environment): "full" | "normal" {
  const mode = firstSet(env, "IAB_SYNC")?.value.toLowerCase() ?? "full";
  if (mode === "full" || mode === "normal") return mode;
  throw new BusError("invalid", `IAB_SYNC is ${quoted(mode)}. Set it to full or normal, or unset it.`);
}
