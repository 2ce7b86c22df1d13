// Helpers for paths and files, and where iab keeps its own data.
import {
  accessSync,
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { orUndefined } from "../base/errors.ts";
import { uniqueId } from "../base/names.ts";

export type Environment = Record<string, string | undefined>;

/** The first of these variables that is set and not blank, with its name. */
export function firstSet(env: Environment, ...names: string[]): { name: string; value: string } | undefined {
  const name = names.find((name) => env[name]?.trim());
  return name === undefined ? undefined : { name, value: env[name]!.trim() };
}

export function homeFolder(env: Environment): string {
  const home = process.platform === "win32" ? env.USERPROFILE : env.HOME;
  return home || homedir();
}

export function dataFolder(env: Environment): string {
  const own = firstSet(env, "IAB_HOME");
  if (own) return resolvePath(own.value, ".", env);
  const shared = firstSet(env, ...(process.platform === "win32" ? ["LOCALAPPDATA"] : []), "XDG_DATA_HOME");
  return resolve(shared?.value ?? join(homeFolder(env), ".local", "share"), "iab");
}

/** An absolute path, with a leading `~` expanded: no shell has seen a path that comes from a config file. */
export function resolvePath(path: string, from: string, env: Environment): string {
  return resolve(from, /^~($|[\\/])/.test(path) ? homeFolder(env) + path.slice(1) : path);
}

export function* foldersUpFrom(start: string): Generator<string> {
  for (let folder = start, last; folder !== last; last = folder, folder = dirname(folder)) yield folder;
}

export function kindAt(path: string): "file" | "folder" | undefined {
  const found = orUndefined(() => statSync(path, { throwIfNoEntry: false }));
  return found && (found.isDirectory() ? "folder" : "file");
}

export function realPath(path: string): string {
  return orUndefined(() => realpathSync.native(path)) ?? path;
}

/** Where a write to `path` would land: as `realPath`, but also through a link whose target does not exist yet. */
export function linkTarget(path: string, linksLeft = 40): string {
  if (kindAt(path) || dirname(path) === path || linksLeft === 0) return realPath(path);
  const folder = linkTarget(dirname(path), linksLeft);
  const own = join(folder, basename(path));
  return isLink(own) ? linkTarget(resolve(folder, readlinkSync(own)), linksLeft - 1) : own;
}

export function isLink(path: string): boolean {
  return orUndefined(() => lstatSync(path).isSymbolicLink()) ?? false;
}

/** Whether this user has a right to the path, such as `constants.W_OK`. */
export function mayAccess(path: string, right: number): boolean {
  try {
    accessSync(path, right);
    return true;
  } catch {
    return false;
  }
}

/** The names in a folder, sorted. There are none if it is missing. */
export function namesIn(folder: string): string[] {
  return kindAt(folder) === "folder" ? readdirSync(folder).sort() : [];
}

/** A file's text, which is empty if it cannot be read. */
export function textIn(...path: string[]): string {
  return orUndefined(() => readFileSync(join(...path), "utf8")) ?? "";
}

/** Replaces a private file atomically, and only if it differs, since other processes may be reading it. */
export function writePrivateFile(path: string, content: string | Buffer, mode = 0o600): void {
  if (kindAt(path) === "file" && readFileSync(path).equals(Buffer.from(content))) return;
  // A link that leads nowhere yet, as into a dotfiles repository, stays a link.
  if (!kindAt(path)) path = linkTarget(path);
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const draft = `${path}.${uniqueId()}`;
  try {
    writeFileSync(draft, content, { mode });
    chmodSync(draft, mode);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
