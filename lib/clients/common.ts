// What the files of several clients are built from.
import { join } from "node:path";
import { type Environment, firstSet, homeFolder, resolvePath } from "../project/folders.ts";
import type { LineSite, ServerEntry } from "./client.ts";

export const SERVER_NAME = "iab";
/** How long an entry asks its client to let one MCP call last. */
export const CALL_LIMIT_SECONDS = 1800;
export const CALL_LIMIT_MS = CALL_LIMIT_SECONDS * 1000;
/** Editors' placeholder for the open folder, in MCP settings. */
export const OPEN_FOLDER = "${workspaceFolder}";

export const READ_ONLY_GIT = ["git status", "git diff", "git log", "git show"];
export const FILE_COMMANDS = ["rm", "mv", "cp", "mkdir", "touch", "chmod"];
/** For the commands of a step that can reach the network, and so a bus on a server. */
export const NO_BUS_VARIABLES = { IAB_HUB: "none", IAB_DB: "/dev/null/a-step-has-no-bus" };
export const READ_PROMPT_FILE = "Read the file {prompt_file} and do what it says.";
/** An @ that may begin a file's name: not that of name@host, nor those at the head of a diff's hunk. */
export const MENTION = /(?<![\w@])@(?!@\s)/;
export const FOLLOW_ABOVE = "Do what the text above says.";
export const UNCONFINED = {
  limits: "runs every tool unasked: it may run the tests, commit and reach the network",
  advice: "Give it a work tree of its own with launch.cwd, or start it inside a container.",
};
export const NEEDS_TRUST = "it reads a project's settings only once you trust the folder";

const BUS_COMMANDS = ["poll", "notify", "claim", "extend", "result", "publish"];
/** Matches one of those commands, or a rule for it, by the launcher's full path. */
export const BUS_COMMAND = `bin[\\\\/]+iab[^ ]* (${BUS_COMMANDS.join("|")})\\b`;

export function isBusRule(rule: string): boolean {
  return new RegExp(BUS_COMMAND).test(rule);
}

/** What a launched agent may run. Not all of iab, since `worker` and `watch --exec` start any program. */
export function allowedCommands(iab: string, allowed?: LineSite["allowed"]): string[] {
  return [...BUS_COMMANDS.map((command) => `${iab} ${command}`), ...allowed?.commands ?? []];
}

/** The limits of a client that runs only the commands which its rules name. */
export function limitsByRule(allowed: LineSite["allowed"]): string {
  return allowed?.commands.length
    ? `may edit files in its folder and run ${allowed.commands.join(", ")}, but has no tool for the network`
    : "may edit files in its folder, but may not run the tests, commit or reach the network";
}

/** The folder that `variable` names, or else the usual one in the home folder. */
export function settingsFolder(env: Environment, variable: string, ...usual: string[]): string {
  const moved = firstSet(env, variable)?.value;
  return moved ? resolvePath(moved, ".", env) : join(homeFolder(env), ...usual);
}

/** What a client that hands its servers only a list of variables has on that list. */
export function isBasicVariable(name: string): boolean {
  return /^(HOME|PATH|USER|LOGNAME|SHELL|TERM|USERPROFILE|APPDATA|LOCALAPPDATA)$/i.test(name);
}

export function commandAndArgs([command, ...args]: string[]): ServerEntry {
  return { command, args };
}

/** Whether any of these is among the words, alone or as `flag=value`. */
export function hasFlag(words: string[], ...flags: string[]): boolean {
  return words.some((word) => flags.includes(word.split("=")[0]!));
}

/** The value of `flag=value`, or else the word after the flag. */
export function flagValue(words: string[], flag: string): string | undefined {
  const attached = words.find((word) => word.startsWith(`${flag}=`))?.slice(flag.length + 1);
  return attached ?? (words.includes(flag) ? words[words.indexOf(flag) + 1] : undefined);
}

/** Appends options to a command, but before a `--`, after which they would be text. */
export function withOptions(argv: string[], options: string[]): string[] {
  return argv.toSpliced(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...options);
}

/** The `Tool(command *)` arguments that allow iab's commands. */
export function busRulesIn(argv: string[]): string[] {
  return argv.flatMap((word) => word.match(/\w+\([^()]*\)/g) ?? []).filter(isBusRule);
}

/** The commands of a shell line. Clients ask for each one's permission, so `a && b` needs both `a` and `b`. */
export function simpleCommands(line: string): string[] {
  // A command runs up to the next operator or bracket that is outside quotes and no part of a redirection.
  const commands = line.match(/(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|\$(?!\()|[^;&|()`$\n])+/gs) ?? [];
  // Some clients look at a command with its redirections, and some without.
  const bare = commands.map((command) => command.replace(/(\s+(\d?[<>]+&?|&>)\s*[^\s'"]+)+\s*$/, ""));
  return [...commands, ...bare].map((command) => command.trim()).filter(Boolean);
}
