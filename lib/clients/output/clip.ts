// A program's text, made fit to store: valid, free of NUL, and of bounded size.
const GAP = "\n\n[iab: the middle of this text is left out]\n\n";

export function storable(text: string): string {
  return text.toWellFormed().replaceAll("\0", "\ufffd");
}

/** Keeps the beginning and the end, with a note in between. */
export function clipMiddle(text: string, maxBytes: number): string {
  const bytes = Buffer.from(storable(text));
  if (bytes.length <= maxBytes) return bytes.toString();
  // A character that is cut in two grows by a few bytes when it is replaced.
  const half = Math.floor((maxBytes - GAP.length) / 2) - 9;
  return bytes.toString("utf8", 0, half) + GAP + bytes.toString("utf8", bytes.length - half);
}

/** One line of at most `length` characters, without a terminal's colour codes. */
export function oneLine(text: string, length: number): string {
  // deno-lint-ignore no-control-regex -- colour codes begin with the escape character
  const line = text.trimStart().slice(0, 4 * length).replace(/\x1b\[[\d;?]*[a-z]/gi, "").replace(/\s+/g, " ")
    .trim();
  return storable(line.length > length ? `${line.slice(0, length - 3)}...` : line);
}
