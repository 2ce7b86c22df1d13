/** `emptyFile` is a text to start again from, which the error suggests if the file is cut short. */
export async function parseJsonFile(text: string, path: string, emptyFile?: string): Promise<unknown> {
  try {
    const value = JSON.parse(text);
    // Every key adds a colon after a quote, so a key that was given twice, and silently dropped, shows here.
    if (countKeys(text) === countKeys(JSON.stringify(value))) return value;
  } catch {
    // The lenient parser is loaded only for files that need it.
  }
  return (await import("./lenient-json.ts")).parseLeniently(text, path, emptyFile);
}

function countKeys(json: string): number {
  return json.match(/"\s*:/g)?.length ?? 0;
}
