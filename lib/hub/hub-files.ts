// What `hub init` leaves in the data folder for `hub serve`.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { BusError, messageOf } from "../base/errors.ts";
import { normalName } from "../base/names.ts";
import { quoted } from "../base/words.ts";
import type { AcceptsFrom } from "../bus/machines/senders.ts";
import { kindAt, writePrivateFile } from "../project/folders.ts";
import { readSavedFile } from "../project/json-file.ts";
import type { TlsIdentity } from "./certificate.ts";

interface HubSettings extends TlsIdentity {
  url: string;
  /** A path, or a URL that may hold a password. */
  database: string;
  accepts_from?: AcceptsFrom;
}

export function readHubSettings(dataDir: string): HubSettings | undefined {
  const path = (name: string) => join(dataDir, "hub", name);
  if (!kindAt(path("hub.json"))) return undefined;
  const saved = readSavedFile(
    path("hub.json"),
    v.object({ url: v.string(), database: v.string(), accepts_from: v.optional(v.unknown()) }),
    "hub init",
  );
  const accepts_from = checkedPolicy(saved.accepts_from, path("hub.json"));
  try {
    const read = (name: string) => readFileSync(path(name), "utf8");
    return { ...saved, accepts_from, certificate: read("certificate.pem"), key: read("key.pem") };
  } catch (error) {
    throw new BusError(
      "storage",
      `the hub's certificate or key cannot be read (${messageOf(error)}). Restore it, or run iab leave, ` +
        `remove ${path("")}, repeat iab hub init and invite every machine again.`,
    );
  }
}

export function requireHubSettings(dataDir: string, program: string): HubSettings {
  const settings = readHubSettings(dataDir);
  if (settings) return settings;
  throw new BusError("conflict", `no hub is set up in ${dataDir}. First: ${program} hub init --name HOST`);
}

export function saveHubSettings(
  dataDir: string,
  { certificate, key, url, database, accepts_from }: HubSettings,
): void {
  const files = {
    "key.pem": key,
    "certificate.pem": certificate,
    "hub.json": JSON.stringify({ url, database, accepts_from }),
  };
  for (const [name, content] of Object.entries(files)) writePrivateFile(join(dataDir, "hub", name), content);
}

/** People write this key by hand. A slip in it stops the hub, since serving without it would let everyone in. */
function checkedPolicy(given: unknown, file: string): AcceptsFrom | undefined {
  const pattern = (form: RegExp) => v.pipe(v.string(), v.transform(normalName), v.regex(form));
  const agents = pattern(/^[\w.*?-]+(@[\w.*?-]+)?$/);
  const policy = v.optional(v.record(agents, v.array(v.union([agents, pattern(/^machine:[\w.-]+$/)]))));
  const parsed = v.safeParse(policy, given);
  if (parsed.success && !Array.isArray(given)) return parsed.output;
  throw new BusError(
    "invalid",
    `accepts_from in ${file} cannot be read at ${quoted(parsed.issues?.[0].input ?? given)}. ` +
      'Write it like this: {"kimi@*": ["claude@*", "machine:desk"]}',
  );
}
