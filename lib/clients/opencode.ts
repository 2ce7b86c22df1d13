import { join } from "node:path";
import * as v from "valibot";
import { kindAt } from "../project/folders.ts";
import type { Client, ClientSetup, LaunchLine, LineSite, LineToCheck, Place, Reader } from "./client.ts";
import {
  allowedCommands,
  CALL_LIMIT_MS,
  EDITS_ONLY,
  figureSchemas,
  SERVER_NAME,
  settingsFolder,
  sum,
} from "./common.ts";

export const opencode: Client = {
  id: "opencode",
  program: "opencode",
  // It limits a result in bytes, and a character takes up to three.
  mcp: { namePrefix: "opencode", limits: { waitSeconds: 50, chars: 16_000 } },
  output: { marker: /step_finish/, costCommand: /opencode\b.*--format[ =]json/i, createReader },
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

function launchLine({ shim }: LineSite): LaunchLine {
  const allowed = allowedCommands(shim.typed).map((command) => [`${command} *`, "allow"]);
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

function checkLine({ has, env, shim }: LineToCheck) {
  const permission = env.OPENCODE_PERMISSION ?? "";
  const shimInJson = JSON.stringify(shim.typed).slice(1, -1);
  return [
    !has("run") && { cause: "without run it wants a terminal" },
    permission.includes(" claim *") && !permission.includes(shimInJson) &&
    { cause: `its OPENCODE_PERMISSION names another launcher than this machine's ${shim.path}` },
  ];
}

function createReader(): Reader {
  const { dollars, count } = figureSchemas();
  const step = v.object({
    type: v.literal("step_finish"),
    part: v.object({
      cost: v.optional(dollars),
      tokens: v.optional(v.object({
        input: count,
        output: count,
        reasoning: count,
        cache: v.optional(v.object({ read: count, write: count }), {}),
      })),
    }),
  });
  return (event) => {
    const parsed = v.safeParse(step, event);
    if (!parsed.success) return undefined;
    const { cost, tokens } = parsed.output.part;
    const used = tokens &&
      sum([tokens.input, tokens.output, tokens.reasoning, tokens.cache.read, tokens.cache.write]);
    return { step: { cost_usd: cost, tokens: used } };
  };
}
