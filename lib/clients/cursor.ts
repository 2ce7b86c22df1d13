import { join } from "node:path";
import { homeFolder } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";
import type { Client } from "./client.ts";
import { commandAndArgs, OPEN_FOLDER, READ_PROMPT_FILE, UNCONFINED } from "./common.ts";

export const cursor: Client = {
  id: "cursor",
  // Its CLI is also installed as `agent`, which other programs are called too.
  program: "cursor-agent",
  // The editor.
  otherPrograms: ["cursor"],
  sessionVariables: /^CURSOR_AGENT$/,
  treeFiles: {
    instructions: [
      "AGENTS.md",
      "CLAUDE.md",
      ".cursorrules",
      ".cursorignore",
      ".cursor/rules",
      ".cursor/skills",
      ".cursor/commands",
    ],
    settings: [
      ".cursor/cli.json",
      ".cursor/mcp.json",
      ".cursor/hooks.json",
      ".cursor/hooks",
      ".cursor/agents",
      ".cursor/sandbox.json",
    ],
  },
  setup: ({ env, dir }) => ({
    title: "Cursor",
    hint: "cursor",
    launchLine: () =>
      findProgram("cursor-agent", env, dir)
        ? {
          launch: {
            command: ["cursor-agent", "-p", "--force", "--trust", "--approve-mcps", READ_PROMPT_FILE],
          },
          ...UNCONFINED,
        }
        : {
          limits: "is never launched, since cursor-agent is not on PATH: it works while you have it open",
          advice: "Tell it to use the worker-loop skill.",
        },
    serverFile: {
      user: join(homeFolder(env), ".cursor", "mcp.json"),
      project: join(dir, ".cursor", "mcp.json"),
    },
    serverKeys: ["mcpServers"],
    serverFolder: { user: homeFolder(env) },
    // The shim goes from there to the folder that this variable names.
    entry: (argv) => ({ ...commandAndArgs(argv), env: { IAB_FOLDER: OPEN_FOLDER } }),
    extendedKeys: ["env"],
    hasNoLimitSetting: true,
  }),
};
