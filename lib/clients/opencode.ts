import { join } from "node:path";
import { BusError, messageOf } from "../base/errors.ts";
import { kindAt } from "../project/folders.ts";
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
  isBusRule,
  limitsByRule,
  SERVER_NAME,
  settingsFolder,
  withOptions,
} from "./common.ts";

const STREAMING = ["--format", "json", "--print-logs", "--log-level", "ERROR"];

export const opencode: Client = {
  id: "opencode",
  program: "opencode",
  // It limits a result in bytes, and a character takes up to three.
  mcp: { namePrefix: "opencode", limits: { waitSeconds: 50, chars: 16_000 } },
  output: { flags: STREAMING, streams: /--format[ =]json/, reportsCost: /opencode\b.*--format[ =]json/i },
  sessionVariables: /^OPENCODE(_PID|_RUN_ID|_PROCESS_ROLE)?$/,
  allowStep,
  useShell,
  // It would edit the session's old folder.
  resume: (argv, { id, isSameFolder }) => isSameFolder ? withOptions(argv, [`--session=${id}`]) : undefined,
  treeFiles: {
    instructions: ["AGENTS.md", "CLAUDE.md", "CONTEXT.md", ".agents/skills", ".claude/skills"],
    settings: ["opencode.json", "opencode.jsonc", ".opencode"],
  },
  setup,
  checkLine,
};

function setup({ env, dir }: Place): ClientSetup {
  const fileIn = (folder: string) =>
    join(folder, kindAt(join(folder, "opencode.jsonc")) ? "opencode.jsonc" : "opencode.json");
  return {
    title: "OpenCode",
    hint: "opencode",
    launchLine,
    serverFile: {
      user: fileIn(join(settingsFolder(env, "XDG_CONFIG_HOME", ".config"), "opencode")),
      project: fileIn(dir),
    },
    serverKeys: ["mcp"],
    entry: (argv) => ({ type: "local", command: argv, timeout: CALL_LIMIT_MS }),
    add: (scope, argv) => scope === "user" ? ["mcp", "add", SERVER_NAME, "--", ...argv] : undefined,
  };
}

function launchLine({ shim, allowed }: LineSite): LaunchLine {
  const rules = allowedCommands(shim.typed, allowed).map((command) => [`${command} *`, "allow"]);
  const permission = {
    bash: { "*": "deny", ...Object.fromEntries(rules) },
    webfetch: "deny",
    websearch: "deny",
    external_directory: "deny",
  };
  return {
    launch: {
      command: ["opencode", "run", ...STREAMING],
      env: { OPENCODE_PERMISSION: JSON.stringify(permission) },
    },
    limits: limitsByRule(allowed),
    advice: 'To allow more, add "npm test*":"allow" or "git *":"allow" at the end of "bash" in its ' +
      'OPENCODE_PERMISSION, or set "webfetch" there to "allow".',
  };
}

function checkLine({ has, flagValue, env, shim }: LineToCheck) {
  const permission = env.OPENCODE_PERMISSION ?? "";
  const shimInJson = JSON.stringify(shim.typed).slice(1, -1);
  return [
    !has("run") && { cause: "without run it wants a terminal" },
    flagValue("--format") === "json" && !has("--print-logs") && {
      cause: "without --print-logs it waits out a vendor's limit in silence, so that is taken for a stall",
      fix: 'Add "--print-logs", "--log-level", "ERROR" to its command.',
    },
    permission.includes(" claim *") && !permission.includes(shimInJson) &&
    { cause: `its OPENCODE_PERMISSION names another launcher than this machine's ${shim.path}` },
  ];
}

/** Puts the step's rules last: the last match wins. */
function allowStep({ argv, env }: CommandLine, { commands }: StepPermissions): CommandLine {
  const { bash = {}, ...others } = permissionIn(env.OPENCODE_PERMISSION);
  const allowed = commands.map((command) => `${command} *`);
  const earlier = Object.entries(typeof bash === "string" ? { "*": bash } : bash ?? {})
    .filter(([pattern]) => !allowed.includes(pattern) && !isBusRule(pattern));
  const rules = Object.fromEntries([...earlier, ...allowed.map((pattern) => [pattern, "allow"])]);
  const permission = {
    ...others,
    edit: typeof others.edit === "object" ? others.edit : "allow",
    bash: rules,
    [`${SERVER_NAME}_*`]: "deny",
  };
  return { argv, env: { ...env, OPENCODE_PERMISSION: JSON.stringify(permission) } };
}

/** The setting overrides the user's own, unless its variable is taken. Rules that deny single commands stay. */
function useShell({ argv, env }: CommandLine, shell: string): CommandLine | undefined {
  if (env.OPENCODE_CONFIG_CONTENT) return undefined;
  const permission = permissionIn(env.OPENCODE_PERMISSION);
  const { "*": _, ...single } = permission.bash as Record<string, unknown>;
  const OPENCODE_PERMISSION = JSON.stringify({ ...permission, bash: { "*": "allow", ...single } });
  const OPENCODE_CONFIG_CONTENT = JSON.stringify({ shell });
  return { argv, env: { ...env, SHELL: shell, OPENCODE_CONFIG_CONTENT, OPENCODE_PERMISSION } };
}

function permissionIn(variable: string | undefined): Record<string, unknown> {
  try {
    const permission = JSON.parse(variable || "{}");
    return typeof permission === "string" ? { "*": permission } : { ...permission };
  } catch (error) {
    throw new BusError(
      "roster",
      `OPENCODE_PERMISSION is not JSON (${messageOf(error)}). Correct it in launch.env.`,
    );
  }
}
