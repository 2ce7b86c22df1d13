// deno-lint-ignore-file no-control-regex -- those characters are what this file removes
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/**
 * Text that cannot steer a terminal: control characters, except line feeds and tabs, become `\uXXXX`.
 * JSON stays JSON with the same value.
 */
export function printable(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(
    CONTROLS,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
