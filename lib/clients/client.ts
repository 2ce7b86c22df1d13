// What iab knows about an agent client. Each client has one file beside this one, and is named in list.ts.
// `iab mcp` and every keeper load all of these files, so they do no work, and build no schema, as they load.
import type { Problem } from "../base/errors.ts";
import type { Environment } from "../project/folders.ts";

export const SCOPES = ["user", "project"] as const;
export type Scope = (typeof SCOPES)[number];
export type ServerEntry = Record<string, unknown>;

/** A program that a roster's `launch.command` may start. */
export interface KnownProgram {
  /** Its name on PATH, in lower case and without an ending such as `.exe`. */
  program: string;
  /**
   * What `doctor` warns about in its command line; a check that passes gives a falsy item. For a client,
   * a problem without a fix gets the advice to copy the command that `init` writes.
   */
  checkLine?(line: LineToCheck): (Problem | false | undefined | "")[];
}

/** A text generator with no tools, such as ollama. It runs in worker mode and needs no `install`. */
export interface ModelRunner extends KnownProgram {
  /** What `init` says when it finds the program. */
  advice: string;
}

export interface Client extends KnownProgram {
  /** Its name in commands, where `-code` or `-cli` may follow, and its agent's name in a new roster. */
  id: string;
  /** Other names on PATH by which it is found. */
  otherPrograms?: string[];
  /** Its MCP name and limits. The default limits are cautious. */
  mcp?: {
    /** How the name that it gives an MCP server starts, in lower case. */
    namePrefix: string;
    /** A little under the client's defaults. */
    limits: McpLimits;
  };
  /** The reader of that output is in `output/`. */
  output?: OutputLines;
  /** Restricts a command line so that the client cannot gain permissions. */
  confine?(line: CommandLine, writeFile: WriteFile): CommandLine;
  /** Passes the prompt so that the client does not expand `@word` into a file's contents. */
  passAsText?(line: PromptedLine, writeFile: WriteFile): PromptedLine;
  /** Variables that turn off `@word` expansion, even behind a wrapper script. */
  textVariables?: Environment;
  /** Adapts a command line to a plan step: the client may edit its work tree, but not use the bus. */
  allowStep?(line: CommandLine, allowed: StepPermissions): CommandLine;
  /** Makes it run every command in this bash, which confines them, and lifts its rules. Undefined if it cannot. */
  useShell?(line: CommandLine, bash: string, writeFile: WriteFile): CommandLine | undefined;
  /** It confines its commands itself, and has no rules for them. */
  hasSandbox?: true;
  /** A rule for `rm` would hold for any path, so in a step it deletes and renames only with git. */
  ignoresPaths?: true;
  /** Makes it go on in an earlier session. Undefined where that is not safe. */
  resume?(argv: string[], session: Resumption): string[] | undefined;
  /** The variables by which it tells its children that they are inside one of its sessions. */
  sessionVariables?: RegExp;
  /** The variable with an API key that it would use although it is signed in to a subscription. */
  billedKey?(env: Environment): string | undefined;
  treeFiles: TreeFiles;
  /** The part that depends on the machine and the project. */
  setup(place: Place): ClientSetup;
}

/** What a client loads from the folder that it works in: paths of files or folders, which count at any depth. */
export interface TreeFiles {
  /** What it reads as instructions. */
  instructions: string[];
  /** What can make it run something or change its permissions, such as hooks, servers and plugins. */
  settings: string[];
}

export interface McpLimits {
  /** The longest that a call may block before the client abandons it. */
  waitSeconds: number;
  /** The longest result that reaches the model uncut. */
  chars: number;
}

export interface Place {
  env: Environment;
  /** The folder that `--scope project` means. */
  dir: string;
}

export interface ClientSetup {
  title: string;
  /** Its `client_hints` value: a distinctive part of the name that it reports to MCP servers. */
  hint?: string;
  /** The headless command that `init` writes, with the narrowest permissions that complete a task. */
  launchLine(site: LineSite): LaunchLine;
  /** The settings file that lists its MCP servers. A scope that the client does not have is missing. */
  serverFile: Partial<Record<Scope, string>>;
  /** The keys under which that file may list servers; the first unless the file uses another. */
  serverKeys: [string, ...string[]];
  /** iab's entry in that list, for a server that `argv` starts. */
  entry(argv: string[]): ServerEntry;
  /** The entry's lists and tables that users add to, which `install` extends and does not replace. */
  extendedKeys?: string[];
  /** Whether a server with this entry inherits a variable. Without this it inherits all. */
  passes?(name: string, entry: ServerEntry): boolean;
  /** Where it starts a scope's servers, if not in the folder that it has open. */
  serverFolder?: Partial<Record<Scope, string>>;
  /** The entry cannot raise the client's limit on the length of a call. */
  hasNoLimitSetting?: true;
  /** The arguments of its own command that adds the server. The file is then edited for what that cannot set. */
  add?(scope: Scope, argv: string[], entry: ServerEntry): string[] | undefined;
  /** The same for removing it, where open sessions write the file too and an edit by iab could be lost. */
  remove?(scope: Scope): string[] | undefined;
  /** Where it reads skills, if not in the shared `.agents/skills`. */
  skills?: Record<Scope, string>;
  hook?: Hook;
  /** What the user still has to do after `install --scope project`. */
  afterProjectScope?: string;
}

/** A client together with its setup in one place. */
export type LocalClient = Client & ClientSetup;

/** A command that the client runs at the end of each turn. */
interface Hook {
  file: Record<Scope, string>;
  event: string;
  /** Whether the client lets the hook wait in the background. */
  waits?: true;
  settings: Record<string, unknown>;
  /** What the user still has to do after `install --hooks`. */
  afterInstall?: string;
}

export interface LineSite {
  dataDir: string;
  /** The shim's path, and the same as an agent types it in its shell. */
  shim: { path: string; typed: string };
  /** What `init --allow` adds: simple commands, among them git's if `commits` is set. */
  allowed?: { commands: string[]; commits: boolean };
}

export interface LaunchLine {
  /** Missing for a client that cannot run headless. */
  launch?: { command: string[]; env?: Record<string, string> };
  /** Files that the command names. Users edit them, so one that exists is never overwritten. */
  files?: { path: string; content: string }[];
  /** What the agent may do, as a clause that follows its name. */
  limits: string;
  /** How to change that. */
  advice: string;
}

/** A roster's launch command with its placeholders filled in. */
export interface LineToCheck {
  /** The words after the program. */
  args: string[];
  /** Whether any of these is among them, alone or as `flag=value`. */
  has(...flags: string[]): boolean;
  flagValue(flag: string): string | undefined;
  cwd: string;
  env: Environment;
  shim: LineSite["shim"];
  busIsFile: boolean;
  onWindows: boolean;
  /** The command by which the user runs iab, for the text of a fix. */
  iab: string;
}

/** Patterns that tell from a command line, joined by spaces, what the client will print. */
export interface OutputLines {
  /** The words that make it stream, as `init` writes them. */
  flags: string[];
  /** It prints each step as it happens. */
  streams: RegExp;
  /** It reports dollars, or tokens that iab prices. */
  reportsCost?: RegExp;
  /** The dollars come only when a session ends. */
  costIsLate?: true;
  /** The flag with which it stops at a sum of dollars. */
  budgetFlag?: string;
}

/** A launch command with its placeholders filled in. */
export interface CommandLine {
  argv: string[];
  env: Environment;
}

/** The same, with what goes to its standard input. */
export interface PromptedLine extends CommandLine {
  input: string;
}

export interface Resumption {
  id: string;
  /** The folder that it is to work in now, and whether the session began there. */
  cwd: string;
  isSameFolder: boolean;
  prompt: string;
}

/** Writes a file for use as an argument, and returns its path. */
export type WriteFile = (name: string, content: string) => string;

/** What one step of a plan may do, besides editing the files of its tree. */
export interface StepPermissions {
  /** Simple commands, each of which may be followed by more arguments. */
  commands: string[];
  /** The path of the script that runs the plan's commands, if there is one. It is among `commands` too. */
  script?: string;
  /** The tree's own `.git`, where the agent stages files. */
  gitFolder?: string;
  /** Further folders that commands need to write, such as package managers' caches. */
  writable: string[];
  /** Whether whoever may write in this folder could change the bus or iab's data. */
  exposesBus(folder: string): boolean;
  writeFile: WriteFile;
}
