import { join } from "node:path";
import { type Environment, firstSet } from "../project/folders.ts";
import type {
  Client,
  ClientSetup,
  CommandLine,
  LaunchLine,
  LineSite,
  LineToCheck,
  Place,
  StepPermissions,
} from "./client.ts";
import {
  allowedCommands,
  CALL_LIMIT_MS,
  commandAndArgs,
  hasFlag,
  limitsByRule,
  SERVER_NAME,
  settingsFolder,
  textIn,
  withOptions,
} from "./common.ts";

const WEEK_SECONDS = 7 * 24 * 3600;
const STREAMING = ["--output-format", "stream-json", "--verbose"];

export const claude: Client = {
  id: "claude",
  program: "claude",
  mcp: { namePrefix: "claude-code", limits: { waitSeconds: 1500, chars: 29_000 } },
  output: {
    flags: STREAMING,
    streams: /--output-format[ =]stream-json/,
    reportsCost: /claude\b.*--output-format[ =](stream-)?json/i,
    costIsLate: true,
  },
  sessionVariables:
    /^CLAUDE(CODE|_PID|_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|CHILD_SESSION|SESSION_(ID|ATTENDED)))$/,
  billedKey,
  allowStep,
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

/** On Windows it has a second shell tool, and only that one if Git Bash is missing. */
export function shellRules(commands: string[], onWindows = process.platform === "win32"): string[] {
  // It would end a rule at a bracket, and take the rest for further rules.
  const usable = commands.filter((command) => !/[()]/.test(command));
  return ["Bash", ...onWindows ? ["PowerShell"] : []].flatMap((tool) =>
    usable.map((command) => `${tool}(${command} *)`)
  );
}

/** With -p it does not ask before it prefers the key. */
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

function allowStep({ argv, env }: CommandLine, { commands }: StepPermissions): CommandLine {
  const hasMode = hasFlag(argv, "--permission-mode", "--dangerously-skip-permissions");
  const mode = hasMode ? [] : ["--permission-mode", "acceptEdits"];
  return { argv: withOptions(argv, [...mode, "--allowedTools", "Edit(./**)", ...shellRules(commands)]), env };
}
