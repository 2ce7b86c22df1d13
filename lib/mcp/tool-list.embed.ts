import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { tools } from "./tools.ts";

export const TOOL_LIST = Object.entries(tools).filter(([, { unlisted }]) => unlisted !== true).map(
  ([name, { description, parameters, readOnly, destructive, idempotent, unlisted = [] }]) => {
    const listed = Object.entries(parameters).filter(([name]) => !(unlisted as string[]).includes(name));
    const { properties = {}, required = [] } = toJsonSchema(v.object(Object.fromEntries(listed)));
    return {
      name,
      description,
      inputSchema: { type: "object" as const, properties, ...(required.length > 0 && { required }) },
      // Codex asks before it calls a tool that is neither read-only nor both closed and harmless.
      annotations: {
        ...readOnly ? { readOnlyHint: true } : { destructiveHint: !!destructive },
        ...idempotent && { idempotentHint: true },
        openWorldHint: false,
      },
    };
  },
);
