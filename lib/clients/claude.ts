import { join } from "node:path";
import { type Environment, firstSet, textIn } from "../project/folders.ts";
import type {
  Client,
  ClientSetup,
  CommandLine,
  LaunchLine,
  LineSite,
  LineToCheck,
  Place,
  PromptedLine,
  StepPermissions,
} from "./client.ts";
import {
  allowedCommands,
  busRulesIn,
  CALL_LIMIT_MS,
  commandAndArgs,
  FOLLOW_ABOVE,
  hasFlag,
  limitsByRule,
  MENTION,
  SERVER_NAME,
  settingsFolder,
  withOptions,
} from "./common.ts";

const WEEK_SECONDS = 7 * 24 * 3600;
const STREAMING = ["--output-format", "stream-json", "--verbose"];
/** They also hide its skills and the CLAUDE.md files of subfolders, so they are the last resort. */
const TEXT_VARIABLES = { CLAUDE_CODE_DISABLE_ATTACHMENTS: "1" };
const OWN_SANDBOX = /"sandbox"\s*:\s*\{[^]*"enabled"\s*:\s*true/;
const TAKES_VALUE =
  /^--(permission-mode|output-format|(fallback-)?model|effort|max-[a-z-]+|settings|add-dir)$/;

export const claude: Client = {
  id: "claude",
  program: "claude",
  mcp: { namePrefix: "claude-code", limits: { waitSeconds: 1500, chars: 29_000 } },
  output: {
    flags: STREAMING,
    streams: /--output-format[ =]stream-json/,
    reportsCost: /claude\b.*--output-format[ =](stream-)?json/i,
    costIsLate: true,
    budgetFlag: "--max-budget-usd",
  },
  sessionVariables:
    /^CLAUDE(CODE|_PID|_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|CHILD_SESSION|SESSION_(ID|ATTENDED)))$/,
  billedKey,
  passAsText,
  textVariables: TEXT_VARIABLES,
  allowStep,
  useShell,
  resume: (argv, { id }) => withOptions(argv, [`--resume=${id}`]),
  treeFiles: {
    instructions: [
      "CLAUDE.md",
      "CLAUDE.local.md",
      ".claude/rules",
      ".claude/skills",
      ".claude/commands",
      ".claude/output-styles",
      ".claude/agent-memory",
    ],
    settings: [
      ".claude/settings.json",
      ".claude/settings.local.json",
      ".claude/hooks",
      ".claude/agents",
      ".mcp.json",
    ],
  },
  setup,
  checkLine,
};

function setup({ env, dir }: Place): ClientSetup {
  const inBoth = (name: string) => ({
    user: join(settingsFolder(env, "CLAUDE_CONFIG_DIR", ".claude"), name),
    project: join(dir, ".claude", name),
  });
  return {
    title: "Claude Code",
    hint: "claude-code",
    launchLine,
    serverFile: {
      user: join(settingsFolder(env, "CLAUDE_CONFIG_DIR"), ".claude.json"),
      project: join(dir, ".mcp.json"),
    },
    serverKeys: ["mcpServers"],
    entry: (argv) => ({ type: "stdio", ...commandAndArgs(argv), timeout: CALL_LIMIT_MS }),
    add: (scope, _argv, entry) =>
      scope === "user"
        ? ["mcp", "add-json", "--scope", scope, SERVER_NAME, JSON.stringify(entry)]
        : undefined,
    remove: (scope) => scope === "user" ? ["mcp", "remove", "--scope", scope, SERVER_NAME] : undefined,
    skills: inBoth("skills"),
    hook: {
      file: inBoth("settings.json"),
      event: "Stop",
      waits: true,
      settings: { asyncRewake: true, timeout: WEEK_SECONDS },
    },
    afterProjectScope: "it asks once before it starts a project's server",
  };
}

function launchLine({ allowed }: LineSite): LaunchLine {
  return {
    launch: {
      command: [
        ...["claude", "-p", "--permission-mode", "acceptEdits", ...STREAMING],
        ...["--allowedTools", `mcp__${SERVER_NAME}`],
        ...shellRules(allowedCommands("{iab}", allowed)),
      ],
    },
    limits: limitsByRule(allowed),
    advice: 'To allow more, end its command with "Bash(npm test *)", "Bash(git add *)", ' +
      '"Bash(git commit *)" or "WebFetch".',
  };
}

/** Rules that allow `commands`. On Windows, Claude Code may use PowerShell too. */
export function shellRules(commands: string[], onWindows = process.platform === "win32"): string[] {
  // It would end a rule at a bracket, and take the rest for further rules.
  const usable = commands.filter((command) => !/[()]/.test(command));
  return ["Bash", ...onWindows ? ["PowerShell"] : []].flatMap((tool) =>
    usable.map((command) => `${tool}(${command} *)`)
  );
}

/** With -p, Claude Code bills an API key without asking. */
function billedKey(env: Environment): string | undefined {
  const key = firstSet(env, "ANTHROPIC_API_KEY")?.name;
  const isSignedIn = () =>
    firstSet(env, "CLAUDE_CODE_OAUTH_TOKEN") ||
    /"oauthAccount":\s*\{/.test(textIn(settingsFolder(env, "CLAUDE_CONFIG_DIR"), ".claude.json"));
  return key && isSignedIn() ? key : undefined;
}

function checkLine({ args, has, shim, onWindows }: LineToCheck) {
  const line = args.join(" ");
  const allowsAll = /dangerously-skip-permissions|bypassPermissions/.test(line);
  const allowsIab = line.includes(shim.typed) || /mcp__iab|\bBash(\(\*\)|,| |$)/.test(line);
  return [
    !has("-p", "--print") && { cause: "without -p it is not told to run headless" },
    allowsAll && { cause: "it skips every permission check, so any task can run any command" },
    !allowsAll && !allowsIab && !has("--settings") && {
      cause:
        "no --allowedTools rule names {iab} or mcp__iab, so unless its settings allow them, the claim and " +
        "every MCP tool are denied, and it still exits 0",
    },
    onWindows && line.includes("Bash(") && !line.includes("PowerShell(") && {
      cause: "it has no PowerShell(…) rules, so its commands are denied unless it runs them in Git Bash",
    },
  ];
}

/** Splits the prompt into blocks: Claude Code expands `@file` only in the last. */
function passAsText({ argv, env, input }: PromptedLine): PromptedLine {
  if (!MENTION.test(input) || hasFlag(argv, "--input-format")) return { argv, env, input };
  // Any other word may be a prompt, which it would drop for input in JSON.
  const isOption = (word: string, before: string) =>
    /^(--?\w|mcp__|[A-Z]\w+\(.*\)$)/.test(word) || TAKES_VALUE.test(before);
  const takesBlocks = claude.output!.streams.test(argv.join(" ")) &&
    argv.slice(1).every((word, at) => isOption(word, argv[at]!));
  if (!takesBlocks) return { argv, env: { ...env, ...TEXT_VARIABLES }, input };
  const content = [input, FOLLOW_ABOVE].map((text) => ({ type: "text", text }));
  return {
    argv: [...argv, "--input-format", "stream-json"],
    env,
    input: `${JSON.stringify({ type: "user", message: { role: "user", content } })}\n`,
  };
}

/**
 * The shell is named in `--settings`, of which a line takes only one, since the user's settings would override a
 * variable. A sandbox that the user has set up there is left to do the job.
 */
function useShell({ argv, env }: CommandLine, bash: string): CommandLine | undefined {
  const folders = [settingsFolder(env, "CLAUDE_CONFIG_DIR", ".claude"), join(env.PWD!, ".claude")];
  const hasOwnSandbox = folders.some((folder) => OWN_SANDBOX.test(textIn(folder, "settings.json")));
  if (hasOwnSandbox || hasFlag(argv, "--settings")) return undefined;
  const variables = { CLAUDE_CODE_SHELL: bash };
  const settings = JSON.stringify({ env: variables });
  return {
    argv: withOptions(argv, ["--settings", settings, "--allowedTools=Bash"]),
    env: { ...env, ...variables },
  };
}

function allowStep({ argv, env }: CommandLine, { commands }: StepPermissions): CommandLine {
  const hasMode = hasFlag(argv, "--permission-mode", "--dangerously-skip-permissions");
  const mode = hasMode ? [] : ["--permission-mode", "acceptEdits"];
  const options = [
    ...mode,
    // Only its events show whether it left a job unfinished.
    ...hasFlag(argv, "--output-format") ? [] : STREAMING,
    ...["--disallowedTools", `mcp__${SERVER_NAME}`, ...busRulesIn(argv)],
    ...["--allowedTools", "Edit(./**)", ...shellRules(commands)],
  ];
  return { argv: withOptions(argv, options), env };
}
