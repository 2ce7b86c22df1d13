import { join } from "node:path";
import { homeFolder } from "../project/folders.ts";
import type { Client } from "./client.ts";
import { commandAndArgs } from "./common.ts";

export const cursor: Client = {
  id: "cursor",
  program: "cursor",
  setup: ({ env, dir }) => ({
    title: "Cursor",
    hint: "cursor",
    launchLine: () => ({
      limits: "is never launched: it works while you have it open",
      advice: "Tell it to use the worker-loop skill.",
    }),
    serverFile: {
      user: join(homeFolder(env), ".cursor", "mcp.json"),
      project: join(dir, ".cursor", "mcp.json"),
    },
    serverKeys: ["mcpServers"],
    entry: commandAndArgs,
    hasNoLimitSetting: true,
  }),
};
