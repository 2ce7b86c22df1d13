// A change as text: for its reviewer, and for telling whether it is still the change that was reviewed.
import type { Repository } from "./repository.ts";

/** A file with a NUL byte counts as text if this share of its other characters is printable. */
const TEXT_SHARE = 0.7;
/** A patch of a generated file that is no longer than this is shown anyway. */
const SHORT_PATCH = 2000;

interface Span {
  base: string;
  commit: string;
}

/** The patch, with every file that can be read as text shown as text, whatever git or `.gitattributes` call it. */
export async function readablePatch(
  repository: Repository,
  { base, commit }: Span,
  isSummedUp: (path: string) => boolean,
): Promise<string> {
  const patch = String(await repository.patch(base, commit, "--text"));
  return patch.split(/^(?=diff --git )/m).map((file) => {
    const start = file.indexOf("\n@@");
    const path = /^\+\+\+ b\/(.*?)\t?$/m.exec(file.slice(0, start))?.[1];
    if (path && isSummedUp(path) && file.length > SHORT_PATCH) {
      const count = (sign: string) => file.slice(start).split(`\n${sign}`).length - 1;
      return `${file.slice(0, start)}\nA generated file: ${count("+")} lines added and ${
        count("-")
      } removed.\n`;
    }
    if (!file.includes("\0") || start < 0) return file;
    const hunks = file.slice(start).replaceAll("\0", "");
    const printable = hunks.replace(/[^\P{Cc}\t\r\n]|\ufffd/gu, "");
    const isText = printable.length >= TEXT_SHARE * hunks.length;
    return isText
      ? file.replace(/\0+/g, "␀")
      : `${file.slice(0, start)}\nA binary file, which is not shown.\n`;
  }).join("");
}

/** The lines that a change adds and removes, and the modes that it sets, wherever in its files they are. */
export async function changedLines(repository: Repository, { base, commit }: Span): Promise<string[]> {
  const patch = (await repository.patch(base, commit, "--text", "-U0")).toString("latin1");
  return patch.split(/^diff --git .*\n/m).flatMap((file) => {
    const [header = "", ...hunks] = file.split(/^@@ .*\n/m);
    const modes = header.split("\n").filter((line) => /^(new|deleted|rename to) /.test(line));
    return [...modes, ...hunks.join("").split("\n").filter(Boolean)];
  });
}

export async function isSameChange(repository: Repository, one: Span, other: Span): Promise<boolean> {
  if (one.commit === other.commit) return true;
  const [a, b] = await Promise.all([one, other].map((span) => changedLines(repository, span)));
  return a!.sort().join("\n") === b!.sort().join("\n");
}
