// Digests of the roster's keys that decide what is run. By them the bus notices an edit without holding a command.
import { createHash } from "node:crypto";
import type { Digests } from "../bus/caller.ts";

export const LAUNCH_KEYS = [
  "command",
  "cwd",
  "env",
  "host",
  "limit_exit_codes",
  "mode",
  "prompt",
  "wake_on",
] as const;
export const ROSTER_KEYS = ["alert", "plans"] as const;

/** Every call to the bus carries them, so they are worked out once for each reading of the roster. */
const known = new WeakMap<object, Digests>();

/** A key that is not set has none. */
export function digestsOf<Source extends object>(source: Source, keys: readonly (keyof Source)[]): Digests {
  if (!known.has(source)) {
    const given = keys.filter((key) => source[key] !== undefined);
    known.set(source, Object.fromEntries(given.map((key) => [key, digest(source[key])])));
  }
  return known.get(source)!;
}

function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 22);
}
