// What programs may rely on, read from the tables that the product itself runs on.
import { commonArgs } from "../../lib/cli/parse/arguments.ts";
import { GROUPS } from "../../lib/cli/parse/command.ts";
import { allCommands } from "../../lib/cli/commands/table.ts";
import { exampleOf } from "../../lib/cli/help.ts";
import { operations, waits } from "../../lib/bus/operations.ts";
import { TOOL_LIST } from "../../lib/mcp/tool-list.embed.ts";
import { entrySchema, launchSchema } from "../../lib/project/roster-schema.ts";

const commands = await allCommands();
const calls = Object.entries({ ...operations, ...waits });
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

const cell = (text = "") => text.replace(/[|*<]/g, "\\$&");
const code = (text) => `\`${text.replaceAll("|", "\\|")}\``;
const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");

function argumentRows(args) {
  return Object.entries(args).map(([name, arg]) => [
    code(
      arg.type === "positional"
        ? name.toUpperCase()
        : [arg.alias && `-${arg.alias},`, `--${name}`, arg.valueHint].filter(Boolean).join(" "),
    ),
    cell(arg.description),
  ]);
}

function commandSection(command) {
  const { name, args, summary, rest } = command;
  const words = Object.entries(args).filter(isPositional).map(([word, { required }]) =>
    required ? word.toUpperCase() : `[${word.toUpperCase()}]`
  );
  const rows = argumentRows(args);
  return [
    `### ${["iab", name, ...words, rest].filter(Boolean).join(" ")}`,
    `${summary}. Example: \`${exampleOf(command, "iab")}\``,
    ...(rows.length > 0 ? [table(["Argument", "Meaning"], rows)] : []),
  ].join("\n\n");
}

function toolRow({ name, description, inputSchema: { properties, required = [] } }) {
  const parameters = Object.entries(properties).map(([key, schema]) =>
    `${code(required.includes(key) ? key : `${key}?`)}${
      schema.description ? ` (${cell(schema.description)})` : ""
    }`
  );
  return [code(name), parameters.join(", "), cell(description)];
}

function accessInWords(access) {
  if (typeof access === "function") return "depends on the input";
  if (typeof access === "string") return { paired: "any paired machine", admin: "admins" }[access] ?? access;
  return Object.entries(access).map(([rule, key]) => ruleInWords(rule, key)).join("; ");
}

function ruleInWords(rule, key) {
  return {
    actsAs: `the machine of \`${key}\``,
    identifiesAs: `the machine of \`${key}\``,
    registers: "any paired machine; a change, the agent's machine",
    holdsTask: "the holder's machine",
    ownsTask: `the sender's and the target's machines of \`${key}\`, admins`,
    controlsAgent: "the agent's machine, admins",
    controlsRun: "the run's machine, admins",
  }[rule] ?? rule;
}

export function referencePage() {
  return [
    "# Reference",
    "Generated from the command, tool and operation tables by `npm run docs`; a test fails when it is out of date.\n" +
    "[Replies and settings](using.md) has what the commands have in common.",
    "## Every command",
    table(["Argument", "Meaning"], argumentRows(commonArgs)),
    ...GROUPS.flatMap((
      group,
    ) => [`## ${group}`, ...commands.filter((command) => command.group === group).map(commandSection)]),
    "## MCP tools",
    "A parameter marked `?` is optional.",
    table(["Tool", "Parameters", "What it does"], TOOL_LIST.map(toolRow)),
    "## Operations",
    "Commands and tools are built on these, and a [hub](machines.md) relays them by name.",
    table(
      ["Operation", "Input", "Who may call it through a hub"],
      calls.map((
        [name, { input, access }],
      ) => [code(name), Object.keys(input.entries).map(code).join(", "), accessInWords(access)]),
    ),
  ].join("\n\n") + "\n";
}
