// Works out which service a command refers to, and the command line and settings that it gets.
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { BusError } from "../../base/errors.ts";
import { quoted } from "../../base/words.ts";
import { Session } from "../../connect/session.ts";
import { busEnvironment, type BusLocation, describeBus } from "../../project/bus-location.ts";
import { folderFor, workspaceNamedAfter } from "../../project/folder-names.ts";
import { dataFolder, type Environment, realPath } from "../../project/folders.ts";
import { variable } from "../../project/programs.ts";
import { findProject, type Surroundings } from "../../project/project.ts";
import { shimIn } from "../../runner/shim.ts";
import { launchd } from "./launchd.ts";
import type { Manager, Service, ServicePlace } from "./manager.ts";
import type { Settings } from "./settings.ts";
import { systemd } from "./systemd.ts";
import { taskScheduler } from "./task-scheduler.ts";

const MANAGERS = { linux: systemd, macos: launchd, windows: taskScheduler };
/** These change how the bus is reached, so the service has to have the installer's. */
const CARRIED = /^(IAB_(WORKSPACE|SYNC|TRUST_FS|RETRY)|NODE_EXTRA_CA_CERTS|DENO_CERT)$/;

export interface Choice {
  hub: boolean;
  platform?: keyof typeof MANAGERS;
}

export interface Target extends ServicePlace {
  manager: Manager;
  hub: boolean;
  /** The roster, or the data folder of a hub. */
  subject: string;
  definitionPath: string;
  log: string;
}

/** What a service runs. */
export interface ServiceCommand {
  words: string[];
  location: BusLocation;
}

export function findTarget(surroundings: Surroundings, { hub, platform }: Choice): Target {
  const own = process.platform === "win32" ? "windows" : process.platform === "darwin" ? "macos" : "linux";
  const manager = MANAGERS[platform ?? own];
  const dataDir = dataFolder(surroundings.env);
  const subject = hub ? dataDir : rosterOf(surroundings);
  const label = hub ? "hub" : workspaceNamedAfter(dirname(subject)) ?? "project";
  const name = `iab-${label}-${folderFor(subject).slice(-8)}`;
  const place = { name, folder: join(dataDir, "services", name) };
  const definitionPath = manager.definitionPath(place, surroundings.env);
  return { ...place, manager, hub, subject, definitionPath, log: join(dataDir, "logs", `${name}.log`) };
}

/** `copied` names further variables of the installer's that the service is to have. */
export function plan(
  target: Target,
  { words, location }: ServiceCommand,
  copied: string[],
  env: Environment,
) {
  const dataDir = dataFolder(env);
  const shim = shimIn(dataDir);
  // The shim outlasts an upgrade of the runtime. As a batch file, it would have cmd read the arguments again.
  const argv = [
    ...target.manager === taskScheduler ? shim.argv : [shim.path],
    "service",
    "run",
    target.folder,
    "--",
    ...words,
  ];
  const broken = argv.find((word) => /\p{Cc}/u.test(word));
  if (broken !== undefined) {
    throw new BusError(
      "invalid",
      `a service cannot hold the control character in ${quoted(broken)}. Rename it.`,
    );
  }
  const carried = Object.keys(env).filter((name) =>
    CARRIED.test(name) || (location.kind === "postgres" && /^PG[A-Z_]+$/.test(name))
  );
  const pinned = {
    ...Object.fromEntries([...carried, ...copied].map((name) => [name, requireVariable(env, name)])),
    // A hub reads its bus from its own files.
    ...(target.hub ? {} : busEnvironment(location)),
    IAB_HOME: dataDir,
    PATH: lastingPath(variable(env, "PATH") ?? ""),
  };
  const service: Service = {
    ...target,
    argv,
    description: `iab ${target.hub ? "hub" : "supervisor"} (${target.name})`,
  };
  const settings: Settings = {
    subject: target.subject,
    bus: describeBus(location),
    runtime: argv[0]!,
    program: shim.typed,
    env: pinned,
    log: target.manager.journal ? undefined : target.log,
    installed_at: new Date().toISOString(),
  };
  return { definition: target.manager.definition(service, env), settings };
}

/** The roster need not exist any more, or its service could not be removed. */
function rosterOf(surroundings: Surroundings): string {
  const { rosterPath } = findProject(surroundings);
  if (rosterPath) return join(realPath(dirname(rosterPath)), basename(rosterPath));
  throw new BusError(
    "roster",
    `a service belongs to a roster, and there is none in ${surroundings.cwd} or above it. ` +
      `Name one with --roster, write one with: ${surroundings.program} init, or add --hub for the hub's service.`,
  );
}

function requireVariable(env: Environment, name: string): string {
  // Checked first, so that a value given by mistake is not repeated in the message.
  if (!/^[A-Za-z_]\w*$/.test(name)) {
    throw new BusError("usage", "--env takes the names of variables that are set here, without values.");
  }
  const value = variable(env, name);
  if (value !== undefined) return value;
  throw new BusError("invalid", `--env names ${name}, which is not set here. Set it, or leave it out.`);
}

/** PATH without relative folders and npx's cache. */
function lastingPath(path: string): string {
  const lasts = (folder: string) => isAbsolute(folder.replace(/^"/, "")) && !isInNpxCache(folder);
  return [...new Set(path.split(delimiter).filter(lasts))].join(delimiter);
}

export function isInNpxCache(path: string): boolean {
  return /[\\/]_npx[\\/]/.test(path);
}

export async function supervisorCommand(
  { subject, manager }: Target,
  surroundings: Surroundings,
  { host, print, warn }: { host?: string; print: boolean; warn(message: string): void },
): Promise<ServiceCommand> {
  const session = await Session.open(surroundings, {
    roster: "required",
    create: false,
    warn,
  });
  try {
    const { entries, problems } = session.roster!;
    for (const { message } of problems) warn(message);
    if (!entries.some((entry) => entry.launch)) warn(`no agent in ${subject} has a launch block yet.`);
    const caveat = manager.folderCaveat?.(dirname(subject), surroundings.env);
    if (caveat) warn(caveat);
    if (!print) await session.bus.call("openRuns", {});
  } finally {
    await session.close();
  }
  const words = ["supervise", "--roster", subject, ...(host === undefined ? [] : [`--host=${host}`])];
  return { words, location: session.location };
}
