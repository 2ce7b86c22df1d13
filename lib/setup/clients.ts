// Where each agent client keeps its settings, and what an MCP server's entry looks like there.
import { join } from "node:path";
import { BusError } from "../base/errors.ts";
import { normalName } from "../base/names.ts";
import { closest, quoted } from "../base/words.ts";
import { type Environment, firstSet, homeFolder, kindAt, realPath, resolvePath } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";

const CLIENT_IDS = ["claude", "codex", "gemini", "opencode", "cursor", "kimi", "codewhale"] as const;
export const SCOPES = ["user", "project"] as const;
export type ClientId = (typeof CLIENT_IDS)[number];
export type Scope = (typeof SCOPES)[number];
export type ServerEntry = Record<string, unknown>;

export const SERVER_NAME = "iab";
export const CALL_LIMIT_SECONDS = 1800;
const CALL_LIMIT_MS = CALL_LIMIT_SECONDS * 1000;
const WEEK_SECONDS = 7 * 24 * 3600;

/** Codex gives a server only the variables that are listed, and without these it would open another bus. */
const PASSED_VARIABLES = [
  ...["AGENT_NAME", "DB", "ROSTER"].flatMap((name) => [`IAB_${name}`, `ORCHESTRATOR_${name}`]),
  ...["DEBUG", "HOME", "HUB", "RETRY", "RUN", "RUNTIME", "SYNC", "TRUST_FS", "WORKSPACE"].map((name) =>
    `IAB_${name}`
  ),
  ...["XDG_DATA_HOME", "LOCALAPPDATA", "PGPASSWORD", "NODE_EXTRA_CA_CERTS"],
];

export interface Client {
  /** Also its command, and its agent's name in a new roster. */
  id: ClientId;
  title: string;
  /** The name that it gives an MCP server, if that tells it from other clients. */
  hint?: string;
  /** A scope that the client does not have is missing. */
  serverFile: Partial<Record<Scope, string>>;
  /** The keys under which that file may list servers; the first unless the file uses another. */
  serverKeys: [string, ...string[]];
  entry(argv: string[]): ServerEntry;
  hasNoLimitSetting?: true;
  /** The arguments of its own command that adds the server. The file is then edited for what that cannot set. */
  add?(scope: Scope, argv: string[], entry: ServerEntry): string[] | undefined;
  /** For a file that open sessions write too, and that is best left to the client. */
  remove?(scope: Scope): string[];
  skillsFolder: ".claude" | ".agents";
  userSkills?: string;
  hook?: {
    file: Record<Scope, string>;
    event: string;
    /** Whether the client lets the hook wait in the background. */
    waits?: true;
    settings: Record<string, unknown>;
  };
  /** What the user still has to do. */
  afterHook?: string;
  afterProjectScope?: string;
}

export interface Place {
  env: Environment;
  /** The folder that `--scope project` means. */
  dir: string;
}

export function allClients(place: Place): Client[] {
  return [claude, codex, gemini, opencode, cursor, kimi, codewhale].map((describe) => describe(place));
}

/** The named clients, or with no names those on PATH. */
export function chooseClients(names: string[], place: Place): Client[] {
  const clients = allClients(place);
  if (names.length === 0) return clients.filter((client) => programOf(client, place));
  const chosen = names.flatMap((name) => name.split(",")).filter(Boolean).map((name) => {
    const id = normalName(name).replace(/[- ](code|cli)$/, "");
    const client = clients.find((client) => client.id === id);
    if (client) return client;
    const [meant] = closest(id, CLIENT_IDS);
    const hint = meant ? `Did you mean ${meant}?` : `Choose from: ${CLIENT_IDS.join(", ")}.`;
    throw new BusError("usage", `unknown client ${quoted(name)}. ${hint}`);
  });
  return [...new Set(chosen)];
}

export function noClientFound(suggested: string): BusError {
  return new BusError(
    "not_found",
    `none of ${CLIENT_IDS.join(", ")} is on PATH. Install one, or name it: ${suggested} claude`,
  );
}

export function programOf(client: Client, { env, dir }: Place): string | undefined {
  return findProgram(client.id, env, dir);
}

function settingsFolder(env: Environment, variable: string, ...usual: string[]): string {
  const moved = firstSet(env, variable)?.value;
  return moved ? resolvePath(moved, ".", env) : join(homeFolder(env), ...usual);
}

function commandAndArgs([command, ...args]: string[]): ServerEntry {
  return { command, args };
}

function claude({ env, dir }: Place): Client {
  const folder = settingsFolder(env, "CLAUDE_CONFIG_DIR", ".claude");
  return {
    id: "claude",
    title: "Claude Code",
    hint: "claude-code",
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
    remove: (scope) => ["mcp", "remove", "--scope", scope, SERVER_NAME],
    skillsFolder: ".claude",
    userSkills: join(folder, "skills"),
    hook: {
      file: { user: join(folder, "settings.json"), project: join(dir, ".claude", "settings.json") },
      event: "Stop",
      waits: true,
      settings: { asyncRewake: true, timeout: WEEK_SECONDS },
    },
    afterProjectScope: "it asks once before it starts a project's server",
  };
}

function codex({ env, dir }: Place): Client {
  const inBoth = (name: string) => ({
    user: join(settingsFolder(env, "CODEX_HOME", ".codex"), name),
    project: join(dir, ".codex", name),
  });
  return {
    id: "codex",
    title: "Codex",
    hint: "codex",
    serverFile: inBoth("config.toml"),
    serverKeys: ["mcp_servers"],
    entry: (argv) => ({
      ...commandAndArgs(argv),
      tool_timeout_sec: CALL_LIMIT_SECONDS,
      env_vars: PASSED_VARIABLES,
    }),
    add: (scope, argv) => scope === "user" ? ["mcp", "add", SERVER_NAME, "--", ...argv] : undefined,
    skillsFolder: ".agents",
    hook: { file: inBoth("hooks.json"), event: "Stop", settings: { timeout: 30 } },
    afterHook: "it skips the hook until you have reviewed it with /hooks",
    afterProjectScope: "it reads a project's settings only once you trust the folder",
  };
}

function gemini({ env, dir }: Place): Client {
  const file = {
    user: join(settingsFolder(env, "GEMINI_CLI_HOME"), ".gemini", "settings.json"),
    project: join(dir, ".gemini", "settings.json"),
  };
  return {
    id: "gemini",
    title: "Gemini CLI",
    hint: "gemini-cli",
    serverFile: file,
    serverKeys: ["mcpServers"],
    entry: (argv) => ({ ...commandAndArgs(argv), timeout: CALL_LIMIT_MS }),
    // No `add`: `gemini mcp add` replaces each "$VARIABLE" in other servers' entries with its secret value.
    skillsFolder: ".agents",
    hook: { file, event: "AfterAgent", settings: { timeout: 30_000 } },
    afterProjectScope: "it reads a project's settings only once you trust the folder",
  };
}

function opencode({ env, dir }: Place): Client {
  const fileIn = (folder: string) =>
    join(folder, kindAt(join(folder, "opencode.jsonc")) ? "opencode.jsonc" : "opencode.json");
  return {
    id: "opencode",
    title: "OpenCode",
    hint: "opencode",
    serverFile: {
      user: fileIn(join(settingsFolder(env, "XDG_CONFIG_HOME", ".config"), "opencode")),
      project: fileIn(dir),
    },
    serverKeys: ["mcp"],
    entry: (argv) => ({ type: "local", command: argv, timeout: CALL_LIMIT_MS }),
    add: (scope, argv) => scope === "user" ? ["mcp", "add", SERVER_NAME, "--", ...argv] : undefined,
    skillsFolder: ".agents",
  };
}

function cursor({ env, dir }: Place): Client {
  return {
    id: "cursor",
    title: "Cursor",
    hint: "cursor",
    serverFile: {
      user: join(homeFolder(env), ".cursor", "mcp.json"),
      project: join(dir, ".cursor", "mcp.json"),
    },
    serverKeys: ["mcpServers"],
    entry: commandAndArgs,
    hasNoLimitSetting: true,
    skillsFolder: ".agents",
  };
}

/** Two programs are called `kimi`: kimi-cli, and its successor kimi-code. */
function kimi({ env, dir }: Place): Client {
  const folder = settingsFolder(env, "KIMI_CODE_HOME", ".kimi-code");
  const program = realPath(findProgram("kimi", env, dir) ?? "kimi");
  const isOld = /kimi[-_]cli/.test(program) ||
    (!/kimi-code/.test(program) && !kindAt(folder) && !!kindAt(join(homeFolder(env), ".kimi")));
  const common = { id: "kimi", serverKeys: ["mcpServers"], skillsFolder: ".agents" } satisfies Partial<
    Client
  >;
  if (isOld) {
    const serverFile = { user: join(homeFolder(env), ".kimi", "mcp.json") };
    return { ...common, title: "kimi-cli", serverFile, entry: commandAndArgs, hasNoLimitSetting: true };
  }
  return {
    ...common,
    title: "kimi-code",
    hint: "kimi",
    serverFile: { user: join(folder, "mcp.json"), project: join(dir, ".kimi-code", "mcp.json") },
    entry: (argv) => ({ ...commandAndArgs(argv), toolTimeoutMs: CALL_LIMIT_MS }),
  };
}

function codewhale({ env }: Place): Client {
  return {
    id: "codewhale",
    title: "codewhale",
    hint: "codewhale",
    serverFile: { user: join(homeFolder(env), ".codewhale", "mcp.json") },
    serverKeys: ["servers", "mcpServers"],
    entry: (argv) => ({
      ...commandAndArgs(argv),
      execute_timeout: CALL_LIMIT_SECONDS,
      read_timeout: CALL_LIMIT_SECONDS,
    }),
    skillsFolder: ".agents",
  };
}
