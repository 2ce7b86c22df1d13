// Hides the values that iab knows to be secret, in whatever it stores or sends.
import { unescape } from "node:querystring";
import { isHarmless, type Secret } from "./secret-values.ts";

const MASK = "***";

export class Secrets {
  /** Each way of writing a secret, with the secret's name. */
  readonly #names = new Map<string, string>();
  /** What to look for, and what to put in its place. */
  readonly #masks: [string, string][];

  /** `known` are values that the repository holds already, so that a change gives nothing away by having them. */
  constructor(secrets: Secret[], known: string[] = []) {
    const masks = new Map<string, string>();
    for (const { name, value, context } of secrets) {
      if (isHarmless(value)) {
        if (context) masks.set(context.join(value), context.join(MASK));
        continue;
      }
      for (const spelling of spellingsOf(value)) {
        masks.set(spelling, MASK);
        if (!known.includes(value)) this.#names.set(spelling, name);
      }
    }
    // One secret may hold another.
    this.#masks = [...masks].sort(([a], [b]) => b.length - a.length);
  }

  mask(text: string): string {
    return replaceEach(text, this.#masks);
  }

  /** Masks every string in a value that JSON can hold. */
  maskAll<Value>(value: Value): Value {
    return JSON.parse(JSON.stringify(value), (_, part) => typeof part === "string" ? this.mask(part) : part);
  }

  /** The names of the secrets whose values the text holds. */
  foundIn(text: string): string[] {
    return [
      ...new Set([...this.#names].filter(([spelling]) => text.includes(spelling)).map(([, name]) => name)),
    ];
  }

  /** Masks a stream of bytes. It holds back the end of a chunk for as long as that could begin a secret. */
  filter(pass: (chunk: Buffer) => void): { write(chunk: Buffer): void; end(): void } {
    // In Latin-1 each byte is one character, so bytes that are not text pass unchanged.
    const bytesOf = (text: string) => Buffer.from(text).toString("latin1");
    const masks = this.#masks.map(([secret, mask]): [string, string] => [bytesOf(secret), bytesOf(mask)]);
    let held = "";
    const release = (length: number) => {
      if (length > 0) pass(Buffer.from(replaceEach(held.slice(0, length), masks), "latin1"));
      held = held.slice(length);
    };
    return {
      write(chunk) {
        if (masks.length === 0) return pass(chunk);
        held += chunk.toString("latin1");
        release(safeCut(held, held.length, masks.map(([secret]) => secret)));
      },
      end: () => release(held.length),
    };
  }
}

/** As it is, as JSON and URLs write it, and line by line if it has several. */
function spellingsOf(value: string): string[] {
  const lines = value.split(/\r?\n|\\n/).map((line) => line.trim());
  return [
    value,
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(value.toWellFormed()),
    unescape(value),
    Buffer.from(value).toString("base64").replace(/=+$/, ""),
    ...lines.filter((line) => line.length >= 16 && !line.startsWith("-----")),
  ].filter((spelling) => !isHarmless(spelling));
}

function replaceEach(text: string, masks: [string, string][]): string {
  return masks.reduce((rest, [secret, mask]) => rest.replaceAll(secret, () => mask), text);
}

/** The last place, up to `cut`, at which the text can be cut without dividing what may be a secret. */
function safeCut(text: string, cut: number, secrets: string[]): number {
  for (const secret of secrets) {
    for (let start = Math.max(cut - secret.length + 1, 0); start < cut; start++) {
      const mayBegin = text[start] === secret[0] &&
        secret.startsWith(text.slice(start, start + secret.length));
      if (mayBegin) return safeCut(text, start, secrets);
    }
  }
  return cut;
}
