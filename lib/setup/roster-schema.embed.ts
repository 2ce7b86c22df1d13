import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { settingsSchema } from "../plans/file/settings.ts";
import { entrySchema, topLevelKeys } from "../project/roster-schema.ts";

const agents = v.array(entrySchema);

// Checks that JSON Schema cannot express, such as the one for mangled Windows paths, are left to iab.
export const ROSTER_JSON_SCHEMA = toJsonSchema(
  v.pipe(
    v.union([v.looseObject({ agents, ...topLevelKeys, plans: v.optional(settingsSchema) }), agents]),
    v.title("iab roster"),
  ),
  { typeMode: "output", errorMode: "ignore", definitions: { agent: entrySchema } },
);
