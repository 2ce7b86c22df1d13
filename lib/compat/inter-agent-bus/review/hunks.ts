// The ranges of lines that a unified diff shows, so that a review's findings can be checked against them.
import parseDiff from "parse-diff";
import { unquoteGitPath } from "../../../project/git-paths.ts";

export interface Hunk {
  /** The file's path as the diff spells it, and with git's escapes decoded. */
  paths: string[];
  first: number;
  last: number;
}

/** The hunks of a diff, with the new file's line numbers. A hunk that leaves no line there has the old file's. */
export function hunksOf(diff: string): Hunk[] {
  // parse-diff knows the note "\ No newline at end of file" only in English, and not with a CRLF after it.
  const text = diff.split(/\r?\n/).filter((line) => !line.startsWith("\\")).join("\n");
  // Each file is parsed alone, so that a hunk that was cut short does not swallow the next file.
  return text.split(/\n(?=diff )/).flatMap(parseDiff).flatMap(({ from, to, chunks }) => {
    const path = (to === "/dev/null" ? from : to)?.replace(/^\.\//, "") ?? "";
    return chunks.map(({ oldStart, oldLines, newStart, newLines }) => {
      const [first, count] = newLines > 0 ? [newStart, newLines] : [oldStart, oldLines];
      return { paths: [path, unquoteGitPath(`"${path}"`)], first, last: first + count - 1 };
    });
  });
}

/** Whether the diff shows a line. The file may be named with or without the diff's prefix, such as `b/`. */
export function isInHunk(hunks: Hunk[], file: string, line: number): boolean {
  const named = file.replace(/^\.\//, "");
  // parse-diff strips a prefix, quotes and spaces from a path, so the name is also given the same treatment.
  const names = [named, parseDiff(`+++ ${named}`)[0]?.to, parseDiff(`+++ b/${named}`)[0]?.to];
  return hunks.some(({ paths, first, last }) =>
    paths.some((path) => names.includes(path)) && line >= first && line <= last
  );
}
