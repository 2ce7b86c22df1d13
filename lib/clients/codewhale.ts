import { join } from "node:path";
import { type Environment, firstSet, homeFolder, kindAt, resolvePath } from "../project/folders.ts";
import type { Client } from "./client.ts";
import { CALL_LIMIT_SECONDS, commandAndArgs, isBasicVariable, settingsFolder, UNCONFINED } from "./common.ts";

export const codewhale: Client = {
  id: "codewhale",
  program: "codewhale",
  treeFiles: {
    instructions: ["AGENTS.md", "CLAUDE.md", "WHALE.md", ".agents/skills"],
    settings: [".codewhale", ".deepseek"],
  },
  setup: ({ env }) => ({
    title: "codewhale",
    hint: "codewhale",
    launchLine: () => ({
      launch: { command: ["codewhale", "exec", "--auto", "--prompt-file", "-"] },
      ...UNCONFINED,
    }),
    serverFile: { user: serverFile(env) },
    passes: isBasicVariable,
    serverKeys: ["servers", "mcpServers"],
    entry: (argv) => ({
      ...commandAndArgs(argv),
      execute_timeout: CALL_LIMIT_SECONDS,
      read_timeout: CALL_LIMIT_SECONDS,
    }),
  }),
  checkLine: ({ args, has }) => [
    args.includes("-") && !has("--prompt-file") &&
    { cause: "it is reported to work, but version 0.9.10 takes - itself as the prompt" },
  ],
};

/** A new file would hide the servers in the one from when it was called deepseek. */
function serverFile(env: Environment): string {
  const named = firstSet(env, "CODEWHALE_MCP_CONFIG")?.value;
  if (named) return resolvePath(named, ".", env);
  const own = join(settingsFolder(env, "CODEWHALE_HOME", ".codewhale"), "mcp.json");
  const legacy = join(homeFolder(env), ".deepseek", "mcp.json");
  return !firstSet(env, "CODEWHALE_HOME") && !kindAt(own) && kindAt(legacy) ? legacy : own;
}
