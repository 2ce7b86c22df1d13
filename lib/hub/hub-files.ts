// What `hub init` leaves in the data folder for `hub serve`.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { BusError, messageOf } from "../base/errors.ts";
import { kindAt, writePrivateFile } from "../project/folders.ts";
import { readSavedFile } from "../project/saved-file.ts";
import type { TlsIdentity } from "./certificate.ts";

export interface HubSettings extends TlsIdentity {
  url: string;
  /** A path, or a URL that may hold a password. */
  database: string;
}

export function readHubSettings(dataDir: string): HubSettings | undefined {
  const path = (name: string) => join(dataDir, "hub", name);
  if (!kindAt(path("hub.json"))) return undefined;
  const saved = readSavedFile(
    path("hub.json"),
    v.object({ url: v.string(), database: v.string() }),
    "hub init",
  );
  try {
    const read = (name: string) => readFileSync(path(name), "utf8");
    return { ...saved, certificate: read("certificate.pem"), key: read("key.pem") };
  } catch (error) {
    throw new BusError(
      "storage",
      `the hub's certificate or key cannot be read (${messageOf(error)}). Restore it, or run iab leave, ` +
        `remove ${path("")}, repeat iab hub init and invite every machine again.`,
    );
  }
}

export function saveHubSettings(dataDir: string, { certificate, key, url, database }: HubSettings): void {
  const files = {
    "key.pem": key,
    "certificate.pem": certificate,
    "hub.json": JSON.stringify({ url, database }),
  };
  for (const [name, content] of Object.entries(files)) writePrivateFile(join(dataDir, "hub", name), content);
}
