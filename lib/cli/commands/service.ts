import type { Command } from "../command.ts";

export const serviceCommands: Command[] = [];
