// Two programs are called `kimi`: kimi-cli, and its successor kimi-code.
import { join } from "node:path";
import { kindAt, realPath } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";
import type { Client, ClientSetup, Place } from "./client.ts";
import {
  CALL_LIMIT_MS,
  commandAndArgs,
  isBasicVariable,
  READ_PROMPT_FILE,
  settingsFolder,
  UNCONFINED,
} from "./common.ts";

export const kimi: Client = {
  id: "kimi",
  program: "kimi",
  mcp: { namePrefix: "kimi", limits: { waitSeconds: 50, chars: 95_000 } },
  treeFiles: {
    instructions: ["AGENTS.md", ".agents/skills", ".kimi/skills", ".kimi-code/skills"],
    settings: [".kimi-code/mcp.json", ".mcp.json"],
  },
  setup,
  checkLine: ({ flagValue }) => [
    (flagValue("-p") ?? flagValue("--prompt")) === "-" &&
    { cause: "with -p it does not read standard input" },
  ],
};

/** The program's real path says which of the two it is; failing that, the settings folder that exists. */
function setup({ env, dir }: Place): ClientSetup {
  const cliFolder = settingsFolder(env, "KIMI_SHARE_DIR", ".kimi");
  const codeFolder = settingsFolder(env, "KIMI_CODE_HOME", ".kimi-code");
  const path = realPath(findProgram("kimi", env, dir) ?? "kimi");
  const isCli = /kimi[-_]cli/.test(path) ||
    (!/kimi-code/.test(path) && !kindAt(codeFolder) && kindAt(cliFolder));
  return isCli ? kimiCli(cliFolder) : kimiCode(codeFolder, dir);
}

function kimiCli(folder: string): ClientSetup {
  return {
    title: "kimi-cli",
    launchLine: () => ({ launch: { command: ["kimi", "--print"] }, ...UNCONFINED }),
    serverFile: { user: join(folder, "mcp.json") },
    serverKeys: ["mcpServers"],
    entry: commandAndArgs,
    passes: isBasicVariable,
    hasNoLimitSetting: true,
  };
}

function kimiCode(folder: string, projectDir: string): ClientSetup {
  return {
    title: "kimi-code",
    hint: "kimi",
    launchLine: () => ({
      launch: { command: ["kimi", "-p", READ_PROMPT_FILE] },
      ...UNCONFINED,
    }),
    serverFile: { user: join(folder, "mcp.json"), project: join(projectDir, ".kimi-code", "mcp.json") },
    serverKeys: ["mcpServers"],
    entry: (argv) => ({ ...commandAndArgs(argv), toolTimeoutMs: CALL_LIMIT_MS }),
  };
}
