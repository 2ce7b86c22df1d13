import { BusError } from "../base/errors.ts";
import { quoted } from "../base/words.ts";
import { Dispatcher } from "../bus/dispatcher.ts";
import type { BusLocation } from "../project/bus-location.ts";
import { type Environment, firstSet, kindAt } from "../project/folders.ts";
import { IN_MEMORY, openSqlite } from "../store/sqlite.ts";
import type { Connection } from "./bus.ts";

export interface OpenOptions {
  /** False leaves a missing bus missing, and answers as an empty one would. */
  create?: boolean;
}

export function busExists(location: BusLocation): boolean {
  return kindAt(location.path) !== undefined;
}

export async function connect(
  location: BusLocation,
  env: Environment,
  options: OpenOptions = {},
): Promise<Connection> {
  const path = options.create === false && !busExists(location) ? IN_MEMORY : location.path;
  return new Dispatcher(
    await openSqlite(path, { sync: syncMode(env), trustFileSystem: env.IAB_TRUST_FS === "1" }),
  );
}

function syncMode(env: Environment): "full" | "normal" {
  const mode = firstSet(env, "IAB_SYNC")?.value.toLowerCase() ?? "full";
  if (mode === "full" || mode === "normal") return mode;
  throw new BusError("invalid", `IAB_SYNC is ${quoted(mode)}. Set it to full or normal, or unset it.`);
}
