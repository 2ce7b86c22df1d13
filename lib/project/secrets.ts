// Hides the values that iab knows to be secret, in whatever it stores or sends.
import { unescape } from "node:querystring";
import type { Environment } from "./folders.ts";
import type { Roster } from "./roster.ts";
import { isCommon, type Secret, secretsInRoster, secretsInVariables } from "./secret-values.ts";

const MASK = "***";
/** A shorter value would turn up by chance. */
const SHORTEST = 6;
/** The keys of a call's input that hold text which a person or an agent wrote. */
const FREE_TEXT = [
  "text",
  "title",
  "command",
  "setup",
  "verify",
  "detail",
  "words",
  "content",
  "payload",
  "message",
  "problem",
];

export class Secrets {
  /** Each way of writing a secret, with the secret's name. */
  readonly #names = new Map<string, string>();
  /** What to look for, and what to put in its place. */
  readonly #masks: [string, string][];
  readonly #isPublic: (value: string) => boolean;

  /** A value that `isPublic` is still masked, but `foundIn` passes over it. */
  constructor(secrets: Secret[], isPublic = (_value: string) => false) {
    this.#isPublic = isPublic;
    const masks = new Map<string, string>();
    for (const { name, value, context } of secrets) {
      // A few digits are too ordinary to hide everywhere, but are hidden as the password of a URL.
      const isPin = context?.[1] === "@" && /^\d{1,7}$/.test(value);
      if (isCommon(value) && !isPin) continue;
      if (value.length < SHORTEST || isPin) {
        if (context) masks.set(context.join(value), context.join(MASK));
        continue;
      }
      for (const spelling of spellingsOf(value)) {
        masks.set(spelling, MASK);
        this.#names.set(spelling, name);
      }
    }
    // One secret may hold another.
    this.#masks = [...masks].sort(([a], [b]) => b.length - a.length);
  }

  mask(text: string): string {
    return replaceEach(text, this.#masks);
  }

  /** Masks the free text in something that is to be stored or sent, and leaves its ids and states alone. */
  maskFields<Value>(value: Value): Value {
    const mask = (part: unknown) => typeof part === "string" ? this.mask(part) : part;
    return JSON.parse(JSON.stringify(value), (key, part) => FREE_TEXT.includes(key) ? mask(part) : part);
  }

  /** The names of the secrets whose values the text holds. */
  foundIn(text: string): string[] {
    const found = [...this.#names].filter(([spelling]) =>
      text.includes(spelling) && !this.#isPublic(spelling)
    );
    return [...new Set(found.map(([, name]) => name))];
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

export function secretsOfProcess(env: Environment, roster: Roster | undefined): Secrets {
  return new Secrets([...secretsInVariables(env), ...roster ? secretsInRoster(roster) : []]);
}

/** The forms in which a secret may appear: as it is, escaped for JSON or a URL, in Base64, and line by line. */
function spellingsOf(value: string): string[] {
  const lines = value.split(/\r?\n|\\n/).map((line) => line.trim());
  return [
    value,
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(value.toWellFormed()),
    unescape(value),
    Buffer.from(value).toString("base64").replace(/=+$/, ""),
    ...lines.filter((line) => line.length >= 16 && !line.startsWith("-----")),
  ].filter((spelling) => spelling.length >= SHORTEST);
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
