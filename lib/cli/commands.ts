import type { Command } from "./command.ts";

/** Searched in this order, so that the commands which agents run all day load least. */
const TABLES: (() => Promise<{ commands: Command[] }>)[] = [
  () => import("./commands/tasks.ts"),
  () => import("./commands/agents.ts"),
  () => import("./commands/messages.ts"),
  () => import("./commands/waiting.ts"),
  () => import("./commands/launch.ts"),
  () => import("./commands/observe.ts"),
  () => import("./commands/setup.ts"),
  () => import("./commands/service.ts"),
  () => import("./commands/machines.ts"),
  () => import("./commands/upkeep.ts"),
];

/** The command that has one of these names. */
export async function findCommand(...names: string[]): Promise<Command | undefined> {
  for (const load of TABLES) {
    const found = (await load()).commands.find((command) => names.includes(command.name));
    if (found) return found;
  }
  return undefined;
}

export async function allCommands(): Promise<Command[]> {
  return (await Promise.all(TABLES.map((load) => load()))).flatMap((table) => table.commands);
}
