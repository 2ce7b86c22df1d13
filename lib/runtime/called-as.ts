import { basename, delimiter, dirname, join, relative } from "node:path";
import { shellWord, windowsWord } from "../base/shell.ts";
import { kindAt } from "../project/folders.ts";

/** How the user starts iab, so that a suggested command can be pasted. */
export function calledAs(): string {
  const { env, argv: [, script = "iab"] } = process;
  const folder = dirname(script);
  if (env.npm_command === "exec" && /node_modules/.test(folder)) return "npx iab";
  const shim = join(folder, "iab");
  const hasShim = script === shim || kindAt(shim) === "file";
  if (hasShim && env.PATH?.split(delimiter).includes(folder)) return "iab";
  if (hasShim && script !== shim) return pathWord(process.platform === "win32" ? `${shim}.cmd` : shim);
  // npm's shims on Windows start the script where it is installed.
  if (process.platform === "win32" && /node_modules/.test(folder)) return "iab";
  const nearby = relative(process.cwd(), script);
  const shortest = nearby.startsWith("..") ? script : nearby;
  // As an argument, a path in plain quotes suits every Windows shell.
  const path = process.platform === "win32" && !/^[\w.:\\-]+$/.test(shortest)
    ? `"${shortest}"`
    : pathWord(shortest);
  if (process.versions.deno) return `deno run -A ${path}`;
  // The shell names the program that it started in `_`.
  return env._ && basename(env._) === basename(script) ? shellWord(env._) : `node ${path}`;
}

function pathWord(path: string): string {
  return process.platform === "win32" ? windowsWord(path) ?? `"${path}"` : shellWord(path);
}

/** Where the command's name is among the words, since `--db` and `--roster` may come before it; -1 if nowhere. */
export function commandIndex(words: string[]): number {
  return words.findIndex((word, index) =>
    !word.startsWith("-") && !/^--(db|roster)$/.test(words[index - 1] ?? "")
  );
}
