import { join } from "node:path";
import { homeFolder } from "../project/folders.ts";
import type { Client } from "./client.ts";
import {
  allowedCommands,
  CALL_LIMIT_MS,
  commandAndArgs,
  limitsByRule,
  READ_PROMPT_FILE,
  SERVER_NAME,
} from "./common.ts";

export const qwen: Client = {
  id: "qwen",
  program: "qwen",
  sessionVariables: /^QWEN_CODE(_NO_RELAUNCH)?$/,
  setup({ env, dir }) {
    const inBoth = (name: string) => ({
      user: join(homeFolder(env), ".qwen", name),
      project: join(dir, ".qwen", name),
    });
    return {
      title: "Qwen Code",
      hint: "qwen",
      launchLine: ({ allowed }) => ({
        launch: {
          command: [
            // It puts a space before each @ in a prompt, which would break names and paths, but not in this option.
            ...["qwen", "Follow your instructions.", "--append-system-prompt", READ_PROMPT_FILE],
            ...["--approval-mode", "auto-edit", "-o", "stream-json"],
            ...["--allowed-tools", `mcp__${SERVER_NAME}`, "read_file(/{prompt_file})"],
            ...allowedCommands("{iab}", allowed).map((command) => `run_shell_command(${command} *)`),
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
