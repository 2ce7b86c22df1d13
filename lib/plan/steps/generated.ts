// The paths that commands make, which must stay out of a task's commit even if git does not ignore them.
import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { kindAt } from "../../project/folders.ts";
import type { PlanFolder } from "../folder.ts";

/** A folder with more new files than this counts as a whole, as `node_modules` does. */
const MOST_FILES_NAMED = 100;
/** A time or a process id in a name, which differs from run to run. */
const VARYING = /[\da-f]*\d{3}[\da-f]*(?:[-_:.T]\d+)*/g;

/** Exact paths, folders with a slash at their end, and names with `*` for what varies. */
export class GeneratedPaths {
  readonly #patterns: Set<string>;

  constructor(patterns: Iterable<string>) {
    this.#patterns = new Set(patterns);
  }

  has = (path: string): boolean => {
    const folders = [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1));
    return [path, shapeOf(path), ...folders].some((pattern) => this.#patterns.has(pattern));
  };
}

/** What the plan's `verify` commands have been seen to make. Several keepers add to one file, a line at a time. */
export function knownOutputs(folder: PlanFolder): string[] {
  const path = join(folder.path, "outputs.txt");
  return kindAt(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : [];
}

export function recordOutputs(folder: PlanFolder, paths: string[]): void {
  const known = new Set(knownOutputs(folder));
  const fresh = [...new Set(paths.map(shapeOf))].filter((path) => !known.has(path) && !path.includes("\n"));
  if (fresh.length > 0) appendFileSync(join(folder.path, "outputs.txt"), `\n${fresh.join("\n")}\n`);
}

/** Names the files of each small folder, so that a task may still add files of its own beside them. */
export function spellOut(dir: string, paths: string[]): string[] {
  return paths.flatMap((path) => {
    if (!path.endsWith("/")) return path;
    const entries = readdirSync(join(dir, path), { withFileTypes: true })
      .map((entry) => path + entry.name + (entry.isDirectory() ? "/" : ""));
    if (entries.length === 1) return spellOut(dir, entries);
    const files: string[] = [];
    for (const entry of entries) {
      const inner = spellOut(dir, [entry]);
      if (files.push(...inner) > MOST_FILES_NAMED || inner.some((name) => name.endsWith("/"))) return path;
    }
    return files;
  });
}

function shapeOf(path: string): string {
  return path.replace(VARYING, "*");
}
