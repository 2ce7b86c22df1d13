// How to point each client at the scripted model, and what its tools are called.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const DUMMY_KEY = "not-a-real-key";
const allSet = (...names) => Object.fromEntries(names.map((name) => [name, "1"]));

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content, null, 2));
}

/** A server of the user's own, whose entry has to come through `iab install` as it is. */
export const USERS_SECRET = { name: "SHOP_SECRET", value: "hush-hush" };

export const CLIENTS = {
  claude: {
    clientName: "claude-code",
    configure: (_home, url) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: DUMMY_KEY,
      CLAUDE_CODE_MAX_RETRIES: "1",
      ...allSet("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"),
      ...allSet("DISABLE_ERROR_REPORTING", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"),
    }),
    shell: (command) => ({ tool: "Bash", input: { command } }),
    write: (file_path, content) => ({ tool: "Write", input: { file_path, content } }),
    read: (file_path) => ({ tool: "Read", input: { file_path } }),
    mcp: (name, input) => ({ tool: `mcp__iab__${name}`, input }),
  },
  codex: {
    clientName: "codex-mcp-client",
    settings: ".codex/config.toml",
    configure(home, url) {
      write(
        join(home, this.settings),
        `# the user's own comment
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }

[model_providers.scripted]
name = "scripted"
base_url = "${url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 1
stream_max_retries = 1

# Otherwise the sandbox lets it write the whole temporary folder, which holds this test's bus.
[sandbox_workspace_write]
exclude_slash_tmp = true
exclude_tmpdir_env_var = true
`,
      );
      return { SCRIPTED_KEY: DUMMY_KEY };
    },
    shell: (cmd) => ({ tool: "exec_command", input: { cmd, yield_time_ms: 30_000 } }),
    write(path, content) {
      return this.shell(`printf %s '${content}' > '${path}'`);
    },
    mcp: (name, input) => ({ tool: `mcp__iab.${name}`, input }),
  },
  gemini: {
    clientName: "gemini-cli-mcp-client",
    settings: ".gemini/settings.json",
    configure(home, url) {
      const settings = {
        security: { auth: { selectedType: "gemini-api-key" } },
        model: { name: "gemini-2.5-flash" },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false, maxAttempts: 1 },
        mcpServers: { own: { command: "true", env: { KEY: `$${USERS_SECRET.name}` } } },
      };
      write(join(home, this.settings), `// the user's own comment\n${JSON.stringify(settings, null, 2)}\n`);
      return { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: DUMMY_KEY };
    },
    shell: (command) => ({ tool: "run_shell_command", input: { command } }),
    write: (file_path, content) => ({ tool: "write_file", input: { file_path, content } }),
    mcp: (name, input) => ({ tool: `mcp_iab_${name}`, input }),
  },
  opencode: {
    clientName: "opencode",
    settings: ".config/opencode/opencode.jsonc",
    configure(home, url) {
      const settings = {
        model: "scripted/model",
        share: "disabled",
        provider: {
          scripted: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: DUMMY_KEY },
            models: { model: { cost: { input: 3, output: 15 } } },
          },
        },
        mcp: {
          own: {
            type: "local",
            command: ["true"],
            enabled: false,
            environment: { KEY: `{env:${USERS_SECRET.name}}` },
          },
        },
      };
      write(join(home, this.settings), `// the user's own comment\n${JSON.stringify(settings, null, 2)}\n`);
      const off = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"];
      return {
        ...allSet("OPENCODE_PURE", ...off.map((name) => `OPENCODE_DISABLE_${name}`)),
        npm_config_offline: "true",
      };
    },
    shell: (command) => ({ tool: "bash", input: { command, description: "Run a command" } }),
    write: (filePath, content) => ({ tool: "write", input: { filePath, content } }),
    mcp: (name, input) => ({ tool: `iab_${name}`, input }),
  },
};

/** These two came after the first release, and are not tried with vendors' errors or hooks. */
export const LATER_CLIENTS = {
  copilot: {
    configure(home, url) {
      // It may use all of the temporary folder, so that must not be the one that holds this test's files.
      const TMPDIR = join(home, "tmp");
      mkdirSync(TMPDIR);
      return {
        COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
        COPILOT_MODEL: "scripted",
        COPILOT_OFFLINE: "true",
        TMPDIR,
      };
    },
    edit: (path, old_str, new_str) => ({ tool: "edit", input: { path, old_str, new_str } }),
    shell: (command) => ({ tool: "bash", input: { command, description: "Run a command" } }),
    write: (path, file_text) => ({ tool: "create", input: { path, file_text } }),
    mcp: (name, input) => ({ tool: `iab-${name}`, input }),
  },
  qwen: {
    configure(home, url) {
      write(join(home, ".qwen/settings.json"), {
        security: { auth: { selectedType: "openai" } },
        privacy: { usageStatisticsEnabled: false },
        memory: { enableManagedAutoMemory: false },
      });
      return { OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: DUMMY_KEY, OPENAI_MODEL: "scripted" };
    },
    shell: (command) => ({ tool: "run_shell_command", input: { command, is_background: false } }),
    read: (file_path) => ({ tool: "read_file", input: { file_path } }),
    write: (file_path, content) => ({ tool: "write_file", input: { file_path, content } }),
    mcp: (name, input) => ({ tool: `mcp__iab__${name}`, input }),
  },
};

/** The launch block as the first release wrote it. */
export function asReleased(launch) {
  const command = launch.command.map((word) => word === "stream-json" ? "json" : word)
    .filter((word) => !["--verbose", "--print-logs", "--log-level", "ERROR"].includes(word));
  return { ...launch, command };
}
