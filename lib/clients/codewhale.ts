import { join } from "node:path";
import { homeFolder } from "../project/folders.ts";
import type { Client } from "./client.ts";
import { CALL_LIMIT_SECONDS, commandAndArgs, UNCONFINED } from "./common.ts";

export const codewhale: Client = {
  id: "codewhale",
  program: "codewhale",
  setup: ({ env }) => ({
    title: "codewhale",
    hint: "codewhale",
    launchLine: () => ({
      launch: { command: ["codewhale", "exec", "--auto", "--prompt-file", "-"] },
      ...UNCONFINED,
    }),
    serverFile: { user: join(homeFolder(env), ".codewhale", "mcp.json") },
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
