// Finds the project that a command runs in: its roster, its folder, its workspace and its bus file.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as v from "valibot";
import { BusError } from "../base/errors.ts";
import { nameProblem, normalName } from "../base/names.ts";
import { closest, quoted } from "../base/words.ts";
import { folderFor, workspaceNamedAfter } from "./folder-names.ts";
import {
  dataFolder,
  type Environment,
  firstSet,
  foldersUpFrom,
  kindAt,
  realPath,
  resolvePath,
} from "./folders.ts";
import { findRepository, isWorkTree } from "./repository.ts";

export const ROSTER_FILE = "roster.json";
/** The file beside a project's bus that says which folder it belongs to. */
export const BUS_NOTE = "project.json";

/** Everything from outside that decides which roster, bus and identity a command has. */
export interface Surroundings {
  env: Environment;
  cwd: string;
  /** How suggested commands begin, such as `npx iab`. */
  program: string;
  /** `--roster` and `--db`, which override the environment. */
  roster?: string;
  db?: string;
}

export interface Project {
  dataDir: string;
  /** It may be missing, if a flag or a variable named it. */
  rosterPath?: string;
  /** A flag or a variable named the roster. */
  rosterIsNamed: boolean;
  /** Where its agents work unless they are told otherwise. */
  dir?: string;
  /** The path after which its bus file and its workspace are named. A path that already has a bus is preferred. */
  busKey?: string;
  /** The paths of any further buses that this project has, as iab 0.1 made in some git layouts. */
  otherBusKeys: string[];
  workspace?: string;
  workspaceIsExplicit: boolean;
  /** The variable that set the workspace, if one did. */
  workspaceSource?: string;
}

export function findProject({ env, cwd, roster }: Surroundings): Project {
  const dataDir = dataFolder(env);
  const named = roster ?? firstSet(env, "IAB_ROSTER", "ORCHESTRATOR_ROSTER")?.value;
  const rosterPath = named === undefined ? nearestRoster(cwd, dataDir) : resolvePath(named, cwd, env);
  const rosterDir = rosterPath && realPath(dirname(rosterPath));
  const repository = findRepository(rosterDir ?? realPath(cwd), dataDir);
  const key = repository?.key ?? rosterDir;
  const keys = new Set([...repository?.formerKeys ?? [], ...key ? [key] : []]);
  const [busKey = key, ...otherBusKeys] = [...keys].filter((key) => kindAt(busFileFor(key, dataDir)));
  const explicit = firstSet(env, "IAB_WORKSPACE") ?? listedWorkspace(env, cwd);
  return {
    dataDir,
    rosterPath,
    rosterIsNamed: named !== undefined,
    dir: repository?.tree ?? rosterDir,
    busKey,
    otherBusKeys,
    workspace: explicit === undefined ? busKey && workspaceNamedAfter(busKey) : checkedWorkspace(explicit),
    workspaceIsExplicit: explicit !== undefined,
    workspaceSource: explicit?.name,
  };
}

/** The main work tree of the git repository around `start`; for a repository without one, the tree at hand. */
export function mainWorkTree(start: string): string | undefined {
  return findRepository(start, dataFolder(process.env))?.tree;
}

/** The bus file for a project's `busKey`, or the default bus if there is none. */
export function busFileFor(key: string | undefined, dataDir: string): string {
  return join(dataDir, "buses", key === undefined ? "default" : folderFor(key), "bus.db");
}

function nearestRoster(cwd: string, dataDir: string): string | undefined {
  for (const folder of rosterFolders(cwd, dataDir)) {
    const path = join(folder, ROSTER_FILE);
    if (kindAt(path) === "file" && !isUnrelated(path)) return path;
  }
  return undefined;
}

function* rosterFolders(cwd: string, dataDir: string): Generator<string> {
  yield* foldersUpFrom(cwd);
  yield* findRepository(realPath(cwd), dataDir)?.rosterFolders ?? [];
}

/** True for valid JSON that is plainly not a roster. A doubtful file counts as one, so that its faults are reported. */
function isUnrelated(path: string): boolean {
  try {
    const text = readFileSync(path, "utf8").trim();
    if (/"(agents|launch|client_hints)"\s*:/.test(text)) return false;
    const document = JSON.parse(text);
    const keys = Object.keys(document);
    if (keys.length === 0) return false;
    if (Array.isArray(document)) return !/"name"\s*:/.test(text);
    return closest("agents", keys).length === 0;
  } catch {
    return false;
  }
}

/** `IAB_WORKSPACES` names a JSON file from folder to workspace. A repository further down keeps its own name. */
function listedWorkspace(env: Environment, cwd: string): { name: string; value: string } | undefined {
  const named = firstSet(env, "IAB_WORKSPACES");
  const file = named && resolvePath(named.value, cwd, env);
  if (!file || !kindAt(file)) return undefined;
  let listed;
  try {
    listed = v.parse(v.record(v.string(), v.string()), JSON.parse(readFileSync(file, "utf8").trim()));
  } catch {
    throw new BusError(
      "invalid",
      `IAB_WORKSPACES names ${file}, which is not JSON such as {"~/code/shop": "shop"}. Correct it.`,
    );
  }
  const byFolder = new Map(
    Object.entries(listed).map(([path, value]) => [realPath(resolvePath(path, dirname(file), env)), value]),
  );
  const folder = [...foldersUpFrom(realPath(cwd))].find((path) => byFolder.has(path) || isWorkTree(path));
  const value = folder && byFolder.get(folder);
  return value === undefined ? undefined : { name: named.name, value };
}

function checkedWorkspace({ name, value: given }: { name: string; value: string }): string {
  const workspace = normalName(given);
  if (!nameProblem(`agent@${workspace}`)) return workspace;
  throw new BusError(
    "invalid",
    `${name} ${name === "IAB_WORKSPACE" ? "is" : "gives"} ${
      quoted(given)
    }. Use 1 to 40 of a-z 0-9 . _ - and start with a letter or digit.`,
  );
}
