// Looking into parsed JSON.
import { orUndefined } from "../base/errors.ts";

export type JsonPath = (string | number)[];

/** The value of a JSON text, or undefined if it is not one. */
export function jsonIn(text: string): unknown {
  return orUndefined(() => JSON.parse(text));
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function valueAt(document: unknown, at: JsonPath): unknown {
  return at.reduce<unknown>(
    (value, step) => typeof value === "object" && value !== null ? Reflect.get(value, step) : undefined,
    document,
  );
}

/** Keys such as `_comment`, `//` and `$schema`, which people add for themselves or their editor. */
export function isCommentKey(key: string): boolean {
  return /^([_$#]|\/\/|comments?$)/.test(key);
}
