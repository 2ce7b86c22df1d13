import { join } from "node:path";
import { homeFolder } from "../project/folders.ts";
import type { Client } from "./client.ts";
import { commandAndArgs, READ_PROMPT_FILE, UNCONFINED } from "./common.ts";

export const antigravity: Client = {
  id: "antigravity",
  program: "agy",
  treeFiles: {
    instructions: [
      "AGENTS.md",
      "GEMINI.md",
      ".agent",
      ".agents/rules",
      ".agents/skills",
      ".agents/workflows",
    ],
    settings: [".agents/hooks.json", ".agents/mcp_config.json", ".agents/plugins"],
  },
  setup({ env, dir }) {
    const folder = join(homeFolder(env), ".gemini", "config");
    return {
      title: "Antigravity",
      launchLine: () => ({
        // Without the timeout it gives up after five minutes.
        launch: {
          command: ["agy", "--dangerously-skip-permissions", "--print-timeout", "6h", "-p", READ_PROMPT_FILE],
        },
        ...UNCONFINED,
      }),
      serverFile: { user: join(folder, "mcp_config.json") },
      serverKeys: ["mcpServers"],
      entry: commandAndArgs,
      hasNoLimitSetting: true,
      skills: { user: join(folder, "skills"), project: join(dir, ".agents", "skills") },
    };
  },
};
