import { basename } from "node:path";
import { antigravity } from "./antigravity.ts";
import { claude } from "./claude.ts";
import type { Client, McpLimits, ModelRunner, TreeFiles } from "./client.ts";
import { codewhale } from "./codewhale.ts";
import { codex } from "./codex.ts";
import { copilot } from "./copilot.ts";
import { cursor } from "./cursor.ts";
import { gemini } from "./gemini.ts";
import { kimi } from "./kimi.ts";
import { ollama } from "./ollama.ts";
import { opencode } from "./opencode.ts";
import { qwen } from "./qwen.ts";

/** All clients, in the order that `init`, `install` and `doctor` use. */
export const CLIENTS: Client[] = [
  claude,
  codex,
  gemini,
  opencode,
  copilot,
  qwen,
  cursor,
  antigravity,
  kimi,
  codewhale,
];

/** What any of the clients loads from its tree. An agent can write the files of every client, not only its own. */
export const CLIENT_FILES: TreeFiles = {
  instructions: [...new Set(CLIENTS.flatMap(({ treeFiles }) => treeFiles.instructions))],
  settings: [...new Set(CLIENTS.flatMap(({ treeFiles }) => treeFiles.settings))],
};

export const MODEL_RUNNERS: ModelRunner[] = [ollama];

const UNKNOWN_CLIENT_LIMITS: McpLimits = { waitSeconds: 50, chars: 10_000 };

/** `clientName` is the name that the client gave the MCP server. */
export function mcpLimitsOf(clientName = ""): McpLimits {
  const client = CLIENTS.find(({ mcp }) => mcp && clientName.toLowerCase().startsWith(mcp.namePrefix));
  return client?.mcp?.limits ?? UNKNOWN_CLIENT_LIMITS;
}

/** Whether a launch command makes its client report what it has used. */
export function reportsCost(command: string[]): boolean {
  return costReporter(command) !== undefined;
}

/** The client whose usage a command reports, inside a script too. */
export function costReporter(command: string[]): Client | undefined {
  return CLIENTS.find(({ output }) => output?.reportsCost?.test(command.join(" ")));
}

/** The name by which `KnownProgram.program` would know the program that a command starts. */
export function programNameOf([path = ""]: string[]): string {
  return basename(path).toLowerCase().replace(/\.(exe|cmd|bat)$/, "");
}

/** The client that a command starts itself, and not through a script. */
export function clientOf(command: string[]): Client | undefined {
  return CLIENTS.find(({ program }) => program === programNameOf(command));
}
