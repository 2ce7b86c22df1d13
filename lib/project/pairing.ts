// What a machine keeps about the hub that it has joined.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { BusError, messageOf } from "../base/errors.ts";
import { kindAt, writePrivateFile } from "./folders.ts";

export const DEFAULT_HUB_PORT = 7447;

export interface Pairing {
  url: string;
  /** The only certificate that the hub may present, as PEM. */
  certificate: string;
  machine: string;
  credential: string;
}

export function readPairing(dataDir: string): Pairing | undefined {
  return readSavedFile(pairingPath(dataDir), ["url", "certificate", "machine", "credential"], "join");
}

export function savePairing(dataDir: string, pairing: Pairing): void {
  writePrivateFile(pairingPath(dataDir), JSON.stringify(pairing, null, 2));
}

export function forgetPairing(dataDir: string): void {
  rmSync(pairingPath(dataDir), { force: true });
}

/** A JSON object of texts that the command `madeBy` wrote, if the file is there. */
export function readSavedFile<Key extends string>(path: string, keys: Key[], madeBy: string) {
  if (!kindAt(path)) return undefined;
  const unusable = (cause: string) =>
    new BusError("storage", `${path} ${cause}. Restore it, or remove it and repeat iab ${madeBy}.`);
  try {
    const shape = v.object(Object.fromEntries(keys.map((key) => [key, v.string()])));
    return v.parse(shape, JSON.parse(readFileSync(path, "utf8"))) as Record<Key, string>;
  } catch (error) {
    // A parser's message may quote the file, which holds secrets.
    const isDamaged = error instanceof SyntaxError || v.isValiError(error);
    throw unusable(isDamaged ? "is damaged" : `cannot be read (${messageOf(error)})`);
  }
}

/** `https://HOST:PORT` from that or from `HOST[:PORT]`. `source` names the flag or variable that gave it. */
export function hubUrl(address: string, source: string): string {
  const [, host, port = DEFAULT_HUB_PORT] =
    /^(?:https:\/\/)?([\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?\/?$/i.exec(address.trim()) ?? [];
  const url = `https://${host?.toLowerCase()}:${Number(port)}`;
  if (host && Number(port) > 0 && URL.canParse(url)) return url;
  throw new BusError(
    "invalid",
    `${source} is not a hub's address. Give HOST, HOST:PORT or https://HOST:PORT.`,
  );
}

function pairingPath(dataDir: string): string {
  return join(dataDir, "pairing.json");
}
