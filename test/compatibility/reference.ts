// Writes docs/reference.md from the tables that the product itself runs on.
import { CALLS } from "../../lib/connect/calls.ts";
import { allCommands } from "../../lib/cli/commands/table.ts";
import { exampleOf } from "../../lib/cli/help.ts";
import { commonArgs } from "../../lib/cli/parse/arguments.ts";
import { GROUPS } from "../../lib/cli/parse/command.ts";
import { TOOL_LIST } from "../../lib/mcp/tool-list.embed.ts";

const commands = await allCommands();

const escaped = (text = "") => text.replace(/[|*<]/g, "\\$&");
const code = (text) => `\`${text}\``;
const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");

function argumentList(args) {
  return Object.entries(args).map(([name, arg]) => {
    const label = arg.type === "positional"
      ? name.toUpperCase()
      : [arg.alias && `-${arg.alias},`, `--${name}`, arg.valueHint].filter(Boolean).join(" ");
    return `- ${code(label)}: ${escaped(arg.description)}`;
  }).join("\n");
}

function commandSection(command) {
  const { name, args, summary, rest } = command;
  const words = Object.entries(args).filter(([, { type }]) => type === "positional")
    .map(([word, { required }]) => required ? word.toUpperCase() : `[${word.toUpperCase()}]`);
  return [
    `### ${["iab", name, ...words, rest].filter(Boolean).join(" ")}`,
    `${summary}. Example: ${code(exampleOf(command, "iab"))}`,
    argumentList(args),
  ].filter(Boolean).join("\n\n");
}

function toolRow({ name, description, inputSchema: { properties, required = [] } }) {
  const parameters = Object.entries(properties).map(([key, schema]) =>
    `${code(required.includes(key) ? key : `${key}?`)}${
      schema.description ? ` (${escaped(schema.description)})` : ""
    }`
  );
  return [code(name), parameters.join(", "), escaped(description)];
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

function operationRows() {
  const calls = Object.entries(CALLS);
  const signature = ([name, { input }]) => code(`${name}(${Object.keys(input.entries).join(", ")})`);
  return Object.entries(Object.groupBy(calls, ([, { access }]) => accessInWords(access)))
    .map(([who, theirs]) => [who, theirs.map(signature).join(", ")]);
}

export function referencePage() {
  return [
    "# Reference",
    "Generated from the command, tool and operation tables by `npm run docs`; a test fails when it is out of date.\n" +
    "[Replies and settings](using.md) has what the commands have in common.",
    "## Every command",
    argumentList(commonArgs),
    ...GROUPS.flatMap((
      group,
    ) => [`## ${group}`, ...commands.filter((command) => command.group === group).map(commandSection)]),
    "## MCP tools",
    "A parameter marked `?` is optional.",
    table(["Tool", "Parameters", "What it does"], TOOL_LIST.map(toolRow)),
    "## Operations",
    "Commands and tools are built on these, and a [hub](machines.md) relays them by name. One that changes a plan\n" +
    "also checks the caller against [the plan's machine](machines.md#trust-model).",
    table(["Who may call it through a hub", "Operations and their inputs"], operationRows()),
  ].join("\n\n") + "\n";
}
