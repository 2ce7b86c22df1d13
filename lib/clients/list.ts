import { claude } from "./claude.ts";
import type { Client, McpLimits, ModelRunner } from "./client.ts";
import { codewhale } from "./codewhale.ts";
import { codex } from "./codex.ts";
import { cursor } from "./cursor.ts";
import { gemini } from "./gemini.ts";
import { kimi } from "./kimi.ts";
import { ollama } from "./ollama.ts";
import { opencode } from "./opencode.ts";

/** In the order in which `init`, `install` and `doctor` go through them. */
export const CLIENTS: Client[] = [claude, codex, gemini, opencode, cursor, kimi, codewhale];

export const MODEL_RUNNERS: ModelRunner[] = [ollama];

const UNKNOWN_CLIENT_LIMITS: McpLimits = { waitSeconds: 50, chars: 10_000 };

/** `clientName` is the name that the client gave the MCP server. */
export function mcpLimitsOf(clientName = ""): McpLimits {
  const client = CLIENTS.find(({ mcp }) => mcp && clientName.toLowerCase().startsWith(mcp.namePrefix));
  return client?.mcp?.limits ?? UNKNOWN_CLIENT_LIMITS;
}

/** Whether a launch command makes its client report dollars. */
export function reportsCost(command: string[]): boolean {
  return CLIENTS.some(({ output }) => output?.costCommand?.test(command.join(" ")));
}
