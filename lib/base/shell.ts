// Quoting for the commands that iab suggests or writes into scripts.
/** One word for a POSIX shell, quoted only if it has to be. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * A Windows path as one word that cmd, PowerShell and Git Bash all read alike. Bash drops backslashes, and
 * PowerShell takes a word that begins with a quote for a string, so only the odd characters are quoted:
 * `C:/Users/Ana" "Lima`. Undefined if the shells have no spelling in common.
 */
export function windowsWord(path: string): string | undefined {
  const word = path.replaceAll("\\", "/").replace(/[^\p{L}\p{M}\p{N}_.:/~+-]+/gu, '"$&"');
  return /^"|^\/\/|[`\u201c-\u201e]|\$[^"]|%.*%/.test(word) ? undefined : word;
}
