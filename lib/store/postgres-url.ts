export function isPostgresUrl(text: string): boolean {
  return /^postgres(ql)?:\/\//.test(text.toLowerCase());
}

/** Errs towards hiding too much, since a password that was not escaped may hold any character. */
export function withoutPassword(url: string): string {
  return url.replace(/[?&]\w*password=.*/s, "").replace(/^(\w+:\/\/[^:/?]*):.*@/s, "$1@").replace(
    /\?.*/s,
    "",
  );
}
