// What a client may do in a step of a plan: edit and stage the files of its tree, and run commands, but not use the bus.
import { dirname, isAbsolute, join, relative, sep } from "node:path";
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
import type { CommandLine } from "./client.ts";
import { FILE_COMMANDS, READ_ONLY_GIT, simpleCommands } from "./common.ts";
import { clientOf } from "./list.ts";

export interface StepSite {
  /** The plan's commands, which the agent has to make pass. */
  commands: string[];
  /** The beginnings of further commands that it may run without a sandbox. */
  allow?: string[];
  /** Its working folder. */
  tree: string;
  /** Where files with the permissions may be written. It is outside the tree, and no other step uses it meanwhile. */
  folder: string;
  /** The words by which iab itself runs a command, so that the script fails whenever iab's test would. */
  inShell(command: string): string[];
  /** Further folders that a client's own sandbox has to leave open. */
  writable?: string[];
  /** The text of a script that runs bash in iab's sandbox. */
  confinedBash?: string;
}

export interface StepLine extends CommandLine {
  /**
   * A command that is always allowed: a script that runs each of the plan's, up to the first that fails. Clients
   * refuse some shell syntax whatever their rules say, such as brackets.
   */
  runAll?: string;
  /** A sentence for the prompt. */
  mayRun?: string;
}

const IN_SANDBOX =
  "You may run any command. Expect a sandbox, in which commands can write only this folder, " +
  "the temporary folder and package caches.";

/** An unknown program's command comes back unchanged. */
export function withStepPermissions(line: CommandLine, site: StepSite): StepLine {
  const { commands, allow = [], tree, folder, inShell, writable = [], confinedBash } = site;
  const client = clientOf(line.argv);
  if (!client?.allowStep) return line;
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
  const simple = [
    ...new Set([
      ...commands.flatMap(simpleCommands),
      ...allow,
      ...client.ignoresPaths ? [] : FILE_COMMANDS,
      ...READ_ONLY_GIT,
      ...["git add", "git mv", "git rm"],
    ]),
  ];
  const exposesBus = (path: string) => holdsBus(realPath(resolvePath(path, tree, line.env)), line.env);
  const gitFolder = [...foldersUpFrom(tree)].map((path) => join(path, ".git")).find((path) => kindAt(path));
  const argv = withFolders(line.argv, (path) => exposesBus(path) ? tree : path);
  // A client may take its folder from PWD.
  const inTree = { argv, env: { ...line.env, PWD: tree } };
  const ruled = client.allowStep(inTree, {
    commands: runAll ? [runAll, ...simple] : simple,
    // The tree's own folders lie beside the step's, in the data folder.
    writable: writable.filter((path) => !exposesBus(path) || dirname(path) === dirname(folder)),
    script,
    gitFolder,
    exposesBus,
    writeFile,
  });
  const confined = confinedBash
    ? client.useShell?.(ruled, writeFile("bin/bash", confinedBash, 0o700), writeFile)
    : undefined;
  const byRule = `You may run commands that begin like these, and should expect others to be refused: ${
    simple.join(", ")
  }. Give them relative paths.`;
  return { ...confined ?? ruled, runAll, mayRun: confined || client.hasSandbox ? IN_SANDBOX : byRule };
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
