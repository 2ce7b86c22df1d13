// What a machine keeps about the hub that it has joined.
import { rmSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { BusError } from "../base/errors.ts";
import { kindAt, writePrivateFile } from "./folders.ts";
import { readSavedFile } from "./json-file.ts";

const DEFAULT_HUB_PORT = 7447;

const pairingSchema = v.object({
  url: v.string(),
  /** The only certificate that the hub may present, as PEM. */
  certificate: v.string(),
  machine: v.string(),
  credential: v.string(),
});

export type Pairing = v.InferOutput<typeof pairingSchema>;

export function readPairing(dataDir: string): Pairing | undefined {
  if (!kindAt(pairingPath(dataDir))) return undefined;
  return readSavedFile(pairingPath(dataDir), pairingSchema, "join");
}

export function savePairing(dataDir: string, pairing: Pairing): void {
  writePrivateFile(pairingPath(dataDir), JSON.stringify(pairing, null, 2));
}

export function forgetPairing(dataDir: string): void {
  rmSync(pairingPath(dataDir), { force: true });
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
