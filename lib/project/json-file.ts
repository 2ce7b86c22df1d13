export type JsonPath = (string | number)[];

export async function parseJsonFile(text: string, path: string): Promise<unknown> {
  try {
    const value = JSON.parse(text);
    // Every key adds a colon after a quote, so a key that was given twice, and silently dropped, shows here.
    if (countKeys(text) === countKeys(JSON.stringify(value))) return value;
  } catch {
    // The lenient parser is loaded only for files that need it.
  }
  return (await import("./lenient-json.ts")).parseLeniently(text, path);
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

function countKeys(json: string): number {
  return json.match(/"\s*:/g)?.length ?? 0;
}

/** Keys such as `_comment`, `//` and `$schema`, which people add for themselves or their editor. */
export function isCommentKey(key: string): boolean {
  return /^([_$#]|\/\/|comments?$)/.test(key);
}
