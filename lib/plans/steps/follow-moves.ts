// Old tests cannot run if the task has moved a file that they name, or has added a source or a library that their
// build lacks. This gives them just those of the task's lines that do nothing but follow such a change.
import { posix } from "node:path";
import type { Change } from "../../git/repository.ts";
import type { Step } from "./step.ts";
import { readBlob, type TestChanges, withText } from "./test-changes.ts";
import { BUILD_FILE } from "./test-files.ts";

/** One part of a path or of a module's name, with what joins it to the others. */
const PATH_PART = /(?:\.\.?\/|\$[({]\w+[)}]\/)*([\w-]+)[./]?/g;
const LIBRARY_FLAG = /(?<=[\s=])-([lIL]\S+|pthread)/g;
const CMAKE_LIBRARY =
  /^\s*(find_package|target_link_libraries|(target_)?include_directories)\s*\([^#()]*\)\s*$/;
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/gm;

/** `old` is the tree of the commit's code with the old tests. Returns it with those lines. */
export async function followMoves(
  step: Step,
  commit: string,
  old: string,
  changes: TestChanges,
): Promise<string> {
  const moves = new Moves(changes);
  const redo = await step.repository.changes(old, commit);
  const entries: Pick<Change, "entry">[] = [];
  for (const change of redo) {
    if (change.kind === "added" && moves.buildsNewFolder(change.path)) entries.push(change);
    // A test may have moved along with its source.
    const target = change.kind !== "deleted"
      ? change
      : redo.find(({ kind, path }) => kind === "added" && moves.isSame(change.path, path));
    if (!change.oldBlob || !target?.blob) continue;
    const isBuild = !changes.tests.some(({ path }) => path === change.path) || change.path.endsWith(".sh");
    const text = await blend(
      step,
      change.oldBlob,
      target.blob,
      (from, to) => moves.follow(from, to, isBuild),
    );
    entries.push(change, await withText(step, target, text));
  }
  return step.tree.files.apply(old, entries);
}

/** The old text, with what `choose` makes of each run of lines that differs. */
async function blend(
  step: Step,
  from: string,
  to: string,
  choose: (from: string[], to: string[]) => string[],
) {
  const [lines, newLines] = [
    (await readBlob(step, from)).split("\n"),
    (await readBlob(step, to)).split("\n"),
  ];
  const patch = await step.repository.ask(["diff", "-U0", "--no-color", "--no-ext-diff", from, to]);
  for (const [, at, count = 1, newAt, newCount = 1] of [...patch.matchAll(HUNK)].reverse()) {
    const start = Number(at) - Math.sign(Number(count));
    const written = newLines.slice(Number(newAt) - 1, Number(newAt) - 1 + Number(newCount));
    lines.splice(start, Number(count), ...choose(lines.slice(start, start + Number(count)), written));
  }
  return lines.join("\n");
}

/** The names of the files that a task has added, moved or removed. */
class Moves {
  readonly #parts: Set<string>;
  readonly #sources: string[];
  readonly #tests: string[];
  readonly #folders: string[];

  constructor({ code, tests, settings }: TestChanges) {
    const moved = (changes: Change[]) =>
      changes.filter(({ kind }) => kind !== "changed").map(({ path }) => path);
    const sources = moved(code);
    this.#folders = moved(settings).filter((path) => BUILD_FILE.test(path)).map(posix.dirname)
      .filter((folder) => sources.some((path) => path.startsWith(`${folder}/`)));
    this.#parts = new Set(["o", ...sources.flatMap((path) => path.split(/[./]/))]);
    this.#sources = [...sources, ...this.#folders].map((path) => posix.parse(path).name);
    this.#tests = moved(tests).map((path) => posix.parse(path).name).filter((name) => !this.#parts.has(name));
  }

  buildsNewFolder(path: string): boolean {
    return BUILD_FILE.test(path) && this.#folders.includes(posix.dirname(path));
  }

  /** Whether two lines or paths differ only in these names, or in libraries. */
  isSame(one: string, other: string): boolean {
    const rest = (line: string) =>
      line.replace(LIBRARY_FLAG, "").replace(PATH_PART, (part, name) => this.#parts.has(name) ? "" : part)
        .replace(/[\s\\]/g, "");
    return rest(one) === rest(other) || (CMAKE_LIBRARY.test(one) && CMAKE_LIBRARY.test(other));
  }

  /** Only a build gains or loses whole lines, and only where no other line was rewritten. */
  follow(from: string[], to: string[], isBuild: boolean): string[] {
    const followed = from.map((line) => to.find((other) => this.isSame(line, other)) ?? line);
    const isWiring = (line: string) => {
      const names = line.split(/[^\w-]+/);
      return !names.some((name) => this.#tests.includes(name)) &&
        (names.some((name) => this.#sources.includes(name)) || CMAKE_LIBRARY.test(line) ||
          /\s-l\w/.test(line));
    };
    const lost = followed.filter((line) => !to.includes(line) && line.trim());
    const mayRewire = isBuild &&
      lost.every((line) => isWiring(line) && to.length === from.length - lost.length);
    return mayRewire ? to.filter((line) => followed.includes(line) || isWiring(line)) : followed;
  }
}
