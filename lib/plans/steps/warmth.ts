// A tree keeps its dependencies and build output from step to step. This file says when that would be unsound.
import { createHash } from "node:crypto";
import { lstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Change } from "../../git/repository.ts";
import type { WorkTree } from "../../git/work-tree.ts";
import { kindAt } from "../../project/folders.ts";

/** Files that name a project's dependencies. */
export const MANIFEST = new RegExp(
  "(^|/)(package\\.json|pnpm-workspace\\.yaml|deno\\.jsonc?|Cargo\\.toml|go\\.(mod|work)|pyproject\\.toml|Pipfile|" +
    "setup\\.(py|cfg)|requirements[^/]*\\.(txt|in)|Gemfile|composer\\.json|pom\\.xml|build\\.gradle(\\.kts)?|" +
    "mix\\.exs|pubspec\\.yaml|Package\\.swift|[^/]+\\.([cf]sproj|gemspec))$",
);
export const LOCK_FILE =
  /(^|\/)([^/]+\.lockb?|[^/]+[-.]lock\.(json|yaml)|npm-shrinkwrap\.json|go\.sum|[^/]*\.lockfile)$/;
const INSTALL_SETTINGS =
  /(^|\/)(\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.cjs|bunfig\.toml|uv\.toml|\.python-version|[^/]+\.patch)$/;
/** Files that say what is built, so that a change to one can leave output behind with no source. */
const BUILD_SETTINGS = new RegExp(
  "(^|/)(CMakeLists\\.txt|CMakePresets\\.json|(GNU)?[Mm]akefile[^/]*|meson\\.build|configure(\\.ac)?|\\.gitignore|" +
    "[tj]sconfig[^/]*\\.json|(build|gen|generate|codegen)[^/]*\\.(sh|[cm]?[jt]s|py|rs)|[^/]+\\.(cmake|mk|config\\.[cm]?[jt]s))$",
);
const INSTALL_COMMAND = new RegExp(
  "^(corepack enable|(corepack )?(npm (ci|install|i)|pnpm (install|i)|yarn( install)?)|(bun|deno) install|uv sync|" +
    "poetry (lock|install)|cargo fetch|go mod download|bundle install|dotnet restore)( --?[\\w=.,-]+| --(group|extra|with) [\\w,-]+)*$",
);
/** In a package.json: a script that an install runs, or a dependency that it copies from the repository. */
const INSTALL_RUNS_CODE =
  /"((pre|post)?install|prepare|prepublish)"\s*:\s*"(?!(husky( install)?|simple-git-hooks)")|"file:/;
const DEPENDENCY_FOLDER = /(^|\/)(node_modules|\.venv)\/$/;
/** Tools keep their caches among the dependencies. */
const CACHE = /\/(\.cache|\.vite[^/]*|\.tmp|__pycache__)\//;

/** What a tree has kept, as noted beside it. */
export interface Warmth {
  /** The plan's commands and the commit that made it. */
  commands: string;
  commit: string;
  /** The untracked files and folders that are dependencies, and their fingerprint as they were installed. */
  installed: string[];
  fingerprint: string;
  copied: string[];
  /** False after a run of `verify` that failed or was cut off. */
  outputIsSound: boolean;
}

/** How much of it may stay when the tree moves to a commit with these changes. */
export function soundPart(warmth: Warmth, changes: Change[]): "nothing" | "dependencies" | "everything" {
  const touches = (pattern: RegExp) => changes.some(({ path }) => pattern.test(path));
  if (touches(MANIFEST) || touches(LOCK_FILE) || touches(INSTALL_SETTINGS)) return "nothing";
  const mayOrphan = changes.some(({ kind }) => kind === "deleted") || touches(BUILD_SETTINGS);
  return mayOrphan || !warmth.outputIsSound ? "dependencies" : "everything";
}

/** Whether `setup` only installs dependencies, and so builds nothing from the project's own source. */
export async function onlyInstalls(setup: string, tree: WorkTree): Promise<boolean> {
  if (!setup.split(/&&|\n/).every((part) => INSTALL_COMMAND.test(part.trim()))) return false;
  const manifests = (await tree.tracked(":(glob)**/package.json")).map((path) => join(tree.dir, path));
  return !manifests.some((path) =>
    kindAt(path) === "file" && INSTALL_RUNS_CODE.test(readFileSync(path, "utf8"))
  );
}

/** Of what a `setup` that may also build has made, the part that is dependencies. */
export function dependenciesAmong(made: string[]): string[] {
  return made.filter((path) => DEPENDENCY_FOLDER.test(path));
}

/** Changes if a test or an agent adds, removes or edits any of the installed files. */
export async function fingerprintOf(tree: WorkTree, installed: string[]): Promise<string> {
  const hash = createHash("sha256");
  const isInstalled = (path: string) => installed.some((top) => path.startsWith(top)) && !CACHE.test(path);
  for (const path of installed.length > 0 ? (await tree.untrackedFiles()).filter(isInstalled) : []) {
    const found = lstatSync(join(tree.dir, path), { throwIfNoEntry: false });
    hash.update(`${path}\0${found?.size}\0${found?.mtimeMs}\0`);
  }
  return hash.digest("hex");
}
