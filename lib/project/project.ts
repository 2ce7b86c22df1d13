import { readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { BusError } from "../base/errors.ts";
import { nameProblem, normalName } from "../base/names.ts";
import { quoted } from "../base/words.ts";
import {
  dataFolder,
  type Environment,
  firstSet,
  foldersUpFrom,
  kindAt,
  realPath,
  resolvePath,
} from "./folders.ts";

export const ROSTER_FILE = "roster.json";

/** Everything from outside that decides which roster, bus and identity a command has. */
export interface Surroundings {
  env: Environment;
  cwd: string;
  /** How suggested commands begin, such as `npx iab`. */
  program: string;
  /** The flags of these names, which beat the environment. */
  roster?: string;
  db?: string;
}

export interface Project {
  dataDir: string;
  /** It may be missing, if a flag or a variable named it. */
  rosterPath?: string;
  /** A flag or a variable named the roster. */
  rosterIsNamed: boolean;
  dir?: string;
  workspace?: string;
  workspaceIsExplicit: boolean;
}

export function findProject({ env, cwd, roster }: Surroundings): Project {
  const named = roster ?? firstSet(env, "IAB_ROSTER", "ORCHESTRATOR_ROSTER")?.value;
  const rosterPath = named === undefined ? nearestRoster(cwd) : resolvePath(named, cwd, env);
  const rosterDir = rosterPath && realPath(dirname(rosterPath));
  const dir = mainWorkTree(rosterDir ?? realPath(cwd)) ?? rosterDir;
  const explicit = firstSet(env, "IAB_WORKSPACE")?.value;
  return {
    dataDir: dataFolder(env),
    rosterPath,
    rosterIsNamed: named !== undefined,
    dir,
    workspace: explicit === undefined ? dir && workspaceNamedAfter(dir) : checkedWorkspace(explicit),
    workspaceIsExplicit: explicit !== undefined,
  };
}

/** The main work tree of the git repository around `start`, found as git finds it but without running git. */
export function mainWorkTree(start: string): string | undefined {
  for (const folder of foldersUpFrom(start)) {
    const kind = kindAt(join(folder, ".git"));
    if (kind) return kind === "folder" ? folder : linkedMainTree(folder) ?? folder;
  }
  return undefined;
}

/** A folder's name in the letters that an agent's name allows. */
export function workspaceNamedAfter(dir: string): string | undefined {
  const name = basename(dir);
  const unaccented = /^[ -~]*$/.test(name) ? name : name.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return unaccented.toLowerCase().replace(/[^a-z0-9._-]+/g, "-").replace(/^[._-]+/, "").slice(0, 40) ||
    undefined;
}

function nearestRoster(cwd: string): string | undefined {
  const rosterIn = (folder: string) => kindAt(join(folder, ROSTER_FILE)) === "file";
  const folder = [...foldersUpFrom(cwd)].find(rosterIn) ?? mainWorkTree(realPath(cwd));
  return folder !== undefined && rosterIn(folder) ? join(folder, ROSTER_FILE) : undefined;
}

/** Undefined for a submodule, which has a `.git` file too but is a repository of its own. */
function linkedMainTree(tree: string): string | undefined {
  try {
    const gitDir = resolve(tree, readFileSync(join(tree, ".git"), "utf8").replace(/^gitdir:/, "").trim());
    const common = realPath(resolve(gitDir, readFileSync(join(gitDir, "commondir"), "utf8").trim()));
    if (basename(common) === ".git") return dirname(common);
    // A submodule's repository says where its tree is; a bare one stands for all its trees itself.
    const ownTree = /^\s*worktree\s*=\s*(.+?)\s*$/m.exec(readFileSync(join(common, "config"), "utf8"))?.[1];
    return ownTree === undefined ? common : realPath(resolve(common, ownTree));
  } catch {
    return undefined;
  }
}

function checkedWorkspace(given: string): string {
  const workspace = normalName(given);
  if (!nameProblem(`agent@${workspace}`)) return workspace;
  throw new BusError(
    "invalid",
    `IAB_WORKSPACE is ${quoted(given)}. Use 1 to 40 of a-z 0-9 . _ - and start with a letter or digit.`,
  );
}
