import { join } from "node:path";
import type { Client } from "./client.ts";
import { CALL_LIMIT_MS, commandAndArgs, limitsByRule, SERVER_NAME, settingsFolder } from "./common.ts";

export const copilot: Client = {
  id: "copilot",
  program: "copilot",
  sessionVariables: /^COPILOT_(CLI|AGENT_SESSION_ID)$/,
  setup: ({ env }) => ({
    title: "Copilot CLI",
    hint: "copilot",
    launchLine: ({ allowed }) => ({
      launch: {
        // A rule for the shim would allow all of iab, since it knows the subcommands of only a few programs.
        command: [
          ...["copilot", "--no-ask-user", "--allow-tool=write", `--allow-tool=${SERVER_NAME}`],
          ...(allowed?.commands ?? []).map((command) => `--allow-tool=shell(${command}:*)`),
        ],
      },
      limits: limitsByRule(allowed),
      advice: "It reaches the bus only through the MCP tools, so it needs iab install. " +
        'To allow more, end its command with "--allow-tool=shell(npm test:*)".',
    }),
    serverFile: { user: join(settingsFolder(env, "COPILOT_HOME", ".copilot"), "mcp-config.json") },
    serverKeys: ["mcpServers"],
    entry: (argv) => ({ type: "local", ...commandAndArgs(argv), tools: ["*"], timeout: CALL_LIMIT_MS }),
  }),
};
