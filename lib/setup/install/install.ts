import { basename, delimiter } from "node:path";
import { BusError, hasCode, messageOf, orUndefined } from "../../base/errors.ts";
import { nameProblem, normalName, OTHER_TOOL } from "../../base/names.ts";
import { shellWord } from "../../base/shell.ts";
import { quoted } from "../../base/words.ts";
import { agentName } from "../../bus/schemas.ts";
import { validate } from "../../bus/validate.ts";
import { type LocalClient, type Place, type Scope, SCOPES } from "../../clients/client.ts";
import { SERVER_NAME } from "../../clients/common.ts";
import { installShim, ownCommand, type Shim, shimIn } from "../../runner/shim.ts";
import { type Environment, foldersUpFrom, kindAt } from "../../project/folders.ts";
import { findIdentity } from "../../project/identity.ts";
import { pathVariable } from "../../project/programs.ts";
import { findProject, type Surroundings } from "../../project/project.ts";
import type { Roster } from "../../project/roster.ts";
import { allClients, chooseClients, noClientFound, writeMissingFiles } from "../local-clients.ts";
import { addHook, removeHook } from "./hook-settings.ts";
import {
  agentIn,
  installCommand,
  otherRegistration,
  readRegistration,
  register,
  removeOtherRegistration,
  type Target,
  unregister,
} from "./registration.ts";
import { removeSkills, type SkillChanges, skillsFolder, writeSkills } from "./skill-files.ts";

export interface InstallOptions {
  names: string[];
  scope: Scope;
  dryRun: boolean;
  remove: boolean;
  hooks: boolean;
  /** Takes out the MCP server of inter-agent-bus. */
  replace?: boolean;
  agent?: string;
  roster?: Roster;
  say(line: string): void;
  warn(message: string): void;
}

/** Handles each client, going on after a failure. Returns true if all succeeded. */
export async function install(surroundings: Surroundings, options: InstallOptions): Promise<boolean> {
  const { names, scope, dryRun, remove, say } = options;
  const { dataDir } = findProject(surroundings);
  const place = placeOf(surroundings);
  // A client may have been uninstalled since.
  const clients = (remove && names.length === 0 ? allClients(place) : chooseClients(names, place))
    .filter((client) => names.length > 0 || client.serverFile[scope]);
  const agent = checkedAgent(options.agent, clients);
  const shim = shimIn(dataDir);
  if (!dryRun && !remove) installUnlessInUse(dataDir, options.warn);
  const prefix = dryRun ? "DRY_RUN" : "OK";
  let [isSound, saidAnything] = [true, false];
  for (const client of clients) {
    const target = { ...place, client, scope, dryRun };
    const tell = (news: string) => {
      saidAnything = true;
      say(`${prefix}: ${client.title}: ${news}.`);
    };
    try {
      if (remove) await takeOut(target, clients, options.hooks, tell);
      else {
        const other = otherRegistration(client, scope);
        await putIn(target, shim, {
          ...options,
          agent: agent ?? (options.replace ? agentIn(other) : undefined),
        }, tell);
        if (options.replace && other.entry) {
          removeOtherRegistration(target);
          tell(`${dryRun ? "would remove" : "removed"} the server ${OTHER_TOOL} from ${other.file.path}`);
        }
        warnOfOtherTool(target, options, surroundings.program);
      }
      if (!remove && !dryRun) writeMissingFiles(client.launchLine({ dataDir, shim }));
    } catch (error) {
      isSound = false;
      say(`ERROR: ${client.title}: ${messageOf(error)}`);
    }
  }
  if (remove && isSound && !saidAnything) say(`${prefix}: there is nothing to remove in the ${scope} scope.`);
  if (remove) return isSound;
  say(
    `${prefix}: the launcher ${dryRun ? "would be" : "is"} ${shim.path}.${pathAdvice(shim, place.env)}`,
  );
  if (clients.length === 0) throw noClientFound(`${surroundings.program} install`);
  return isSound;
}

/** MCP server entries to paste into settings by hand. With no client named, the common format. */
export function serverEntries(
  surroundings: Surroundings,
  names: string[],
  given: string | undefined,
): object {
  const clients = names.length > 0 ? chooseClients(names, placeOf(surroundings)) : [];
  const agent = given === undefined ? undefined : validate(agentName, given);
  // The shim may not be there yet, and printing must not write it.
  const [command, ...args] = [...ownCommand(), "mcp", ...agent ? ["--agent", agent] : []];
  if (clients.length > 1) throw new BusError("usage", "--print takes one client at most.");
  const [client] = clients;
  return {
    [client?.serverKeys[0] ?? "mcpServers"]: {
      [SERVER_NAME]: client?.entry([command!, ...args]) ?? { command, args },
    },
  };
}

function warnOfOtherTool({ client }: Target, options: InstallOptions, program: string): void {
  for (const scope of SCOPES.filter((scope) => !options.replace || scope !== options.scope)) {
    // A file of the other scope may be missing or unreadable, which is no concern of this command.
    const other = orUndefined(() => otherRegistration(client, scope));
    if (!other?.entry) continue;
    options.warn(
      `${client.title} also has the server ${OTHER_TOOL}, in ${other.file.path}, so its agent sees both sets of ` +
        `tools. To take that one out: ${installCommand(program, client, scope)} --replace`,
    );
  }
}

/** Installs the shim, or warns that an older iab still uses it. Its path is the same, so clients can be set up. */
function installUnlessInUse(dataDir: string, warn: InstallOptions["warn"]): void {
  try {
    installShim(dataDir);
  } catch (error) {
    if (!hasCode(error, "upgrade_waits")) throw error;
    warn(`${error.message} Then repeat this.`);
  }
}

/** Clients read a project's settings from the work tree that they run in, which may be a linked one. */
export function placeOf(surroundings: Surroundings): Place {
  const { env, cwd } = surroundings;
  const tree = [...foldersUpFrom(cwd)].find((folder) => kindAt(`${folder}/.git`));
  return { env, dir: tree ?? findProject(surroundings).dir ?? cwd };
}

async function putIn(
  target: Target,
  shim: Shim,
  options: InstallOptions,
  tell: (news: string) => void,
) {
  const { client, scope, dryRun } = target;
  const verb = (changed: boolean) => !changed ? "already has" : dryRun ? "would get" : "now has";
  const withNote = (news: string, note?: string | false) => tell(note ? `${news}; ${note}` : news);
  const changed = await register(target, shim, options.agent);
  withNote(
    `${client.serverFile[scope]} ${verb(changed)} the MCP server`,
    scope === "project" && client.afterProjectScope,
  );
  const folder = skillsFolder(client, scope, target);
  const skills = writeSkills(folder, shim.typed, dryRun);
  withNote(`${folder} ${verb(skills.changed.length > 0)} the skills`, keptNote(skills));
  if (!options.hooks) return;
  if (!client.hook) return tell("iab has no hook for it; the worker-wake skill has it wait by itself");
  const agent = options.agent ?? findIdentity({}, options.roster, { clientName: client.hint }).name ??
    client.id;
  const hooked = addHook(target, shim, agent);
  withNote(`${client.hook.file[scope]} ${verb(hooked)} the hook for ${agent}`, client.hook.afterInstall);
}

async function takeOut(
  target: Target,
  leaving: LocalClient[],
  onlyHooks: boolean,
  tell: (news: string) => void,
) {
  const { client, scope, dryRun } = target;
  const verb = dryRun ? "would remove" : "removed";
  if (client.hook && removeHook(target)) tell(`${verb} the hook from ${client.hook.file[scope]}`);
  if (onlyHooks) return;
  if (await unregister(target)) tell(`${verb} the MCP server from ${client.serverFile[scope]}`);
  const folder = skillsFolder(client, scope, target);
  if (leaving.find((other) => skillsFolder(other, scope, target) === folder) !== client) return;
  const removed = removeSkills(folder, skillFoldersInUse(target, leaving), dryRun);
  if (removed.length > 0) tell(`${verb} the skills from ${folder}`);
}

/** The skill folders, of either scope, of the clients that keep the MCP server. */
function skillFoldersInUse(target: Target, leaving: LocalClient[]): string[] {
  const folders = [];
  for (const client of allClients(target)) {
    const emptied = leaving.some(({ id }) => id === client.id) && client.serverFile[target.scope];
    for (const scope of SCOPES) {
      if (!client.serverFile[scope] || client.serverFile[scope] === emptied) continue;
      // One whose settings cannot be read may be using the skills too.
      const hasServer = orUndefined(() => !!readRegistration(client, scope).entry) ?? true;
      if (hasServer) folders.push(skillsFolder(client, scope, target));
    }
  }
  return folders;
}

function keptNote({ foreign }: SkillChanges): string | undefined {
  return foreign.length > 0 ? `your own ${foreign.join(", ")} stays, so delete it to get iab's` : undefined;
}

function checkedAgent(given: string | undefined, clients: LocalClient[]): string | undefined {
  if (given === undefined) return undefined;
  const problem = nameProblem(normalName(given));
  if (problem) throw new BusError("usage", `--agent is ${quoted(given)}: ${problem}.`);
  if (clients.length !== 1) {
    throw new BusError("usage", "--agent names one client's agent, so name that client.");
  }
  return normalName(given);
}

function pathAdvice({ dir }: Shim, env: Environment): string {
  if (env[pathVariable(env)]?.split(delimiter).includes(dir)) return "";
  const shell = basename(env.SHELL ?? "");
  const startupFile = shell === "zsh" ? "~/.zshrc" : shell === "bash" ? "~/.bashrc" : "~/.profile";
  const how = process.platform === "win32"
    ? "run this in PowerShell:\n  [Environment]::SetEnvironmentVariable('Path', " +
      `'${dir.replaceAll("'", "''")};' + [Environment]::GetEnvironmentVariable('Path', 'User'), 'User')`
    : shell === "fish"
    ? `run:\n  fish_add_path ${shellWord(dir)}`
    : `add this line to ${startupFile}:\n  export PATH=${shellWord(dir)}:"$PATH"`;
  return ` To type plain iab, ${how}`;
}
