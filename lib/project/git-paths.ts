const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/** A path as a diff names it. Git puts an unusual one in quotes, with C's escapes and non-ASCII bytes in octal. */
export function unquoteGitPath(path: string): string {
  if (!/^".*"$/.test(path)) return path;
  const bytes = Buffer.from(path.slice(1, -1)).toString("latin1").replace(
    /\\([0-7]{3}|.)/g,
    (_, code: string) => code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : ESCAPES[code] ?? code,
  );
  return Buffer.from(bytes, "latin1").toString();
}
