import { join } from "node:path";
import { homeFolder } from "../project/folders.ts";
import type { Client, CommandLine, PromptedLine, StepPermissions, WriteFile } from "./client.ts";
import {
  allowedCommands,
  busRulesIn,
  CALL_LIMIT_MS,
  commandAndArgs,
  hasFlag,
  limitsByRule,
  READ_PROMPT_FILE,
  SERVER_NAME,
  withOptions,
} from "./common.ts";

export const qwen: Client = {
  id: "qwen",
  program: "qwen",
  sessionVariables: /^QWEN_CODE(_NO_RELAUNCH)?$/,
  passAsText,
  allowStep,
  ignoresPaths: true,
  treeFiles: {
    instructions: [
      "QWEN.md",
      "AGENTS.md",
      ".qwen/system.md",
      ".qwen/output-language.md",
      ".qwen/rules",
      ".qwen/skills",
      ".agents/skills",
      ".qwenignore",
    ],
    settings: [
      ".qwen/settings.json",
      ".qwen/.env",
      ".qwen/hooks",
      ".qwen/agents",
      ".qwen/commands",
      ".qwen/extensions",
    ],
  },
  setup({ env, dir }) {
    const inBoth = (name: string) => ({
      user: join(homeFolder(env), ".qwen", name),
      project: join(dir, ".qwen", name),
    });
    return {
      title: "Qwen Code",
      hint: "qwen",
      launchLine: ({ shim, allowed }) => ({
        launch: {
          command: [
            // It puts a space before each @ in a prompt, which would break names and paths, but not in this option.
            ...["qwen", "Follow your instructions.", "--append-system-prompt", READ_PROMPT_FILE],
            ...["--approval-mode", "auto-edit", "-o", "stream-json"],
            ...["--allowed-tools", `mcp__${SERVER_NAME}`, "read_file(/{prompt_file})"],
            // The placeholder would bring its quotes into the rule.
            ...shellRules(allowedCommands(/['"]/.test(shim.typed) ? shim.typed : "{iab}", allowed)),
          ],
        },
        limits: limitsByRule(allowed),
        advice: 'To allow more, end its command with "run_shell_command(npm test *)".',
      }),
      serverFile: inBoth("settings.json"),
      serverKeys: ["mcpServers"],
      entry: (argv) => ({ ...commandAndArgs(argv), timeout: CALL_LIMIT_MS }),
      skills: inBoth("skills"),
    };
  },
};

/** Rules that allow `commands`. Qwen matches them without quotes or leading `NAME=value`. */
function shellRules(commands: string[]): string[] {
  const unquoted = commands.map((command) =>
    command.replace(/^(\w+=\S* +)+/, "").replace(/'([^']*)'|"([^"]*)"|\\(.)/g, "$1$2$3")
  );
  // It would end a rule at a comma, and take the rest for further rules.
  return unquoted.filter((command) => !command.includes(",")).map((command) =>
    `run_shell_command(${command} *)`
  );
}

/** Has Qwen read the prompt from a file, as `init`'s command does. */
function passAsText({ argv, env, input }: PromptedLine, writeFile: WriteFile): PromptedLine {
  const path = writeFile("prompt.txt", input);
  return {
    argv: withOptions(argv, ["--allowed-tools", `read_file(/${path})`]),
    env,
    input: READ_PROMPT_FILE.replace("{prompt_file}", () => path),
  };
}

/** Replaces auto-edit, which lets Qwen write anywhere, with rules for its own folder. */
function allowStep({ argv, env }: CommandLine, { commands }: StepPermissions): CommandLine {
  const options = [
    ...hasFlag(argv, "--approval-mode", "--yolo", "-y") ? [] : ["--approval-mode", "default"],
    ...["--exclude-tools", `mcp__${SERVER_NAME}`, ...busRulesIn(argv)],
    ...["--allowed-tools", "edit(./**)", "write_file(./**)", ...shellRules(commands)],
  ];
  const byRule = argv.map((word) => word.replace(/^(--approval-mode=)?auto[-_]edit$/, "$1default"));
  return { argv: withOptions(byRule, options), env };
}
