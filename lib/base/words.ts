// Helpers for writing messages.
/** The candidates of which `word` is probably a misspelling, nearest first. */
export function closest(word: string, candidates: Iterable<string>, maxEdits = 2): string[] {
  return [...new Set(candidates)]
    .filter((candidate) => Math.abs(candidate.length - word.length) <= maxEdits)
    .map((candidate) => ({ candidate, edits: editDistance(word.toLowerCase(), candidate.toLowerCase()) }))
    .filter(({ edits }) => edits <= maxEdits)
    .sort((a, b) => a.edits - b.edits)
    .map(({ candidate }) => candidate);
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** A comma list that stays short however many items there are. */
export function listSome(items: readonly string[], most = 8): string {
  const more = items.length > most ? ` and ${items.length - most} more` : "";
  return items.slice(0, most).join(", ") + more;
}

/** A user's value in quotes, shortened to fit in a one-line message. */
export function quoted(value: unknown): string {
  const text = JSON.stringify(value) ?? String(value);
  return text.length > 80 ? `${beginningOf(text, 77)}...` : text;
}

/** The start of a text, at most `length` UTF-16 units long. It never cuts an emoji or an accented letter in two. */
export function beginningOf(text: string, length: number): string {
  if (text.length <= length) return text;
  // The two units after the cut tell whether a character goes on beyond it.
  const split = new Intl.Segmenter().segment(text.slice(0, length + 2)).containing(length)!;
  return split.index > 0 ? text.slice(0, split.index) : text.slice(0, length).toWellFormed();
}

/** A text's first line, cut at a word to fit the subject of a commit. */
export function titleOf(text: string): string {
  const line = [...text.trim().split(/\r?\n/)[0]!];
  return line.length > 72 ? `${line.slice(0, 71).join("").replace(/\s+\S*$/, "")}…` : line.join("");
}

/** Follows the one line that is shown of a longer text. */
export const MORE_LINES = " […]";

/** The start of a text, with a mark if there is more. */
export function shortened(text: string, length: number): string {
  return text.length > length ? `${beginningOf(text, length)}…` : text;
}

function editDistance(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let i = 0; i < from.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < to.length; j++) {
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + (from[i] === to[j] ? 0 : 1)));
    }
    row = next;
  }
  return row[to.length]!;
}

/** Enough of a commit's id to tell it from any other. */
export function shortCommit(commit: string): string {
  return commit.slice(0, 12);
}
