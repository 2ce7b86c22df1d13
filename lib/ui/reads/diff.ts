// Turns a patch from git into files and numbered lines. Of a very large one, the page asks for the rest later.
import { BusError } from "../../base/errors.ts";
import { unquoteGitPath } from "../../project/git-paths.ts";
import { shortened } from "../../base/words.ts";

const AT_FIRST = { files: 300, linesPerFile: 1000, lines: 8000 };
const MOST_CHARS_IN_LINE = 2000;

/** `before` and `after` are the line's numbers in the old file and the new one. */
export type Line = {
  kind: "hunk" | "added" | "removed" | "same";
  text: string;
  before?: number;
  after?: number;
};
export type DiffFile = ReturnType<typeof readFile>;

export function outlineDiff(patch: Buffer, mostFiles = AT_FIRST.files) {
  const parts = splitFiles(patch);
  let room = AT_FIRST.lines;
  const files = parts.slice(0, mostFiles).map((part) => {
    const file = readFile(part, Math.min(room, AT_FIRST.linesPerFile));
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
  return `\n${patch}`.slice(0, -1).split(/\n(?=diff --git )/).slice(1);
}

function readFile(part: string, mostLines: number) {
  const [header = ""] = part.split("\n@@ ", 1);
  // With git's `diff.suppressBlankEmpty`, an unchanged empty line has no space before it.
  const texts = part.slice(header.length).split("\n").slice(1).map((text) => text || " ");
  const { path, oldPath } = pathsOf(header);
  const modes = /\nold mode (\d+)\nnew mode (\d+)/.exec(header);
  const remarks = [
    /\n(new|deleted) file mode /.exec(header)?.[1],
    oldPath && `renamed from ${oldPath}`,
    modes && `mode ${modes[1]} → ${modes[2]}`,
    header.includes("\nGIT binary patch\n") && "binary",
  ];
  return {
    path,
    /** The ids of the file's old and new content. While they stay the same, so do its lines. */
    blobs: /\nindex (\S+)/.exec(header)?.[1],
    remark: remarks.filter(Boolean).join(", "),
    added: texts.filter((text) => text.startsWith("+")).length,
    removed: texts.filter((text) => text.startsWith("-")).length,
    total: texts.length,
    lines: numberLines(texts.slice(0, mostLines).map((text) => shortened(text, MOST_CHARS_IN_LINE))),
  };
}

/** A file's path, and its old one if it was renamed. */
function pathsOf(part: string): { path: string; oldPath?: string } {
  const [, from, to] = /\nrename from ([^\n]+)\nrename to ([^\n]+)/.exec(part) ?? [];
  if (from && to) return { path: unquoteGitPath(to), oldPath: unquoteGitPath(from) };
  // The first line names the same path twice: `diff --git a/PATH b/PATH`.
  const both = part.slice("diff --git ".length, part.indexOf("\n"));
  return { path: unquoteGitPath(both.slice(0, (both.length - 1) / 2)).slice("a/".length) };
}

function numberLines(texts: string[]): Line[] {
  let [before, after] = [0, 0];
  return texts.map((text) => {
    if (text.startsWith("+")) return { kind: "added", text, after: after++ };
    if (text.startsWith("-")) return { kind: "removed", text, before: before++ };
    if (text.startsWith(" ")) return { kind: "same", text, before: before++, after: after++ };
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    // What is left is the note "\ No newline at end of file".
    return { kind: hunk ? "hunk" : "same", text };
  });
}
