import { BusError, hasCode } from "../base/errors.ts";
import { VERSION } from "../base/version.embed.ts";
import { closest, quoted } from "../base/words.ts";
import { errorLine } from "../reply/lines.ts";
import { calledAs } from "../runtime/called-as.ts";
import { commonArgs, readValues, splitWords } from "./arguments.ts";
import type { Command, Reply } from "./command.ts";
import { commands } from "./commands.ts";
import { Invocation } from "./invocation.ts";
import { READER_GONE, say, sayAside, sayJson } from "./output.ts";

const USAGE_ERROR = 2;

/** Runs one command line and returns its exit code. */
export async function main(argv: string[], program = calledAs()): Promise<number> {
  let invocation: Invocation | undefined;
  let command: Command | undefined;
  const report = (error: unknown) =>
    reportError(error, `${program}${command ? ` ${command.name}` : ""}`, invocation);
  process.on("uncaughtException", (error) => process.exit(report(error)));
  try {
    const { name, words } = takeCommandName(argv);
    if (name === undefined && words.some((word) => word === "--version" || word === "-v")) {
      return print(VERSION);
    }
    const help = () => import("./help.ts");
    if (name === "help") return print(await (await help()).helpOn(takeCommandName(words).name, program));
    command = commands.find((command) => command.name === name);
    if (name !== undefined && !command && !words.some((word) => word === "--help" || word === "-h")) {
      throw unknownCommand(name);
    }
    const split = splitWords(words, { ...command?.args, ...commonArgs });
    if (split.flags.has("help")) return print(await (await help()).helpOn(name, program));
    const { values, rest } = command ? readValues(command, split) : { values: {}, rest: [] };
    const [roster, db] = [pathFlag(split.flags, "roster"), pathFlag(split.flags, "db")];
    invocation = new Invocation({ env: process.env, cwd: process.cwd(), program, roster, db }, rest);
    print(command ? await command.run(values, invocation) : await (await help()).welcome(invocation));
    return invocation.exitCode;
  } catch (error) {
    return report(error);
  } finally {
    // The reply is out and what it reports is committed, whatever happens here.
    await invocation?.close().catch(() => {});
  }
}

/** The command's one or two words, which `--db` and `--roster` may come before. */
function takeCommandName(argv: string[]): { name?: string; words: string[] } {
  const at = argv.findIndex((word, index) =>
    !word.startsWith("-") && !/^--(db|roster)$/.test(argv[index - 1] ?? "")
  );
  if (at < 0) return { words: argv };
  const twoWords = argv.slice(at, at + 2).join(" ");
  const name = commands.some((command) => command.name === twoWords) ? twoWords : argv[at]!;
  return { name, words: argv.toSpliced(at, name === twoWords ? 2 : 1) };
}

function pathFlag(flags: Map<string, string>, name: string): string | undefined {
  // Most likely an unset shell variable, which must not select another bus.
  if (flags.get(name)?.trim() === "") throw new BusError("usage", `--${name} is empty.`);
  return flags.get(name);
}

function unknownCommand(name: string): BusError {
  const names = commands.filter((command) => command.group).map((command) => command.name);
  const subcommands = names.filter((known) => known.startsWith(`${name} `));
  if (subcommands.length > 0) return new BusError("usage", `choose one of: ${subcommands.join(", ")}.`);
  const [meant] = closest(name, names.map((known) => known.split(" ")[0]!));
  return new BusError("usage", `unknown command ${quoted(name)}.${meant ? ` Did you mean ${meant}?` : ""}`);
}

function print(reply: Reply): 0 {
  if (typeof reply === "string") say(reply);
  else if (reply !== undefined) sayJson(reply);
  return 0;
}

function reportError(error: unknown, spelt: string, invocation: Invocation | undefined): number {
  if (error === READER_GONE) return 0;
  if (process.env.IAB_DEBUG === "1" && error instanceof Error) {
    sayAside(process.getBuiltinModule("node:util").inspect(error));
  }
  if (hasCode(error, "usage")) {
    sayAside(`${errorLine(error)} See: ${spelt} --help`);
    return USAGE_ERROR;
  }
  try {
    (invocation?.errorsGoAside ? sayAside : say)(errorLine(error));
  } catch {
    sayAside(errorLine(error));
  }
  return 1;
}
