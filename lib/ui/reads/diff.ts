// Turns a patch from git into files and numbered lines. The page gets a preview first, and more when it asks.
import parseDiff from "parse-diff";
import { BusError } from "../../base/errors.ts";
import { unquoteGitPath } from "../../project/git-paths.ts";
import { shortened } from "../../base/words.ts";

const PREVIEW = { files: 25, linesPerFile: 200, lines: 400 };
const MOST_CHARS_IN_LINE = 2000;

/** `before` and `after` are the line's numbers in the old file and the new one. */
type Line = { kind: "hunk" | "added" | "removed" | "same"; text: string; before?: number; after?: number };
export type DiffFile = ReturnType<typeof readFile>;

export function outlineDiff(patch: Buffer, mostFiles = PREVIEW.files) {
  const parts = splitFiles(patch);
  let room = PREVIEW.lines;
  const files = parts.slice(0, mostFiles).map((part) => {
    const file = readFile(part, Math.min(room, PREVIEW.linesPerFile));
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
  return `\n${patch}`.split(/\n(?=diff --git )/).slice(1);
}

function readFile(part: string, mostLines: number) {
  const file = parseDiff(part)[0]!;
  const { path, oldPath } = pathsOf(part);
  const remarks = [
    file.new && "new",
    file.deleted && "deleted",
    oldPath && `renamed from ${oldPath}`,
    file.oldMode && file.newMode && file.oldMode !== file.newMode && `mode ${file.oldMode} → ${file.newMode}`,
    part.includes("\nGIT binary patch\n") && "binary",
  ];
  const lines = file.chunks
    .flatMap(({ content, changes }): Line[] => [{ kind: "hunk", text: content }, ...changes.map(lineOf)]);
  return {
    path,
    remark: remarks.filter(Boolean).join(", "),
    added: file.additions,
    removed: file.deletions,
    total: lines.length,
    lines: lines.slice(0, mostLines).map((line) => ({
      ...line,
      text: shortened(line.text, MOST_CHARS_IN_LINE),
    })),
  };
}

/** A file's path, and its old one if it was renamed. parse-diff misreads paths such as `x b/y` and `notes'`. */
function pathsOf(part: string): { path: string; oldPath?: string } {
  const [, from, to] = /\nrename from ([^\n]+)\nrename to ([^\n]+)/.exec(part) ?? [];
  if (from && to) return { path: unquoteGitPath(to), oldPath: unquoteGitPath(from) };
  // The first line names the same path twice: `diff --git a/PATH b/PATH`.
  const both = part.slice("diff --git ".length, part.indexOf("\n"));
  return { path: unquoteGitPath(both.slice(0, (both.length - 1) / 2)).slice("a/".length) };
}

function lineOf(change: parseDiff.Change): Line {
  const text = change.content;
  // "\ No newline at end of file" is a note, and has no line number.
  if (text.startsWith("\\")) return { kind: "same", text };
  if (change.type === "add") return { kind: "added", text, after: change.ln };
  if (change.type === "del") return { kind: "removed", text, before: change.ln };
  return { kind: "same", text, before: change.ln1, after: change.ln2 };
}
