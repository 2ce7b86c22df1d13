import { stripVTControlCharacters } from "node:util";
import { BusError } from "../base/errors.ts";
import { OTHER_TOOL } from "../base/names.ts";
import { VERSION } from "../base/version.embed.ts";
import { closest, quoted } from "../base/words.ts";
import { describeBus } from "../project/bus-location.ts";
import { allCommands } from "./commands/table.ts";
import type { Invocation } from "./invocation.ts";
import { commonArgs } from "./parse/arguments.ts";
import { type Command, GROUPS } from "./parse/command.ts";

/** The commands that `iab help` lists, under its headings: those that a user of plans needs. */
const SHORT_HELP = {
  "Get started": ["demo", "init", "doctor", "install", "plan draft"],
  "Run a plan": ["do", "plan check", "plan run", "plan show", "plan diff", "plan cancel"],
  "When a task needs you": ["answer", "approve", "take", "requeue"],
  "Finish a plan": ["plan revise", "plan update", "plan pr", "plan clean"],
  "Follow the work": ["status", "report", "ui", "runs"],
};

/** Help on one command, or on those that share a first word. With no name it is the short list, or all commands. */
export async function helpOn(name: string | undefined, program: string, all: boolean): Promise<string> {
  const commands = await allCommands();
  const command = commands.find((command) => command.name === name);
  if (command) return await commandHelp(command, program);
  if (name === undefined && !all) {
    const named = (name: string) => commands.filter((command) => command.name === name);
    const sections = Object.entries(SHORT_HELP).map((
      [heading, names],
    ): Section => [heading, names.flatMap(named)]);
    const more = `For queues, messages, several machines and the rest: ${program} help --all`;
    return `${listing(sections, program)}\n${more}`;
  }
  const listed = commands.filter((command) => name === undefined || command.name.startsWith(`${name} `));
  if (listed.length === 0) throw new BusError("usage", `unknown command ${quoted(name)}.`);
  return listing(
    GROUPS.map((group) => [group, listed.filter((command) => command.group === group)]),
    program,
  );
}

type Section = [heading: string, commands: Command[]];

function listing(sections: Section[], program: string): string {
  const width = Math.max(...sections.flatMap(([, commands]) => commands.map(({ name }) => name.length)));
  const line = ({ name, summary }: Command) => `  ${name.padEnd(width)}  ${summary}`;
  return [
    `iab ${VERSION}: has AI coding agents carry out a plan, with each task tested and reviewed`,
    ...sections.filter(([, commands]) => commands.length > 0)
      .map(([heading, commands]) => [heading, ...commands.map(line)].join("\n")),
    `Every command takes --roster and --db. For flags and an example: ${program} COMMAND --help`,
  ].join("\n\n");
}

function exampleOf({ example }: Command, program: string): string {
  return example.includes("{iab}") ? example.split("{iab}").join(program) : `${program} ${example}`;
}

/** What bare `iab` says: where it is, and what to do next. */
export async function welcome(invocation: Invocation): Promise<string> {
  const { location, project } = await invocation.session({ create: false });
  const { filesToImport } = await import("../compat/inter-agent-bus/import/files.ts");
  const canImport = filesToImport(invocation.surroundings, project).length > 0;
  const steps = [
    ...canImport ? [["import", `copy this project's tasks and messages from ${OTHER_TOOL}`]] : [],
    ["demo", "watch scripted agents get work done"],
    ...project.rosterPath ? [] : [["init", "write a roster for the clients on this machine"]],
    ['do "TEXT"', "have a job done, tested, reviewed and put on a branch"],
    ['plan draft "GOAL"', "have a plan written for a larger one"],
    ["plan run FILE", "carry out a plan"],
    ["install", "give those clients the tools and skills"],
    ["help", "more commands"],
  ];
  return [
    `iab ${VERSION}`,
    `bus:    ${describeBus(location)} (${location.source})`,
    `roster: ${project.rosterPath ?? "none"}`,
    "",
    "Next:",
    ...steps.map(([words = "", purpose]) => `  ${invocation.program} ${words.padEnd(18)}  ${purpose}`),
  ].join("\n");
}

async function commandHelp(command: Command, program: string): Promise<string> {
  const { renderUsage } = await import("citty");
  const meta = { name: `${program} ${command.name}`, description: command.summary };
  const usage = stripVTControlCharacters(
    await renderUsage({ meta, args: { ...command.args, ...commonArgs } }),
  )
    .replace(/ +$/gm, "")
    .replace(/^USAGE.*/m, (line) => command.rest ? `${line} ${command.rest}` : line);
  return `${usage}\nEXAMPLE\n\n  ${exampleOf(command, program)}`;
}

export async function unknownCommand(name: string): Promise<BusError> {
  const names = (await allCommands()).filter((command) => command.group).map((command) => command.name);
  const subcommands = names.filter((known) => known.startsWith(`${name} `));
  if (subcommands.length > 0) return new BusError("usage", `choose one of: ${subcommands.join(", ")}.`);
  const [meant] = closest(name, names.map((known) => known.split(" ")[0]!));
  return new BusError("usage", `unknown command ${quoted(name)}.${meant ? ` Did you mean ${meant}?` : ""}`);
}
