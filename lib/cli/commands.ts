import type { Command } from "./command.ts";
import { agentCommands } from "./commands/agents.ts";
import { launchCommands } from "./commands/launch.ts";
import { machineCommands } from "./commands/machines.ts";
import { messageCommands } from "./commands/messages.ts";
import { observeCommands } from "./commands/observe.ts";
import { serviceCommands } from "./commands/service.ts";
import { setupCommands } from "./commands/setup.ts";
import { startCommands } from "./commands/start.ts";
import { taskCommands } from "./commands/tasks.ts";
import { waitCommands } from "./commands/waiting.ts";

/** Loaded for every command, so a `run` reaches anything heavy through `import()`. */
export const commands: Command[] = [
  ...startCommands,
  ...setupCommands,
  ...taskCommands,
  ...messageCommands,
  ...agentCommands,
  ...waitCommands,
  ...launchCommands,
  ...serviceCommands,
  ...observeCommands,
  ...machineCommands,
];
