// A program's text, made fit to store: valid, free of NUL, and of bounded size.
export const GAP = "\n\n[iab: the middle of this text is left out]\n\n";
const [QUOTE, BACKSLASH] = [34, 92];

export const MAX_MESSAGE_BYTES = 256 * 1024;

function storable(text: string): string {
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

/**
 * Decodes a line of JSON without the middle of any string that is longer than `maxBytes`. Decoding and parsing
 * a line of megabytes whole would take many times its size in memory.
 */
export function clipStrings(line: Buffer, maxBytes: number): string {
  let [json, from, opened] = ["", 0, -1];
  for (let at = 0; at < line.length; at++) {
    if (line[at] === BACKSLASH) at++;
    else if (line[at] === QUOTE && opened < 0) opened = at;
    else if (line[at] === QUOTE) {
      if (at - opened > maxBytes) {
        json += line.toString("utf8", from, outsideEscape(line, opened + maxBytes / 2)) +
          JSON.stringify(GAP).slice(1, -1);
        from = outsideEscape(line, at - maxBytes / 2);
      }
      opened = -1;
    }
  }
  return json + line.toString("utf8", from);
}

/** A place at or before `at` where a JSON string can be cut. The longest escape, `\uXXXX`, has six bytes. */
function outsideEscape(line: Buffer, at: number): number {
  let start = line.lastIndexOf(BACKSLASH, at);
  if (start < at - 5) return at;
  while (line[start - 1] === BACKSLASH) start--;
  return start;
}

/** One line of at most `length` characters, without a terminal's colour codes. */
export function oneLine(text: string, length: number): string {
  // deno-lint-ignore no-control-regex -- colour codes begin with the escape character
  const line = text.trimStart().slice(0, 4 * length).replace(/\x1b\[[\d;?]*[a-z]/gi, "").replace(/\s+/g, " ")
    .trim();
  return storable(line.length > length ? `${line.slice(0, length - 3)}...` : line);
}
