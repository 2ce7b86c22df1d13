// The settings and variables that a service is started with. They are in a private file, since it may hold passwords, and
// since a scheduled task cannot set variables.
import { join } from "node:path";
import * as v from "valibot";
import { readSavedFile } from "../../project/json-file.ts";

const settingsSchema = v.object({
  /** The roster, or the data folder of a hub. */
  subject: v.string(),
  /** Without its password. */
  bus: v.string(),
  /** What the manager starts: the shim, or on Windows the runtime itself. */
  runtime: v.string(),
  /** How suggested commands begin. */
  program: v.string(),
  env: v.record(v.string(), v.string()),
  /** Absent where the manager keeps a journal. */
  log: v.optional(v.string()),
  installed_at: v.string(),
});

export type Settings = v.InferOutput<typeof settingsSchema>;

export const settingsPath = (folder: string) => join(folder, "settings.json");
/** Written by the running service. */
export const processPath = (folder: string) => join(folder, "process.json");

export function readSettings(folder: string): Settings {
  return readSavedFile(settingsPath(folder), settingsSchema, "service install");
}
