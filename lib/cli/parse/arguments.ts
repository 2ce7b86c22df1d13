// citty's own parser accepts unknown flags and rewrites `--no-…` values, so the words are read here.
import { BusError } from "../../base/errors.ts";
import { closest, quoted } from "../../base/words.ts";
import { type Arg, type Command, option, toggle } from "./command.ts";

export const commonArgs = {
  roster: option("PATH", "The roster file; beats IAB_ROSTER"),
  db: option("PATH", "The bus; beats IAB_DB"),
  help: toggle("Show this help", "h"),
};

interface Words {
  flags: Map<string, string>;
  positionals: string[];
  /** How many of the positionals came before `--`. */
  beforeDashes: number;
}

/** Splits the words into known flags and positionals. */
export function splitWords(words: string[], args: Record<string, Arg>): Words {
  const flags = new Map<string, string>();
  const positionals: string[] = [];
  for (let index = 0; index < words.length; index++) {
    const word = words[index]!;
    if (word === "--") {
      return {
        flags,
        positionals: [...positionals, ...words.slice(index + 1)],
        beforeDashes: positionals.length,
      };
    }
    // Text such as "- item", "-1" or a diff's first line is no flag.
    const [, long, attached, short, glued] =
      /^(?:--([A-Za-z][\w-]*)(?:=([^]*))?|-([A-Za-z])=?(\S+)?)$/.exec(word) ?? [];
    if (!long && !short) {
      positionals.push(word);
      continue;
    }
    const [name, arg] = findFlag(args, long, short, word);
    const inline = attached ?? glued;
    if (arg.type === "boolean" && inline !== undefined) throw usage(`--${name} takes no value.`);
    const value = arg.type === "boolean" ? "" : inline ?? words[++index];
    if (value === undefined || (inline === undefined && /^--[\w-]*$/.test(value))) {
      throw usage(`--${name} needs a value.`);
    }
    const earlier = flags.get(name);
    if (earlier !== undefined && earlier !== value && !("isList" in arg)) {
      throw usage(`--${name} is given twice.`);
    }
    flags.set(name, earlier !== undefined && "isList" in arg ? `${earlier},${value}` : value);
  }
  return { flags, positionals, beforeDashes: positionals.length };
}

export function readValues(command: Command, { flags, positionals, beforeDashes }: Words) {
  const values: Record<string, unknown> = {};
  // For a command that takes further words, those after `--` are never its own.
  const own = positionals.slice(0, command.rest ? beforeDashes : undefined);
  let taken = 0;
  for (const [name, arg] of Object.entries(command.args)) {
    const text = arg.type !== "positional" ? flags.get(name) : taken < own.length ? own[taken++] : undefined;
    if (text === undefined && arg.required) {
      throw usage(`${arg.type === "positional" ? name.toUpperCase() : `--${name}`} is missing.`);
    }
    values[name] = arg.read(text, name);
  }
  const rest = positionals.slice(taken);
  if (rest.length === 0 || command.rest) return { values, rest };
  throw usage(`${quoted(rest[0])} is one argument too many. Put quotes round a text that has spaces.`);
}

function findFlag(
  args: Record<string, Arg>,
  long: string | undefined,
  short: string | undefined,
  word: string,
) {
  const flags = Object.entries(args).filter(([, arg]) => arg.type !== "positional");
  const found = flags.find(([name, arg]) => long ? name === long : "alias" in arg && arg.alias === short);
  if (found) return found;
  const names = flags.map(([name]) => name);
  const meant = long && (closest(long, names)[0] ?? names.find((name) => name.startsWith(long.slice(0, 4))));
  const hint = meant ? `Did you mean --${meant}?` : "If it is text, put -- before it.";
  throw usage(`unknown flag ${quoted(word.split("=")[0])}. ${hint}`);
}

function usage(message: string): BusError {
  return new BusError("usage", message);
}
