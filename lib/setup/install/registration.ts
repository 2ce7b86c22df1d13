// iab's entry among a client's MCP servers.
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { x } from "tinyexec";
import { BusError } from "../../base/errors.ts";
import { nameProblem, normalName, OTHER_TOOL } from "../../base/names.ts";
import { MINUTE } from "../../base/time.ts";
import type { LocalClient, Place, Scope, ServerEntry } from "../../clients/client.ts";
import { CALL_LIMIT_SECONDS, SERVER_NAME } from "../../clients/common.ts";
import type { Shim } from "../../runner/shim.ts";
import { isLink, kindAt, linkTarget } from "../../project/folders.ts";
import { isObject } from "../../project/json.ts";
import { ConfigFile } from "../config/config-file.ts";
import { programOf } from "../local-clients.ts";

const MAX_WAIT_SECONDS = CALL_LIMIT_SECONDS - 60;

export interface Registration {
  file: ConfigFile;
  at: string[];
  entry?: ServerEntry;
}

export interface Target extends Place {
  client: LocalClient;
  scope: Scope;
  dryRun: boolean;
}

export function readRegistration(
  client: LocalClient,
  scope: Scope,
  name = SERVER_NAME,
): Registration {
  const path = client.serverFile[scope];
  if (!path) throw new BusError("invalid", `${client.title} has no settings per project. Use --scope user.`);
  const file = new ConfigFile(path);
  const at = [client.serverKeys.find((key) => file.table([key])) ?? client.serverKeys[0], name];
  return { file, at, entry: file.table(at) };
}

/** The command line that an entry starts. */
export function argvOf(entry: ServerEntry): string[] {
  return [entry.command, entry.args].flat().filter((word) => typeof word === "string");
}

/** The variables that an entry sets, under either of the keys that clients have for them. */
export function variablesOf(entry: ServerEntry = {}): Record<string, unknown> {
  return [entry.env, entry.environment].find(isObject) ?? {};
}

/** Returns whether anything had to change. Keys and flags that the user added to the entry stay. */
export async function register(target: Target, shim: Shim, agent?: string): Promise<boolean> {
  const { client, scope } = target;
  let found = readRegistration(client, scope);
  const argv = serverCommand(client, shim, found.entry ? argvOf(found.entry) : [], agent);
  const wanted = client.entry(argv);
  // Tried in memory first, so that a file which cannot be edited is refused before the client touches it.
  merge(found, wanted, client.extendedKeys);
  if (!found.file.isChanged || target.dryRun) return found.file.isChanged;
  if (!found.entry && await runClient(target, found.file, client.add?.(scope, argv, wanted))) {
    found = readRegistration(client, scope);
    merge(found, wanted, client.extendedKeys);
  }
  found.file.save();
  return true;
}

export async function unregister(target: Target): Promise<boolean> {
  const { file, at, entry } = readRegistration(target.client, target.scope);
  file.remove(at);
  if (!entry || target.dryRun) return !!entry;
  if (!await runClient(target, file, target.client.remove?.(target.scope))) file.save();
  return true;
}

function serverCommand(client: LocalClient, shim: Shim, old: string[], agent?: string): string[] {
  const flags = old.includes("mcp") ? old.slice(old.indexOf("mcp") + 1) : [];
  const setFlag = (name: string, value: string, replace: boolean) => {
    const at = flags.findIndex((word) => word.split("=")[0] === name);
    if (at < 0) flags.push(name, value);
    else if (replace) flags.splice(at, flags[at] === name ? 2 : 1, name, value);
  };
  if (!client.hasNoLimitSetting) setFlag("--max-wait", String(MAX_WAIT_SECONDS), false);
  // The name goes in a flag: IAB_AGENT_NAME in the entry would replace the name that a launch sets.
  if (agent ?? !client.hint) setFlag("--agent", agent ?? client.id, agent !== undefined);
  return [...serverProgram(shim), "mcp", ...flags];
}

/** The command by which clients start iab. They use no shell, so on Windows it skips the batch file. */
export function serverProgram(shim: Shim): string[] {
  return process.platform === "win32" ? shim.argv : [shim.path];
}

function merge(
  { file, at, entry }: Registration,
  wanted: ServerEntry,
  extendedKeys: string[] = [],
): void {
  if (!entry) return file.set(at, wanted);
  for (const [key, value] of Object.entries(wanted)) {
    const old = entry[key];
    const isExtended = extendedKeys.includes(key);
    if (isExtended && Array.isArray(old) && Array.isArray(value)) {
      file.set([...at, key], [...new Set([...old, ...value])]);
    } else if (isExtended && isObject(old) && isObject(value)) {
      for (const [name, item] of Object.entries(value)) file.set([...at, key, name], item);
    } else file.set([...at, key], value);
  }
}

/** Runs the client's own command. False if there is none or it failed, and iab then edits the file itself. */
async function runClient(target: Target, file: ConfigFile, args: string[] | undefined): Promise<boolean> {
  const program = programOf(target.client, target);
  // A client may put a file in the place of a link that leads nowhere yet.
  if (!program || !args || (isLink(file.path) && !kindAt(file.path))) return false;
  mkdirSync(linkTarget(dirname(file.path)), { recursive: true, mode: 0o700 });
  const nodeOptions = { env: target.env, cwd: target.dir, stdio: "ignore" } as const;
  try {
    return (await x(program, args, { nodeOptions, nodePath: false, timeout: 2 * MINUTE })).exitCode === 0;
  } catch {
    return false;
  }
}

/** The server that inter-agent-bus has registered. With both, an agent has two sets of the same tools. */
export function otherRegistration(client: LocalClient, scope: Scope): Registration {
  return readRegistration(client, scope, OTHER_TOOL);
}

/** The identity that its entry gives, which iab's entry takes over when it replaces it. */
export function agentIn({ entry }: Registration): string | undefined {
  const given = variablesOf(entry).IAB_AGENT_NAME;
  return typeof given === "string" && !nameProblem(normalName(given)) ? normalName(given) : undefined;
}

export function removeOtherRegistration({ client, scope, dryRun }: Target): void {
  const { file, at } = otherRegistration(client, scope);
  file.remove(at);
  if (!dryRun) file.save();
}

export function installCommand(program: string, client: LocalClient, scope: Scope): string {
  return `${program} install ${client.id}${scope === "project" ? " --scope project" : ""}`;
}
