// Finds the git repository around a folder. It reads git's own files, and does not start git.
import { readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { orUndefined } from "../base/errors.ts";
import { folderFor } from "./folder-names.ts";
import { foldersUpFrom, kindAt, namesIn, realPath, writePrivateFile } from "./folders.ts";

export interface Repository {
  /** Where the roster and the agents belong: the main work tree, or if there is none, the tree at hand. */
  tree: string;
  /** The path that names its bus. It is the same from all of its trees. */
  key: string;
  /** Other paths after which an existing bus may be named, since iab 0.1 chose differently. This folder's is first. */
  formerKeys: string[];
  /** Where its roster may be, in order. */
  rosterFolders: string[];
  /** Git's own folder, unless that is a plain `.git`. */
  gitDir?: string;
}

export function findRepository(start: string, dataDir: string): Repository | undefined {
  for (const folder of foldersUpFrom(start)) {
    if (!isWorkTree(folder)) continue;
    const gitDir = gitDirOf(folder);
    if (!gitDir) return { tree: folder, key: folder, formerKeys: [], rosterFolders: [folder] };
    const shared = textOf(join(gitDir, "commondir"));
    if (shared === undefined) {
      noteMainTree(gitDir, folder, dataDir);
      return repositoryAt(gitDir, folder, folder, dataDir);
    }
    const common = realPath(resolve(gitDir, shared));
    return repositoryAt(common, folder, basename(common) === ".git" ? dirname(common) : common, dataDir);
  }
  for (const folder of foldersUpFrom(start)) {
    if (isGitDir(folder)) return repositoryAt(folder, undefined, start, dataDir);
    if (isGitDir(join(folder, ".bare"))) return repositoryAt(join(folder, ".bare"), folder, start, dataDir);
  }
  return undefined;
}

/** Whether git takes the folder for the top of a work tree. An empty `.git`, as sandboxes make, is not enough. */
export function isWorkTree(folder: string): boolean {
  return isGitDir(gitDirOf(folder) ?? join(folder, ".git"));
}

/** The folders that a commit in `cwd` writes to: its work tree's own git folder, and the one that all trees share. */
export function gitFolders(cwd: string): { git_dir: string; git_common_dir: string } | undefined {
  const tree = [...foldersUpFrom(cwd)].find(isWorkTree);
  if (!tree) return undefined;
  const git_dir = gitDirOf(tree) ?? join(tree, ".git");
  const shared = textOf(join(git_dir, "commondir"));
  return { git_dir, git_common_dir: shared ? realPath(resolve(git_dir, shared)) : git_dir };
}

function repositoryAt(
  gitDir: string,
  here: string | undefined,
  formerKey: string,
  dataDir: string,
): Repository {
  // The tree that owns the git folder is known even when the note of it could not be written.
  const isOwner = here !== undefined && gitDirOf(here) === gitDir && !isBare(gitDir);
  const main = isOwner ? here : mainTreeOf(gitDir, dataDir);
  const key = main ?? containerOf(gitDir) ?? gitDir;
  const trees = main ? [main] : [...here ? [here] : [], ...linkedTrees(gitDir)];
  return {
    tree: trees[0] ?? key,
    key,
    formerKeys: [formerKey, gitDir],
    // iab 0.1 wrote the roster into the folder that named the bus.
    rosterFolders: [key, formerKey, ...trees],
    gitDir,
  };
}

function mainTreeOf(gitDir: string, dataDir: string): string | undefined {
  const noted = textOf(notePath(gitDir, dataDir));
  if (noted !== undefined && gitDirOf(noted) === gitDir) return noted;
  if (basename(gitDir) === ".git") return dirname(gitDir);
  const configured = coreSetting(gitDir, "worktree");
  return configured && realPath(resolve(gitDir, configured));
}

/** After `--separate-git-dir`, git keeps no way back from a linked tree to the main one, so iab notes it. */
function noteMainTree(gitDir: string, tree: string, dataDir: string): void {
  if (isBare(gitDir) || coreSetting(gitDir, "worktree")) return;
  try {
    writePrivateFile(notePath(gitDir, dataDir), `${tree}\n`);
  } catch {
    // In a sandbox the data folder is read-only. The next command outside it writes the note.
  }
}

function notePath(gitDir: string, dataDir: string): string {
  return join(dataDir, "main-trees", folderFor(gitDir));
}

/** `shop`, for a bare repository in `shop/.bare` with its work trees beside it. */
function containerOf(gitDir: string): string | undefined {
  const parent = dirname(gitDir);
  return basename(gitDir) === ".bare" || gitDirOf(parent) === gitDir ? parent : undefined;
}

function linkedTrees(gitDir: string): string[] {
  const list = join(gitDir, "worktrees");
  return namesIn(list).flatMap((name) => {
    const gitFile = textOf(join(list, name, "gitdir"));
    const tree = gitFile && dirname(resolve(list, name, gitFile));
    return tree && kindAt(tree) ? [realPath(tree)] : [];
  });
}

/** Where a tree's `.git` file points. */
function gitDirOf(tree: string): string | undefined {
  const target = /^gitdir:\s*(.+)/.exec(textOf(join(tree, ".git")) ?? "")?.[1];
  return target && realPath(resolve(tree, target));
}

function isGitDir(folder: string): boolean {
  if (!/^(ref:\s*refs\/|[0-9a-f]{40})/.test(textOf(join(folder, "HEAD")) ?? "")) return false;
  const common = resolve(folder, textOf(join(folder, "commondir")) ?? ".");
  return ["objects", "refs"].every((name) => kindAt(join(common, name)) === "folder");
}

function isBare(gitDir: string): boolean {
  return coreSetting(gitDir, "bare") === "true";
}

/** A setting from git's config. `git sparse-checkout` moves both of these to `config.worktree`. */
function coreSetting(gitDir: string, name: "bare" | "worktree"): string | undefined {
  const text = ["config.worktree", "config"].map((file) => textOf(join(gitDir, file))).join("\n");
  const value = new RegExp(`^\\s*${name}\\s*=\\s*(.+?)\\s*$`, "m").exec(text)?.[1];
  return value?.replace(/\\(.)|"/g, "$1");
}

/** A small file's text without its last line end, if it can be read. */
function textOf(path: string): string | undefined {
  return orUndefined(() => readFileSync(path, "utf8"))?.replace(/\r?\n$/, "");
}
