// Which of a repository's files are tests, and which configure the command that runs them.
import { posix } from "node:path";
import type { PlanConfig } from "../folder.ts";

const FOLDERS = [
  "test",
  "tests",
  "spec",
  "specs",
  "__tests__",
  "__snapshots__",
  "__mocks__",
  "testdata",
  "e2e",
];
const FILES = [
  "*.test.*",
  "*.spec.*",
  "*_test.*",
  "*_spec.*",
  "test_*.*",
  "test.*",
  "*Test.*",
  "*Tests.*",
  "tests.*",
  "*.snap",
];

/** Files that say both what is built and which tests run. */
export const BUILD_FILE =
  /(^|\/)(CMakeLists\.txt|(GNU)?[Mm]akefile(\.\w+)?|meson\.build|[Jj]ustfile|Rakefile|[^/]+\.(cmake|mk))$/;
const RUNNER_SETTINGS = new RegExp(
  "(^|/)((jest|vitest|vite|playwright|cypress|karma|ava)\\.(conf|config|setup|workspace)\\.[^/]+|setupTests\\.\\w+|" +
    "\\.(mocha|nyc|c8|tap|coverage|npm)rc[^/]*|(conftest|noxfile|sitecustomize)\\.py|\\.?pytest\\.(ini|toml)|tox\\.(ini|toml)|" +
    "CMakePresets\\.json|Taskfile\\.ya?ml|\\.rspec|phpunit\\.xml[^/]*|nextest\\.toml|\\.cargo/config\\.toml|bunfig\\.toml)$|" +
    // `python -m pytest` would run such a file instead of the real one.
    "^(pytest|unittest)(\\.py$|/)",
);
/** What comes before a script in a command: an interpreter, an option that names settings, or nothing. */
const BEFORE_SCRIPT = [
  /\b((ba|z|da)?sh|source|node|tsx|bun|deno run|python[\d.]*|ruby|perl|php)( +-\S+)* +/,
  /(make -f|(test|jest|tox) -c|--config|--require|--import)[ =]+/,
  /(^|[;&|(])\s*(\w+=\S* +)*/,
].map(({ source }) => source).join("|");
const SCRIPT = new RegExp(`(${BEFORE_SCRIPT})(?=["']?(?<path>[\\w./-]+))`, "gm");

/** The plan's `tests`, or else the usual conventions, as git's pathspecs. */
export function testPathspecs({ tests }: PlanConfig): string[] {
  return tests ??
    [...FOLDERS.map((folder) => `${folder}/**`), ...FILES].map((glob) => `:(top,glob)**/${glob}`);
}

/** The paths of the scripts that these commands run, when they start in the folder `prefix`. */
export function scriptsOf(commands: string[], prefix: string): string[] {
  return [...commands.join("\n").matchAll(SCRIPT)].map(({ groups }) => posix.join(prefix, groups!.path!));
}

export function isTestSettings(path: string): boolean {
  return BUILD_FILE.test(path) || RUNNER_SETTINGS.test(path);
}
