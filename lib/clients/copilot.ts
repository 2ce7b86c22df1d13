import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Client, CommandLine, LaunchLine, LineSite, StepPermissions } from "./client.ts";
import {
  CALL_LIMIT_MS,
  commandAndArgs,
  hasFlag,
  limitsByRule,
  SERVER_NAME,
  settingsFolder,
  withOptions,
} from "./common.ts";

/** Programs whose subcommand a Copilot rule may name. A rule with more words matches nothing. */
const SUBCOMMAND = /^(git|gh|npm|pnpm|yarn|cargo|go) [a-z][\w-]*(?= |$)/;

export const copilot: Client = {
  id: "copilot",
  program: "copilot",
  sessionVariables: /^COPILOT_(CLI|AGENT_SESSION_ID)$/,
  allowStep,
  treeFiles: {
    instructions: [
      "AGENTS.md",
      "CLAUDE.md",
      "GEMINI.md",
      ".github/copilot-instructions.md",
      ".github/instructions",
      ".github/skills",
      ".agents/skills",
      ".claude/skills",
    ],
    settings: [
      ".github/hooks",
      ".github/agents",
      ".github/extensions",
      ".github/copilot",
      ".github/mcp.json",
      ".github/lsp.json",
      ".mcp.json",
    ],
  },
  setup: ({ env }) => ({
    title: "Copilot CLI",
    hint: "copilot",
    launchLine,
    serverFile: { user: join(settingsFolder(env, "COPILOT_HOME", ".copilot"), "mcp-config.json") },
    serverKeys: ["mcpServers"],
    entry: (argv) => ({ type: "local", ...commandAndArgs(argv), tools: ["*"], timeout: CALL_LIMIT_MS }),
  }),
};

function launchLine({ allowed }: LineSite): LaunchLine {
  const commands = (allowed?.commands ?? []).map((command) =>
    SUBCOMMAND.exec(command)?.[0] ?? command.split(" ")[0]!
  );
  return {
    launch: {
      // There is no rule for the shim, since that would allow all of iab.
      command: [
        ...["copilot", "--no-ask-user", "--allow-tool=write", `--allow-tool=${SERVER_NAME}`],
        ...shellRules(commands),
      ],
    },
    limits: limitsByRule(allowed && { ...allowed, commands }),
    advice: "It reaches the bus only through the MCP tools, so it needs iab install. " +
      'To allow more, end its command with "--allow-tool=shell(npm test:*)".',
  };
}

function shellRules(commands: string[]): string[] {
  // It refuses to start if a rule holds a bracket.
  return commands.filter((command) => !/[()]/.test(command)).map((command) =>
    `--allow-tool=shell(${command}:*)`
  );
}

/** A command such as `sh test.sh` is left to the script, since a rule for it would have to allow all of `sh`. */
function allowStep(
  { argv, env }: CommandLine,
  { commands, script, exposesBus }: StepPermissions,
): CommandLine {
  const options = [
    // Its standard output is taken for its final message, so that must not also list the tools that it called.
    ...hasFlag(argv, "-s", "--silent") ? [] : ["--silent"],
    // It starts no program by a path outside its folders.
    ...script ? ["--add-dir", dirname(script), `--deny-tool=write(${script})`] : [],
    ...exposesBus(env.TMPDIR ?? tmpdir()) ? ["--disallow-temp-dir"] : [],
    `--deny-tool=${SERVER_NAME}`,
    "--allow-tool=write",
    ...shellRules(commands.map((command) => SUBCOMMAND.exec(command)?.[0] ?? command)),
  ];
  return { argv: withOptions(argv, options), env };
}
