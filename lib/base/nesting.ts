// Measures how deep and how large a JSON text is, without parsing it. Deep JSON overflows the stack of whoever
// prints it, and many small values take far more memory than their text.

/** Deepest nesting of users' JSON, such as capabilities. */
export const MAX_DEPTH = 32;

const PLAIN_TEXT = /[^"\\]*/y;

/** Measures a JSON text that arrives in pieces. It need not be valid. */
export class JsonShape {
  deepest = 0;
  /** Roughly the number of values. */
  values = 0;
  #depth = 0;
  #inString = false;
  #escaped = false;

  /** Bytes may be given as Latin-1, since no byte of a longer UTF-8 character is ASCII. */
  add(text: string): this {
    for (let at = 0; at < text.length; at++) {
      if (this.#inString && !this.#escaped) {
        // Most of a large body is plain text, which the regular expression passes over much faster.
        PLAIN_TEXT.lastIndex = at;
        PLAIN_TEXT.test(text);
        at = PLAIN_TEXT.lastIndex;
      }
      const char = text[at];
      if (this.#escaped) this.#escaped = false;
      else if (char === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = char === "\\";
      else if (char === ",") this.values++;
      else if (char === "]" || char === "}") this.#depth--;
      else if (char === "[" || char === "{") {
        this.values++;
        this.deepest = Math.max(this.deepest, ++this.#depth);
      }
    }
    return this;
  }
}

/** Whether a value has more than `levels` of lists and objects. It looks no deeper than that. */
export function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((item) => isDeeperThan(levels - 1, item));
}
