import { accessSync, constants, readFileSync, statSync } from "node:fs";
import { messageOf, orUndefined, ProblemError, systemCode } from "../../base/errors.ts";
import { realPath, writePrivateFile } from "../../project/folders.ts";
import { isObject, type JsonPath, valueAt } from "../../project/json.ts";
import { type Format, sameValue, type Table } from "./format.ts";
import { jsonFormat } from "./json-format.ts";
import { tomlFormat } from "./toml-format.ts";

const BYTE_ORDER_MARK = "\ufeff";

/** A client's settings file. Edits stay in memory until `save`, and each is checked by reading it back. */
export class ConfigFile {
  readonly path: string;
  readonly #format: Format;
  readonly #original: string;
  #text: string;
  #document: unknown;

  /** A missing file is an empty one. One that cannot be parsed is refused. */
  constructor(path: string) {
    this.path = path;
    this.#format = path.endsWith(".toml") ? tomlFormat : jsonFormat;
    this.#original = readConfig(path);
    this.#text = this.#original.replace(/^\ufeff/, "");
    try {
      this.#document = this.#format.parse(this.#text, path);
    } catch (error) {
      const { cause, fix } = error instanceof ProblemError ? error.problem : { cause: messageOf(error) };
      throw refusal(cause, fix);
    }
    this.table([]);
  }

  table(at: JsonPath): Table | undefined {
    return this.#checked(at, isObject, "an object");
  }

  list(at: JsonPath): unknown[] | undefined {
    return this.#checked(at, Array.isArray, "a list");
  }

  set(at: JsonPath, value: unknown): void {
    if (sameValue(valueAt(this.#document, at), value)) return;
    this.#edit(at, this.#format.set(this.#text, at, value), (found) => sameValue(found, value));
  }

  remove(at: JsonPath): void {
    const old = valueAt(this.#document, at);
    // In a list the next item takes the place, and may be just like it.
    const isGone = (found: unknown) => typeof at.at(-1) === "number" || found === undefined;
    if (old !== undefined) this.#edit(at, this.#format.remove(this.#text, at), isGone);
  }

  get isChanged(): boolean {
    return this.#content !== this.#original;
  }

  /** Writes through a link and keeps the mode, as an editor would. */
  save(): void {
    if (!this.isChanged) return;
    const path = realPath(this.path);
    try {
      const old = statSync(path, { throwIfNoEntry: false });
      if (old) accessSync(path, constants.W_OK);
      writePrivateFile(path, this.#content, old ? old.mode & 0o777 : 0o600);
    } catch (error) {
      throw refusal(`${this.path} cannot be written (${messageOf(error)})`);
    }
  }

  get #content(): string {
    return (this.#original.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : "") + this.#text;
  }

  #edit(at: JsonPath, text: string, isDone: (found: unknown) => boolean): void {
    const document = orUndefined(() => this.#format.parse(text, this.path));
    if (document === undefined || !isDone(valueAt(document, at))) {
      throw refusal(
        `${this.path}: ${at[0]} is written in a form that iab cannot edit`,
        "give it a table per entry.",
      );
    }
    [this.#text, this.#document] = [text, document];
  }

  #checked<Value>(at: JsonPath, fits: (value: unknown) => value is Value, kind: string): Value | undefined {
    if (at.length > 1) this.table(at.slice(0, -1));
    const value = valueAt(this.#document, at);
    if (fits(value)) return value;
    if (at.length > 0 && (value === undefined || value === null)) return undefined;
    throw refusal(`${this.path}: ${at.join(".") || "the whole file"} must be ${kind}`);
  }
}

function readConfig(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(path));
  } catch (error) {
    if (systemCode(error) === "ENOENT") return "";
    if (error instanceof TypeError) throw refusal(`${path} is not UTF-8, which its client needs too`);
    throw refusal(`${path} cannot be read (${messageOf(error)})`);
  }
}

function refusal(cause: string, fix?: string): ProblemError {
  const untouched = "The file was left as it is; correct it and repeat this.";
  return new ProblemError("invalid", { cause, fix: fix ? `${fix} ${untouched}` : untouched });
}
