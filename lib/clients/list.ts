import { basename, isAbsolute, join, relative, sep } from "node:path";
import { shellWord } from "../base/shell.ts";
import {
  dataFolder,
  type Environment,
  foldersUpFrom,
  kindAt,
  realPath,
  resolvePath,
  writePrivateFile,
} from "../project/folders.ts";
import { antigravity } from "./antigravity.ts";
import { claude } from "./claude.ts";
import type { Client, CommandLine, McpLimits, ModelRunner, TreeFiles } from "./client.ts";
import { codewhale } from "./codewhale.ts";
import { codex } from "./codex.ts";
import { READ_ONLY_GIT, simpleCommands } from "./common.ts";
import { copilot } from "./copilot.ts";
import { cursor } from "./cursor.ts";
import { gemini } from "./gemini.ts";
import { kimi } from "./kimi.ts";
import { ollama } from "./ollama.ts";
import { opencode } from "./opencode.ts";
import { qwen } from "./qwen.ts";

/** All clients, in the order that `init`, `install` and `doctor` use. */
export const CLIENTS: Client[] = [
  claude,
  codex,
  gemini,
  opencode,
  copilot,
  qwen,
  cursor,
  antigravity,
  kimi,
  codewhale,
];

/** What any of the clients loads from its tree. An agent can write the files of every client, not only its own. */
export const CLIENT_FILES: TreeFiles = {
  instructions: [...new Set(CLIENTS.flatMap(({ treeFiles }) => treeFiles.instructions))],
  settings: [...new Set(CLIENTS.flatMap(({ treeFiles }) => treeFiles.settings))],
};

export const MODEL_RUNNERS: ModelRunner[] = [ollama];

const UNKNOWN_CLIENT_LIMITS: McpLimits = { waitSeconds: 50, chars: 10_000 };

/** `clientName` is the name that the client gave the MCP server. */
export function mcpLimitsOf(clientName = ""): McpLimits {
  const client = CLIENTS.find(({ mcp }) => mcp && clientName.toLowerCase().startsWith(mcp.namePrefix));
  return client?.mcp?.limits ?? UNKNOWN_CLIENT_LIMITS;
}

/** Whether a launch command makes its client report what it has used. */
export function reportsCost(command: string[]): boolean {
  return costReporter(command) !== undefined;
}

/** The client whose usage a command reports, inside a script too. */
export function costReporter(command: string[]): Client | undefined {
  return CLIENTS.find(({ output }) => output?.reportsCost?.test(command.join(" ")));
}

/** The name by which `KnownProgram.program` would know the program that a command starts. */
export function programNameOf([path = ""]: string[]): string {
  return basename(path).toLowerCase().replace(/\.(exe|cmd|bat)$/, "");
}

/** The client that a command starts itself, and not through a script. */
export function clientOf(command: string[]): Client | undefined {
  return CLIENTS.find(({ program }) => program === programNameOf(command));
}

/**
 * The command for a plan step: the agent may edit and stage the files in `tree`, its working folder, and run
 * `commands` and read-only git. Its bus permissions are removed. An unknown program's command
 * comes back unchanged. `folder` is where files with the permissions may be written. It must be outside the tree,
 * and no other step may use it meanwhile.
 *
 * Clients refuse some shell syntax whatever their rules say, such as brackets. `runAll` is a command for the
 * prompt that is always allowed: a script that runs each of `commands`, up to the first that fails.
 */
export function withStepPermissions<Line extends CommandLine>(
  line: Line,
  { commands, tree, folder, inShell }: {
    commands: string[];
    tree: string;
    folder: string;
    /** The words by which iab itself runs a command, so that the script fails whenever iab's test would. */
    inShell(command: string): string[];
  },
): Line & { runAll?: string } {
  const allowStep = clientOf(line.argv)?.allowStep;
  if (!allowStep) return line;
  const writeFile = (name: string, content: string, mode?: number) => {
    writePrivateFile(join(folder, name), content, mode);
    return join(folder, name);
  };
  const lines = () => [
    "#!/bin/sh -e",
    `cd ${shellWord(tree)}`,
    ...commands.map((text) => inShell(text).map((word) => shellWord(word)).join(" ")),
  ];
  const hasScript = commands.length > 0 && process.platform !== "win32";
  const script = hasScript ? writeFile("verify", `${lines().join("\n")}\n`, 0o700) : undefined;
  const runAll = script && shellWord(script);
  const allowed = new Set([
    ...runAll ? [runAll] : [],
    ...commands.flatMap(simpleCommands),
    ...READ_ONLY_GIT,
    "git add",
  ]);
  const exposesBus = (path: string) => holdsBus(realPath(resolvePath(path, tree, line.env)), line.env);
  const gitFolder = [...foldersUpFrom(tree)].map((path) => join(path, ".git")).find((path) => kindAt(path));
  const argv = withFolders(line.argv, (path) => exposesBus(path) ? tree : path);
  // A client may take its folder from PWD.
  const inTree = { argv, env: { ...line.env, PWD: tree } };
  const permissions = { commands: [...allowed], script, gitFolder, exposesBus, writeFile };
  return { ...line, ...allowStep(inTree, permissions), runAll };
}

/** Whether a folder holds the bus's file or the data folder, or is a part of the latter. */
function holdsBus(folder: string, env: Environment): boolean {
  const holds = (outer: string, inner: string) => {
    const path = relative(outer, inner);
    return path.split(sep)[0] !== ".." && !isAbsolute(path);
  };
  const data = realPath(dataFolder(env));
  const busFile = env.IAB_DB && isAbsolute(env.IAB_DB) ? realPath(env.IAB_DB) : data;
  return holds(folder, data) || holds(data, folder) || holds(folder, busFile);
}

/** Maps the extra writable folders in a command line. */
function withFolders(argv: string[], change: (folder: string) => string): string[] {
  const flags = ["--add-dir", "--include-directories"];
  return argv.map((word, at) => {
    const flag = flags.find((flag) => word.startsWith(`${flag}=`));
    if (flag) return `${flag}=${change(word.slice(flag.length + 1))}`;
    return flags.includes(argv[at - 1]!) ? change(word) : word;
  });
}
