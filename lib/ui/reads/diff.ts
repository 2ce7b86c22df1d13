// A patch by file. The page gets its beginning at once, and the rest as it asks.
import { BusError } from "../../base/errors.ts";
import { beginningOf } from "../../base/words.ts";
import { unquoteGitPath } from "../../project/git-paths.ts";

const FIRST_FILES = 25;
const FIRST_LINES_OF_FILE = 200;
const FIRST_LINES_IN_ALL = 400;
const MOST_CHARS_IN_LINE = 2000;

export type DiffFile = ReturnType<typeof readFile>;

export function outlineDiff(patch: Buffer, mostFiles = FIRST_FILES) {
  const parts = splitFiles(patch);
  let room = FIRST_LINES_IN_ALL;
  const files = parts.slice(0, mostFiles).map((part) => {
    const file = readFile(part, Math.min(room, FIRST_LINES_OF_FILE));
    room -= file.lines.length;
    return file;
  });
  return { files, total: parts.length };
}

export function fileOfDiff(patch: Buffer, index: number, mostLines: number): DiffFile {
  const part = splitFiles(patch)[index];
  if (part === undefined) throw new BusError("not_found", "the diff has no such file.");
  return readFile(part, mostLines);
}

function splitFiles(patch: Buffer): string[] {
  return `\n${patch}`.replace(/\n$/, "").split("\ndiff --git ").slice(1);
}

function readFile(part: string, mostLines: number) {
  const firstHunk = part.indexOf("\n@@ ");
  const [head, body] = firstHunk < 0 ? [part, ""] : [part.slice(0, firstHunk), part.slice(firstHunk)];
  const [names = "", ...headers] = head.split("\n", 12);
  const header = (name: string) =>
    headers.find((line) => line.startsWith(`${name} `))?.slice(name.length + 1);
  const [renamedFrom, renamedTo] = [header("rename from"), header("rename to")];
  const remarks = [
    header("new file") && "new",
    header("deleted file") && "deleted",
    renamedFrom && `renamed from ${unquoteGitPath(renamedFrom)}`,
    header("new mode") && `mode ${header("old mode")} → ${header("new mode")}`,
    header("GIT binary") && "binary",
  ];
  return {
    // Unless the file was renamed, the first line is `a/PATH b/PATH`, and PATH may hold spaces.
    path: renamedTo
      ? unquoteGitPath(renamedTo)
      : unquoteGitPath(names.slice(0, (names.length - 1) / 2)).slice(2),
    remark: remarks.filter(Boolean).join(", "),
    added: occurrences(body, "\n+"),
    removed: occurrences(body, "\n-"),
    total: occurrences(body, "\n"),
    lines: body.split("\n", mostLines + 1).slice(1)
      .map((line) => line.length > MOST_CHARS_IN_LINE ? `${beginningOf(line, MOST_CHARS_IN_LINE)}…` : line),
  };
}

function occurrences(text: string, wanted: string): number {
  let found = 0;
  for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + 1)) found++;
  return found;
}
