import { delimiter, dirname, join, resolve } from "node:path";
import { folderFor } from "../project/folder-names.ts";
import { kindAt, textIn } from "../project/folders.ts";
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
  WriteFile,
} from "./client.ts";
import {
  allowedCommands,
  BUS_COMMAND,
  CALL_LIMIT_MS,
  commandAndArgs,
  FILE_COMMANDS,
  FOLLOW_ABOVE,
  hasFlag,
  isBasicVariable,
  limitsByRule,
  NEEDS_TRUST,
  SERVER_NAME,
  settingsFolder,
  withOptions,
} from "./common.ts";

const STREAMING = ["-o", "stream-json"];
const STEP_POLICY = "gemini-policy.toml";
const NO_PLAN_MODE = `# Unattended, it would leave its plan mode with every permission.
[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999
`;
const NO_BUS = `[[rule]]
mcpName = "${SERVER_NAME}"
toolName = "*"
decision = "deny"
priority = 999

[[rule]]
toolName = "run_shell_command"
argsPattern = '${BUS_COMMAND}'
decision = "deny"
priority = 999
`;
const ANY_COMMAND = `[[rule]]
toolName = "run_shell_command"
allowRedirection = true
allowCommandSubstitution = true
decision = "allow"
priority = 100
`;
/**
 * Unlike other clients, it does not look at the paths in a command. So these take only plain, relative ones.
 * It silently drops a rule with a lookahead or a nested quantifier.
 */
const NO_FILES_OUTSIDE = `[[rule]]
toolName = "run_shell_command"
commandRegex = '''(?:${FILE_COMMANDS.join("|")})\\b[^\\x00&|;]*(?:[ ="'][/~]|[$]|[.][.])'''
decision = "deny"
priority = 200
denyMessage = "Give this command only relative paths inside your folder."
`;

export const gemini: Client = {
  id: "gemini",
  program: "gemini",
  mcp: { namePrefix: "gemini", limits: { waitSeconds: 570, chars: 38_000 } },
  output: {
    flags: STREAMING,
    streams: / (-o|--output-format)[ =]stream-json/,
    reportsCost: /gemini\b.* (-o|--output-format)[ =](stream-)?json/i,
    costIsLate: true,
  },
  sessionVariables: /^GEMINI_CLI(_NO_RELAUNCH|_IDE_\w+)?$/,
  confine: ({ argv, env }, writeFile) => withPolicy({ argv, env }, writeFile("policy.toml", NO_PLAN_MODE)),
  passAsText,
  allowStep,
  // It takes the first bash on PATH. A sandbox that the user has turned on is left to do the job.
  useShell: ({ argv, env }, bash, writeFile) => {
    const settings = textIn(settingsFolder(env, "GEMINI_CLI_HOME"), ".gemini", "settings.json");
    if (/"toolSandboxing"\s*:\s*true/.test(settings)) return undefined;
    // This replaces the file that `allowStep` has put on the line.
    writeFile(STEP_POLICY, `${ANY_COMMAND}\n${NO_BUS}`);
    return { argv, env: { ...env, PATH: dirname(bash) + delimiter + env.PATH } };
  },
  // It finds a session only in its folder, and a resumed one cannot be given an @ as text.
  resume: (argv, { id, isSameFolder, prompt }) =>
    isSameFolder && !prompt.includes("@") ? withOptions(argv, [`--resume=${id}`]) : undefined,
  treeFiles: {
    instructions: ["GEMINI.md", ".gemini/system.md", ".gemini/skills", ".agents/skills", ".geminiignore"],
    settings: [
      ".gemini/settings.json",
      ".gemini/.env",
      ".gemini/hooks",
      ".gemini/policies",
      ".gemini/agents",
      ".gemini/commands",
      ".gemini/extensions",
    ],
  },
  setup,
  checkLine,
};

function setup({ env, dir }: Place): ClientSetup {
  const file = {
    user: join(settingsFolder(env, "GEMINI_CLI_HOME"), ".gemini", "settings.json"),
    project: join(dir, ".gemini", "settings.json"),
  };
  return {
    title: "Gemini CLI",
    hint: "gemini-cli",
    launchLine,
    serverFile: file,
    serverKeys: ["mcpServers"],
    entry: (argv) => ({ ...commandAndArgs(argv), timeout: CALL_LIMIT_MS }),
    // Gemini hides secret-looking variables from MCP servers; in GitHub Actions, nearly all.
    passes: (name) =>
      env.GITHUB_SHA ? isBasicVariable(name) : !/TOKEN|SECRET|PASSW|KEY|AUTH|CRED|PRIVATE|CERT/i.test(name),
    // No `add`: `gemini mcp add` replaces each "$VARIABLE" in other servers' entries with its secret value.
    hook: { file, event: "AfterAgent", settings: { timeout: 30_000 } },
    afterProjectScope: NEEDS_TRUST,
  };
}

function launchLine({ dataDir, shim, allowed }: LineSite): LaunchLine {
  // Outside the project, where the agent that it confines cannot edit it.
  const path = join(dataDir, "gemini-policy.toml");
  const files = [{ path, content: policyText(shim.typed) }];
  // That policy serves every project, so what one of them allows gets another.
  if (allowed) {
    const name = `${folderFor(allowed.commands.join(" "))}.toml`;
    files.push({ path: join(dataDir, "gemini-policies", name), content: allowingPolicy(allowed.commands) });
  }
  const policies = files.flatMap(({ path }) => ["--policy", path]);
  return {
    launch: {
      command: ["gemini", "--skip-trust", "--approval-mode", "auto_edit", ...policies, ...STREAMING],
    },
    files,
    limits: limitsByRule(allowed),
    advice: `To allow more, add "npm test", "git add" or "git commit" to commandPrefix in ${path}.`,
  };
}

function policyText(iab: string): string {
  const prefixes = allowedCommands(iab).map((command) => `  ${JSON.stringify(command)},`);
  return `# What Gemini CLI may do when iab launches it, besides editing files. iab never overwrites this file.

[[rule]]
toolName = "run_shell_command"
commandPrefix = [
${prefixes.join("\n")}
]
decision = "allow"
priority = 100

[[rule]]
mcpName = "${SERVER_NAME}"
toolName = "*"
decision = "allow"
priority = 100

${NO_PLAN_MODE}
# auto_edit would allow these.
[[rule]]
toolName = ["web_fetch", "google_web_search"]
decision = "deny"
priority = 100
`;
}

function checkLine({ has, flagValue, cwd, iab }: LineToCheck) {
  const policy = flagValue("--policy");
  return [
    !has("--policy", "--allowed-tools", "--yolo", "-y") && flagValue("--approval-mode") !== "yolo" &&
    { cause: "without --policy it is offered neither the shell nor the MCP tools, and still exits 0" },
    // A list of paths, or one that starts with ~, is left for the client to resolve.
    policy && !/^~|,/.test(policy) && !kindAt(resolve(cwd, policy)) && {
      cause: `its policy ${policy} does not exist, so it is offered neither the shell nor the MCP tools`,
      fix: `Run: ${iab} install gemini, and take the path from: ${iab} init --print gemini`,
    },
  ];
}

function allowingPolicy(commands: string[]): string {
  return `[[rule]]
toolName = "run_shell_command"
commandPrefix = ${JSON.stringify(commands)}
allowRedirection = true
decision = "allow"
priority = 100
`;
}

/** The first --policy takes the place of the user's own policies, so those are named too, or left as they are. */
function withPolicy({ argv, env }: CommandLine, path: string): CommandLine {
  const folder = join(settingsFolder(env, "GEMINI_CLI_HOME"), ".gemini");
  const flags = hasFlag(argv, "--policy")
    ? ["--policy"]
    : textIn(folder, "settings.json").includes('"policyPaths"')
    ? ["--admin-policy"]
    : ["--policy", join(folder, "policies"), "--policy"];
  return { argv: withOptions(argv, [...flags, path]), env };
}

/** Passes the prompt as session history, where Gemini does not expand `@file`. */
function passAsText({ argv, env, input }: PromptedLine, writeFile: WriteFile): PromptedLine {
  if (hasFlag(argv, "--resume", "-r", "--session-id", "--session-file")) {
    // It takes only one session. A backslash stays in the text, but keeps it from attaching files.
    return { argv, env, input: input.replaceAll("@", "\\@") };
  }
  // It drops a message that begins like one of its own commands or tags.
  const content = /^\s*[/?<]/.test(input) ? `Message:\n${input}` : input;
  const session = {
    sessionId: "iab",
    projectHash: "iab",
    messages: [{ id: "prompt", type: "user", content }],
  };
  const path = writeFile("session.json", JSON.stringify(session));
  return { argv: withOptions(argv, ["--session-file", path]), env, input: FOLLOW_ABOVE };
}

function allowStep({ argv, env }: CommandLine, { commands, writeFile }: StepPermissions): CommandLine {
  const policy = writeFile(STEP_POLICY, [allowingPolicy(commands), NO_FILES_OUTSIDE, NO_BUS].join("\n"));
  const options = [
    // In a folder that it does not trust, it refuses to run headless.
    ...hasFlag(argv, "--skip-trust") ? [] : ["--skip-trust"],
    ...hasFlag(argv, "--approval-mode", "--yolo", "-y") ? [] : ["--approval-mode", "auto_edit"],
    // Only its events show whether it gave up on a loop.
    ...hasFlag(argv, "-o", "--output-format") ? [] : STREAMING,
  ];
  return withPolicy({ argv: withOptions(argv, options), env }, policy);
}
