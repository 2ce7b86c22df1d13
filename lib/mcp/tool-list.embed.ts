import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { tools } from "./tools.ts";

export const TOOL_LIST = Object.entries(tools).map(([name, { description, parameters, readOnly }]) => {
  const { properties = {}, required = [] } = toJsonSchema(v.object(parameters));
  return {
    name,
    description,
    inputSchema: { type: "object" as const, properties, ...(required.length > 0 && { required }) },
    // Codex runs a tool unasked only if it says one of these. Nothing on the bus is ever deleted by a tool.
    annotations: readOnly ? { readOnlyHint: true } : { destructiveHint: false, openWorldHint: false },
  };
});
