import type { Command } from "../parse/command.ts";

/** Searched in this order, so that the commands which agents run all day load least. */
const TABLES: (() => Promise<{ commands: Command[] }>)[] = [
  () => import("./tasks/commands.ts"),
  () => import("./agents/commands.ts"),
  () => import("./messages/commands.ts"),
  () => import("./waiting/commands.ts"),
  () => import("./launch/commands.ts"),
  () => import("./observe/commands.ts"),
  () => import("./plans/commands.ts"),
  () => import("./setup/commands.ts"),
  () => import("./service/commands.ts"),
  () => import("./machines/commands.ts"),
  () => import("./upkeep/commands.ts"),
  () => import("./import/commands.ts"),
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
