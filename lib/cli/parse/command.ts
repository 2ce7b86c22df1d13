import type { ArgDef } from "citty";
import { BusError } from "../../base/errors.ts";
import { parseDuration } from "../../base/time.ts";
import { quoted } from "../../base/words.ts";
import type { Invocation } from "../invocation.ts";

export const GROUPS = [
  "Get started",
  "Plans",
  "Tasks",
  "Messages",
  "Agents",
  "Launch",
  "Observe",
  "Machines",
  "Upkeep",
] as const;

/** citty's description of an argument, for help, with the function that reads its value. */
export type Arg<Value = unknown> = ArgDef & { read(text: string | undefined, name: string): Value };

type Values<Args extends Record<string, Arg>> = {
  [Name in keyof Args]: ReturnType<Args[Name]["read"]>;
};

/** A line, a value to print as JSON, or nothing if the command has printed for itself. */
export type Reply = string | object | void;

export interface Command<Args extends Record<string, Arg> = Record<string, Arg>> {
  /** Two words for a subcommand, such as `hub serve`. */
  name: string;
  /** A command without a group is internal, and is left out of the help. */
  group?: (typeof GROUPS)[number];
  summary: string;
  /** Without the program's name; `{iab}` stands for it where it does not come first. */
  example: string;
  /** Positionals come in their order. */
  args: Args;
  /** What further words mean, if it takes any, such as `-- COMMAND...`. They arrive in `Invocation.rest`. */
  rest?: string;
  run(args: Values<Args>, invocation: Invocation): Promise<Reply>;
}

export function command<Args extends Record<string, Arg>>(definition: Command<Args>): Command {
  return definition as unknown as Command;
}

export function positional(description: string): Arg<string> {
  return { type: "positional", description, required: true, read: (text) => text! };
}

export function optionalPositional(description: string): Arg<string | undefined> {
  return { type: "positional", description, required: false, read: (text) => text };
}

export function toggle(description: string, alias?: string): Arg<boolean> {
  return { type: "boolean", description, alias, read: (text) => text !== undefined };
}

export function option(valueHint: string, description: string, alias?: string) {
  return valued(valueHint, description, alias, "a value", (text) => text);
}

export function numberOption(valueHint: string, description: string, alias?: string) {
  return valued(valueHint, description, alias, "a number", parseNumber);
}

/** In seconds. */
export function durationOption(description: string) {
  return valued("S", description, undefined, "seconds, or a time such as 90s, 15m or 3h", parseDuration);
}

export function listOption(valueHint: string, description: string) {
  const split = (text: string) => text.split(",").map((item) => item.trim()).filter(Boolean);
  return { ...valued(valueHint, description, undefined, "a comma list", split), isList: true };
}

export function choiceOption<const Choice extends string>(choices: readonly Choice[], description: string) {
  const find = (text: string) => choices.find((choice) => choice === text);
  return valued(choices.join("|"), description, undefined, `one of ${choices.join(", ")}`, find);
}

/** TEXT as an argument, from standard input or from a file; `Invocation.text` reads it. */
export const textArgs = {
  text: optionalPositional("The text; - or nothing reads standard input"),
  file: option("PATH", "Read the text from this file"),
};

export const jsonArg = { json: toggle("Print JSON on a terminal too") };

export function parseNumber(text: string): number | undefined {
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text.trim()) ? Number(text) : undefined;
}

function valued<Value>(
  valueHint: string,
  description: string,
  alias: string | undefined,
  expected: string,
  parse: (text: string) => Value | undefined,
): Arg<Value | undefined> {
  const read = (text: string | undefined, name: string) => {
    const value = text === undefined ? undefined : parse(text);
    if (text === undefined || value !== undefined) return value;
    throw new BusError("usage", `--${name} takes ${expected}, not ${quoted(text)}.`);
  };
  return { type: "string", valueHint, description, alias, read };
}
