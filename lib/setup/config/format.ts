import type { JsonPath } from "../../project/json.ts";

export type Table = Record<string, unknown>;

/** Reads and edits one kind of settings file as text, so that all that is not edited stays byte for byte. */
export interface Format {
  /** Throws an error that names the line. */
  parse(text: string, path: string): unknown;
  /** A last step that is a list's length appends to it. Missing parents are made. */
  set(text: string, at: JsonPath, value: unknown): string;
  remove(text: string, at: JsonPath): string;
}

export function sameValue(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

export function lineEndOf(text: string): string {
  return text.includes("\r\n") ? "\r\n" : "\n";
}
