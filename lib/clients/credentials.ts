// Where clients keep their sign-ins and sessions, which a plan's commands must not read.

/** Paths in the home folder. */
export const CLIENT_PATHS = [
  ...[".claude", ".claude.json", ".claude.json.backup", ".codex", ".gemini", ".qwen", ".copilot", ".cursor"],
  ...[".kimi", ".kimi-code", ".codewhale", ".deepseek", ".local/share/opencode", ".config/opencode"],
  ...[".config/cursor", ".config/github-copilot"],
];

/** The variables that move one of those. */
export const CLIENT_PATH_VARIABLES = {
  ".claude": "CLAUDE_CONFIG_DIR",
  ".codex": "CODEX_HOME",
  ".copilot": "COPILOT_HOME",
  ".kimi": "KIMI_SHARE_DIR",
  ".kimi-code": "KIMI_CODE_HOME",
  ".codewhale": "CODEWHALE_HOME",
  ".gemini": "GEMINI_CLI_HOME/.gemini",
};
