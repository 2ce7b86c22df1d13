// Which lines of which files a unified diff shows.
import { unquoteGitPath } from "../../../project/git-paths.ts";

export interface Hunk {
  file: string;
  first: number;
  last: number;
}

/** Lines are numbered as in the new file. A hunk that leaves no line there is numbered as in the old one. */
export function hunksOf(diff: string): Hunk[] {
  const hunks: Hunk[] = [];
  let [oldFile, newFile, oldLeft, newLeft] = ["", "", 0, 0];
  for (const line of diff.split(/\r?\n/)) {
    const header = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(line);
    if (header) {
      [oldLeft, newLeft] = [Number(header[2] ?? 1), Number(header[4] ?? 1)];
      const [first, count] = newLeft > 0 ? [Number(header[3]), newLeft] : [Number(header[1]), oldLeft];
      hunks.push({ file: newFile === "/dev/null" ? oldFile : newFile, first, last: first + count - 1 });
    } else if ((oldLeft > 0 || newLeft > 0) && /^([ +-]|$)/.test(line)) {
      // Counted, since a removed line that begins with "-- " looks like a file's header.
      if (!line.startsWith("+")) oldLeft--;
      if (!line.startsWith("-")) newLeft--;
    } else if (line.startsWith("--- ")) oldFile = pathOn(line);
    else if (line.startsWith("+++ ")) newFile = pathOn(line);
    else if (line.startsWith("diff ")) oldLeft = newLeft = 0;
  }
  return hunks;
}

/** A file may be named with or without the diff's prefix, such as `b/`. */
export function isInHunk(hunks: Hunk[], file: string, line: number): boolean {
  const named = file.replace(/^\.\//, "");
  return hunks.some((hunk) =>
    [hunk.file, hunk.file.replace(/^[abciow]\//, "")].includes(named) && line >= hunk.first &&
    line <= hunk.last
  );
}

/** The path on a `---` or `+++` line. Tools other than git add a tab and a date. */
function pathOn(line: string): string {
  return unquoteGitPath(line.slice(4).split("\t")[0]!).replace(/^\.\//, "");
}
