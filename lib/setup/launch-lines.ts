// The headless command for each client, with the narrowest permissions that complete a task.
import { join } from "node:path";
import { shimIn } from "../launch/shim.ts";
import { kindAt, writePrivateFile } from "../project/folders.ts";
import { type Client, SERVER_NAME } from "./clients.ts";

/** Not all of iab's commands, since `worker` and `watch --exec` start any program. */
const AGENT_COMMANDS = ["poll", "notify", "claim", "extend", "result", "publish"];
const EDITS_ONLY = "may edit files in its folder, but may not run the tests, commit or reach the network";
const UNCONFINED = "runs every tool unasked: it may run the tests, commit and reach the network";

export interface LaunchLine {
  launch?: { command: string[]; env?: Record<string, string> };
  /** A clause that follows the agent's name. */
  limits: string;
  /** How to change them. */
  advice: string;
}

export function launchLineFor(client: Client, dataDir: string): LaunchLine {
  switch (client.id) {
    case "claude":
      return {
        launch: {
          command: [
            ...["claude", "-p", "--permission-mode", "acceptEdits", "--output-format", "json"],
            ...["--allowedTools", `mcp__${SERVER_NAME}`],
            ...allowedCommands("{iab}").map((command) => `Bash(${command} *)`),
          ],
        },
        limits: EDITS_ONLY,
        advice: 'To allow more, end its command with "Bash(npm test *)", "Bash(git add *)", ' +
          '"Bash(git commit *)" or "WebFetch".',
      };
    case "codex":
      return {
        launch: {
          command: [
            ...["codex", "exec", "--skip-git-repo-check", "--sandbox", "workspace-write"],
            // Otherwise it silently starts without the tools of a server that takes over a second to start.
            ...["-c", "mcp_optional_startup_grace_ms=0"],
            ...["--add-dir", "{bus_dir}", "--json", "-"],
          ],
        },
        limits:
          "may edit files and run the tests inside its sandbox, but may not commit or reach the network",
        advice: 'To allow more, put "-c", "sandbox_workspace_write.network_access=true" or "--add-dir", ' +
          '"/path/to/repository/.git" before the last item of its command.',
      };
    case "gemini": {
      const policy = geminiPolicyPath(dataDir);
      return {
        launch: {
          command: [
            "gemini",
            "--skip-trust",
            "--approval-mode",
            "auto_edit",
            "--policy",
            policy,
            "-o",
            "json",
          ],
        },
        limits: EDITS_ONLY,
        advice: `To allow more, add "npm test", "git add" or "git commit" to commandPrefix in ${policy}.`,
      };
    }
    case "opencode": {
      const allowed = allowedCommands(shimIn(dataDir).typed).map((command) => [`${command} *`, "allow"]);
      const permission = {
        bash: { "*": "deny", ...Object.fromEntries(allowed) },
        ...{ webfetch: "deny", websearch: "deny", external_directory: "deny" },
      };
      return {
        launch: {
          command: ["opencode", "run", "--format", "json"],
          env: { OPENCODE_PERMISSION: JSON.stringify(permission) },
        },
        limits: EDITS_ONLY,
        advice: 'To allow more, add "npm test*":"allow" or "git *":"allow" at the end of "bash" in its ' +
          'OPENCODE_PERMISSION, or set "webfetch" there to "allow".',
      };
    }
    case "kimi":
      return {
        launch: {
          command: client.title === "kimi-cli"
            ? ["kimi", "--print"]
            : ["kimi", "-p", "Read the file {prompt_file} and do what it says."],
        },
        limits: UNCONFINED,
        advice: "Give it a work tree of its own with launch.cwd, or start it inside a container.",
      };
    case "codewhale":
      return {
        launch: { command: ["codewhale", "exec", "--auto", "--prompt-file", "-"] },
        limits: UNCONFINED,
        advice: "Give it a work tree of its own with launch.cwd, or start it inside a container.",
      };
    case "cursor":
      return {
        limits: "is never launched: it works while you have it open",
        advice: "Tell it to use the worker-loop skill.",
      };
  }
}

function allowedCommands(iab: string): string[] {
  return AGENT_COMMANDS.map((command) => `${iab} ${command}`);
}

/** Outside the project, where the agent that it confines cannot edit it. */
function geminiPolicyPath(dataDir: string): string {
  return join(dataDir, "gemini-policy.toml");
}

/** Users add their own rules to it, so one that exists is left alone. */
export function ensureGeminiPolicy(dataDir: string): void {
  if (kindAt(geminiPolicyPath(dataDir))) return;
  const prefixes = allowedCommands(shimIn(dataDir).typed).map((command) => `  ${JSON.stringify(command)},`);
  writePrivateFile(
    geminiPolicyPath(dataDir),
    `# What Gemini CLI may do when iab launches it, besides editing files. iab never overwrites this file.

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

# auto_edit would allow these.
[[rule]]
toolName = ["web_fetch", "google_web_search"]
decision = "deny"
priority = 100
`,
  );
}
