import { BusError, hasCode } from "../base/errors.ts";
import { VERSION } from "../base/version.embed.ts";
import { errorLine } from "../status/wording/lines.ts";
import { calledAs, commandIndex } from "../runtime/called-as.ts";
import { findCommand } from "./commands/table.ts";
import { Invocation } from "./invocation.ts";
import { READER_GONE, say, sayJson, sayOnStderr } from "./output.ts";
import { commonArgs, readValues, splitWords } from "./parse/arguments.ts";
import { type Command, jsonArg, type Reply } from "./parse/command.ts";

const USAGE_ERROR = 2;

/** Runs one command line and returns its exit code. */
export async function main(argv: string[], program = calledAs()): Promise<number> {
  let invocation: Invocation | undefined;
  let command: Command | undefined;
  const report = (error: unknown) =>
    reportError(error, `${program}${command ? ` ${command.name}` : ""}`, invocation);
  process.on("uncaughtException", (error) => process.exit(report(error)));
  try {
    const { name, words, found } = await takeCommand(argv);
    command = found;
    if (name === undefined && words.some((word) => word === "--version" || word === "-v")) {
      return print(VERSION);
    }
    const help = () => import("./help.ts");
    if (name === "help") {
      const topic = (await takeCommand(words)).name;
      return print(await (await help()).helpOn(topic, program, words.includes("--all")));
    }
    if (name !== undefined && !command && !words.some((word) => word === "--help" || word === "-h")) {
      throw await (await help()).unknownCommand(name);
    }
    // Every command accepts --json. Those that have no other form than their line or their JSON ignore it.
    const split = splitWords(words, { ...jsonArg, ...command?.args, ...commonArgs });
    if (split.flags.has("help")) return print(await (await help()).helpOn(name, program, false));
    const { values, rest } = command ? readValues(command, split) : { values: {}, rest: [] };
    const [roster, db] = [pathFlag(split.flags, "roster"), pathFlag(split.flags, "db")];
    invocation = new Invocation({ env: process.env, cwd: process.cwd(), program, roster, db }, rest, main);
    invocation.wordsAfterDashes = split.positionals.length - split.beforeDashes;
    print(command ? await command.run(values, invocation) : await (await help()).welcome(invocation));
    return invocation.exitCode;
  } catch (error) {
    return report(error);
  } finally {
    // The reply is out and what it reports is committed, whatever happens here.
    await invocation?.close().catch(() => {});
  }
}

/** Takes the command's one or two words out. */
async function takeCommand(argv: string[]): Promise<{ name?: string; found?: Command; words: string[] }> {
  const at = commandIndex(argv);
  if (at < 0) return { words: argv };
  const found = await findCommand(argv[at]!, argv.slice(at, at + 2).join(" "));
  const name = found?.name ?? argv[at]!;
  return { name, found, words: argv.toSpliced(at, name === argv[at] ? 1 : 2) };
}

function pathFlag(flags: Map<string, string>, name: string): string | undefined {
  // Most likely an unset shell variable, which must not select another bus.
  if (flags.get(name)?.trim() === "") throw new BusError("usage", `--${name} is empty.`);
  return flags.get(name);
}

function print(reply: Reply): 0 {
  if (typeof reply === "string") say(reply);
  else if (reply !== undefined) sayJson(reply);
  return 0;
}

function reportError(error: unknown, spelt: string, invocation: Invocation | undefined): number {
  if (error === READER_GONE) return 0;
  if (process.env.IAB_DEBUG === "1" && error instanceof Error) {
    sayOnStderr(process.getBuiltinModule("node:util").inspect(error));
  }
  if (hasCode(error, "usage")) {
    sayOnStderr(`${errorLine(error)} See: ${spelt} --help`);
    return USAGE_ERROR;
  }
  try {
    (invocation?.errorsToStderr ? sayOnStderr : say)(errorLine(error));
  } catch {
    sayOnStderr(errorLine(error));
  }
  return 1;
}
