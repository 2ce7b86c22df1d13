// The files that a task's authors wrote and that are not in its commit. Copies are kept in the plan's folder, and not
// in git, since ignored files may be large or secret.
import { constants, cpSync, lstatSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { foldersUpFrom, kindAt, writePrivateFile } from "../project/folders.ts";
import { type PlanFolder, readIfThere } from "./folder.ts";
import { pathPart } from "./names.ts";
import type { LeftOutFile, LeftOutReason } from "./state/inputs.ts";

/** A folder with more left-out files than this is listed as a whole. */
const MOST_FILES_NAMED = 50;
const MOST_LISTED = 1000;

export function leftOutFolder(folder: PlanFolder, task?: string): string {
  return join(folder.path, "left-out", task === undefined ? "" : pathPart(task));
}

export class LeftOut {
  readonly dir: string;
  readonly reasons: Map<string, LeftOutReason>;
  /** The new files that an author has staged, and so wants committed whatever else writes them. */
  readonly staged: Set<string>;

  constructor(folder: PlanFolder, task: string) {
    this.dir = leftOutFolder(folder, task);
    const stored = readIfThere<{ reasons: [string, LeftOutReason][]; staged: string[] }>(`${this.dir}.json`);
    this.reasons = new Map(stored?.reasons);
    this.staged = new Set(stored?.staged);
  }

  pathsFor(...reasons: LeftOutReason[]): string[] {
    return [...this.reasons].filter(([, reason]) => reasons.includes(reason)).map(([path]) => path);
  }

  /** Copies a file from a folder. With `besideOthers`, it gets another name if its own is taken. */
  keep(from: string, path: string, reason: LeftOutReason, { besideOthers = false } = {}): void {
    let name = path;
    for (let copy = 2; besideOthers && existsAt(join(this.dir, name)); copy++) name = `${path}~${copy}`;
    copyOver(from, path, this.dir, name);
    this.reasons.set(name, reason);
  }

  restore(path: string, to: string): void {
    copyOver(this.dir, path, to, path);
  }

  drop(path: string): void {
    this.reasons.delete(path);
    if (existsAt(join(this.dir, path))) rmSync(join(this.dir, path), { recursive: true });
  }

  /** Writes the list down, and returns it as people are shown it. */
  save(): LeftOutFile[] {
    if (this.reasons.size + this.staged.size > 0 || kindAt(`${this.dir}.json`)) {
      writePrivateFile(
        `${this.dir}.json`,
        JSON.stringify({ reasons: [...this.reasons], staged: [...this.staged] }),
      );
    }
    const files = [...this.reasons].map(([path, reason]) => ({ path, reason }));
    const groups = Map.groupBy(files, ({ path, reason }) => `${reason} ${path.split("/")[0]}`);
    return [...groups.values()].flatMap((group) =>
      group.length > MOST_FILES_NAMED
        ? { ...group[0]!, path: commonFolder(group.map(({ path }) => path)) }
        : group
    ).sort((a, b) => a.path < b.path ? -1 : 1).slice(0, MOST_LISTED);
  }
}

/** Also true for a link that leads nowhere. */
export function existsAt(path: string): boolean {
  return kindAt(dirname(path)) === "folder" && !!lstatSync(path, { throwIfNoEntry: false });
}

/** Whatever is in the copy's way goes, so that nothing is written through a link. */
function copyOver(from: string, path: string, to: string, name: string): void {
  if (!existsAt(join(from, path))) return;
  const target = join(to, name);
  const parents = [...foldersUpFrom(dirname(target))].filter((parent) => parent.length > to.length).reverse();
  for (const parent of parents) if (existsAt(parent) && !lstatSync(parent).isDirectory()) rmSync(parent);
  mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  rmSync(target, { recursive: true, force: true });
  cpSync(join(from, path), target, {
    recursive: true,
    verbatimSymlinks: true,
    mode: constants.COPYFILE_FICLONE,
  });
}

function commonFolder([first = "", ...others]: string[]): string {
  const folders = [...first.matchAll(/\//g)].map(({ index }) => first.slice(0, index + 1));
  return folders.findLast((folder) => others.every((path) => path.startsWith(folder)))!;
}
