import { agentTools } from "./agent-tools.ts";
import { compatibilityTools } from "./compatibility-tools.ts";
import { messageTools } from "./message-tools.ts";
import { taskTools } from "./task-tools.ts";
import type { Tool } from "./tool.ts";

export const tools: Record<string, Tool> = {
  ...agentTools,
  ...taskTools,
  ...messageTools,
  ...compatibilityTools,
};
