// Digests of the roster's keys that decide what is run. By them the bus notices an edit without holding a command.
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

/**
 * A key that is not set has none. Each is worked out when it is first read: loading node:crypto would slow every
 * command, and most never look at them.
 */
export function digestsOf<Source extends object>(source: Source, keys: readonly (keyof Source)[]): Digests {
  const digests = {};
  for (const key of keys.filter((key) => source[key] !== undefined)) {
    Object.defineProperty(digests, key, { enumerable: true, get: () => digest(JSON.stringify(source[key])) });
  }
  return digests;
}

const known = new Map<string, string>();

function digest(text: string): string {
  const { createHash } = process.getBuiltinModule("node:crypto");
  if (!known.has(text)) known.set(text, createHash("sha256").update(text).digest("base64url").slice(0, 22));
  return known.get(text)!;
}
