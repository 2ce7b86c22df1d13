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
  StepPermissions,
} from "./client.ts";
import {
  CALL_LIMIT_SECONDS,
  commandAndArgs,
  hasFlag,
  isBasicVariable,
  NEEDS_TRUST,
  NO_BUS_VARIABLES,
  SERVER_NAME,
  settingsFolder,
} from "./common.ts";

/** Codex gives a server only the variables that are listed, and without these it would open another bus. */
const PASSED_VARIABLES = [
  ...["AGENT_NAME", "DB", "ROSTER"].flatMap((name) => [`IAB_${name}`, `ORCHESTRATOR_${name}`]),
  ...["DEBUG", "HOME", "HUB", "RETRY", "RUN", "RUNTIME", "SYNC", "TRUST_FS", "WORKSPACE"].map((name) =>
    `IAB_${name}`
  ),
  ...["XDG_DATA_HOME", "LOCALAPPDATA", "NODE_EXTRA_CA_CERTS", "PGHOST", "PGPORT", "PGDATABASE", "PGUSER"],
  ...["PGPASSWORD", "PGPASSFILE", "PGSSLMODE", "PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY", "PGCONNECT_TIMEOUT"],
];

export const codex: Client = {
  id: "codex",
  program: "codex",
  mcp: { namePrefix: "codex", limits: { waitSeconds: 280, chars: 10_000 } },
  output: {
    flags: ["--json"],
    streams: / --(experimental-)?json\b/,
    reportsCost: /codex\b.* --(experimental-)?json\b/i,
    costIsLate: true,
  },
  sessionVariables: /^CODEX_(THREAD_ID|SESSION_ID|CI|SANDBOX|SANDBOX_NETWORK_DISABLED)$/,
  billedKey: (env) =>
    /"tokens":\s*\{/.test(textIn(homeOf(env), "auth.json"))
      ? firstSet(env, "CODEX_API_KEY")?.name
      : undefined,
  allowStep,
  hasSandbox: true,
  // Without -C it would edit the session's old folder.
  resume: (argv, { id, cwd }) =>
    argv.at(-1) === "-" ? argv.toSpliced(-1, 0, "-C", cwd, "resume", id) : undefined,
  treeFiles: {
    instructions: ["AGENTS.md", "AGENTS.override.md", ".agents/skills", ".codex/skills"],
    settings: [
      ".codex/config.toml",
      ".codex/hooks.json",
      ".codex/hooks",
      ".codex/rules",
      ".codex/agents",
      ".agents/plugins",
    ],
  },
  setup,
  checkLine,
};

export function homeOf(env: Environment): string {
  return settingsFolder(env, "CODEX_HOME", ".codex");
}

function setup({ env, dir }: Place): ClientSetup {
  const inBoth = (name: string) => ({
    user: join(homeOf(env), name),
    project: join(dir, ".codex", name),
  });
  return {
    title: "Codex",
    hint: "codex",
    launchLine,
    serverFile: inBoth("config.toml"),
    serverKeys: ["mcp_servers"],
    entry: (argv) => ({
      ...commandAndArgs(argv),
      tool_timeout_sec: CALL_LIMIT_SECONDS,
      // Unattended, it would refuse the tools that are marked destructive.
      default_tools_approval_mode: "approve",
      env_vars: PASSED_VARIABLES,
    }),
    extendedKeys: ["env_vars"],
    passes: (name, { env_vars }) => isBasicVariable(name) || [env_vars].flat().includes(name),
    add: (scope, argv) => scope === "user" ? ["mcp", "add", SERVER_NAME, "--", ...argv] : undefined,
    hook: {
      file: inBoth("hooks.json"),
      event: "Stop",
      settings: { timeout: 30 },
      afterInstall: "it skips the hook until you have reviewed it with /hooks",
    },
    afterProjectScope: NEEDS_TRUST,
  };
}

function launchLine({ allowed }: LineSite): LaunchLine {
  return {
    launch: {
      command: [
        ...["codex", "exec", "--skip-git-repo-check", "--sandbox", "workspace-write"],
        // Otherwise it silently starts without the tools of a server that takes over a second to start.
        ...["-c", "mcp_optional_startup_grace_ms=0"],
        // It keeps a linked work tree's own git folder read-only, even inside one that it may write.
        ...allowed?.commits ? ["--add-dir", "{git_common_dir}", "--add-dir", "{git_dir}"] : [],
        ...["--add-dir", "{bus_dir}", "--json", "-"],
      ],
    },
    limits: allowed?.commits
      ? "may edit files, run the tests and commit inside its sandbox, but may not reach the network"
      : "may edit files and run the tests inside its sandbox, but may not commit or reach the network",
    advice: 'To allow more, put "-c", "sandbox_workspace_write.network_access=true" or "--add-dir", ' +
      '"{git_common_dir}", "--add-dir", "{git_dir}" before the last item of its command.',
  };
}

function checkLine({ args, has, busIsFile, onWindows, env }: LineToCheck) {
  const isUnconfined = /danger-full-access|--dangerously-bypass-approvals-and-sandbox|--yolo/.test(
    args.join(" "),
  );
  return [
    !has("exec", "e") && { cause: "without exec it wants a terminal" },
    isUnconfined && { cause: "it has no sandbox, so any task can run any command" },
    !isUnconfined && busIsFile && !has("--add-dir") && {
      cause:
        "without --add-dir {bus_dir} the bus is read-only in its sandbox, so only the MCP tools can claim",
    },
    onWindows && !isUnconfined && !hasWindowsSandbox([textIn(homeOf(env), "config.toml"), ...args]) && {
      cause: "its Windows sandbox is not set up, so it can write nothing, and still exits 0",
      fix: `Open codex once and set up its sandbox, or put sandbox = "unelevated" under [windows] in ${
        join(homeOf(env), "config.toml")
      }.`,
    },
  ];
}

function hasWindowsSandbox(settings: string[]): boolean {
  return settings.some((text) => /^[^#\n]*\bsandbox\s*=\s*["']?(un)?elevated/m.test(text));
}

/** Inside its sandbox it may run any command, so all depends on where it may write. */
function allowStep({ argv, env }: CommandLine, allowed: StepPermissions): CommandLine {
  const { gitFolder, writable, exposesBus } = allowed;
  const editing = argv.map((word) => word.replace(/^(--sandbox=)?read-only$/, "$1workspace-write"));
  const exec = argv.findIndex((word) => word === "exec" || word === "e");
  if (exec < 0) return { argv: editing, env };
  const choices = ["--sandbox", "-s", "--full-auto", "--yolo", "--dangerously-bypass-approvals-and-sandbox"];
  const closing = (setting: string, folder: string | undefined) =>
    folder && exposesBus(folder) ? ["-c", `sandbox_workspace_write.${setting}=true`] : [];
  const isOffline = /^[^#\n]*\bnetwork_access\s*=\s*false/m.test(textIn(homeOf(env), "config.toml"));
  const options = [
    ...hasFlag(argv, ...choices) ? [] : ["--sandbox", "workspace-write"],
    // It keeps .git read-only unless that is named.
    ...gitFolder ? ["--add-dir", gitFolder] : [],
    ...writable.flatMap((folder) => ["--add-dir", folder]),
    // Without the network it cannot listen on localhost either. A setting later in the line wins.
    ...isOffline ? [] : ["-c", "sandbox_workspace_write.network_access=true"],
    ...Object.entries(NO_BUS_VARIABLES).flatMap((
      [name, value],
    ) => ["-c", `shell_environment_policy.set.${name}="${value}"`]),
    ...closing("exclude_slash_tmp", "/tmp"),
    ...closing("exclude_tmpdir_env_var", env.TMPDIR),
    // Servers run outside the sandbox. It refuses an entry without a command, even one that is switched off.
    ...["-c", `mcp_servers.${SERVER_NAME}.enabled=false`, "-c", `mcp_servers.${SERVER_NAME}.command=iab`],
  ];
  return { argv: editing.toSpliced(exec + 1, 0, ...options), env };
}
