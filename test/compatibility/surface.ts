// What programs may rely on, read from the tables that the product itself runs on.
import { commonArgs } from "../../lib/cli/parse/arguments.ts";
import { allCommands } from "../../lib/cli/commands/table.ts";
import { CALLS } from "../../lib/connect/calls.ts";
import { TOOL_LIST } from "../../lib/mcp/tool-list.embed.ts";
import { entrySchema, launchSchema } from "../../lib/project/roster-schema.ts";

const commands = await allCommands();
const calls = Object.entries(CALLS);
const isPositional = ([, arg]) => arg.type === "positional";
const isFlag = (entry) => !isPositional(entry);

/** One line for each promise. A line may be added, but never removed or changed. */
export function surfaceLines() {
  const flagLines = (owner, args) =>
    Object.entries(args).filter(isFlag).flatMap(([name, { type, alias }]) => [
      `${owner} --${name} ${type}`,
      ...(alias ? [`${owner} -${alias} = --${name}`] : []),
    ]);
  return [
    ...flagLines("every command", commonArgs),
    ...commands.flatMap(({ name, args }) => [
      `command ${name}`,
      `command ${name} needs [${Object.keys(args).filter((arg) => args[arg].required)}]`,
      ...Object.entries(args).filter(isPositional).map(([arg], index) =>
        `command ${name} argument ${index + 1} ${arg}`
      ),
      ...flagLines(`command ${name}`, args),
    ]),
    ...TOOL_LIST.flatMap(({ name, inputSchema: { properties, required = [] } }) => [
      `tool ${name} needs [${required}]`,
      ...Object.entries(properties).map(([parameter, schema]) =>
        `tool ${name} ${parameter} ${schema.type ?? "any"}`
      ),
    ]),
    ...calls.flatMap((
      [name, { input }],
    ) => [`operation ${name}`, ...Object.keys(input.entries).map((key) => `operation ${name} ${key}`)]),
    ...Object.keys(entrySchema.entries).map((key) => `roster ${key}`),
    ...Object.keys(launchSchema.entries).map((key) => `roster launch.${key}`),
  ].sort();
}
