// Keeps a new roster from tripping the project's formatter or hooks, without running either.
import { appendFileSync, mkdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { orUndefined } from "../base/errors.ts";
import { ROSTER_FILE } from "../project/project.ts";
import { filesIn } from "./detect/project-files.ts";

const FORMATTER_SETTINGS = /^(\.prettierrc|prettier\.config|\.oxfmtrc|biome\.json|deno\.json|package\.json)/;
const HOOKS = [".husky", ".githooks", "lefthook.yml", ".pre-commit-config.yaml", ".git/hooks/pre-commit"];

/** JSON as Prettier, Biome and Deno lay it out: indented like the project's own, with short lists on one line. */
export function inProjectStyle(roster: object, dir: string): string {
  const { read, list } = filesIn(dir);
  const settings = read(...list(".").filter((name) => FORMATTER_SETTINGS.test(name)), ".editorconfig");
  const width = Number(/(?:printWidth|lineWidth|max_line_length)\W+(\d+)/.exec(settings)?.[1] ?? 80);
  const indent = /^[ \t]+(?=")/m.exec(
    read("biome.json", "biome.jsonc", "tsconfig.json", "deno.json", "package.json"),
  );
  const text = JSON.stringify(roster, null, indent?.[0] ?? 2);
  return text.replace(/^.*\[\n(\s*".*\n)+\s*\],?/gm, (list) => {
    const line = list.replace(/,\n\s*/g, ", ").replace(/\n\s*/g, "");
    return line.replaceAll("\t", "  ").length <= width ? line : list;
  });
}

/** Some hooks refuse a commit while any file is untracked. Returns whether git was told to overlook the roster. */
export function hideFromHooks(path: string): boolean {
  const [files, info] = [filesIn(dirname(path)), join(dirname(path), ".git", "info")];
  return basename(path) === ROSTER_FILE && files.has(".git/HEAD") && files.has(...HOOKS) &&
    !!orUndefined(() => {
      mkdirSync(info, { recursive: true });
      appendFileSync(join(info, "exclude"), `\n/${ROSTER_FILE}\n`);
      return true;
    });
}
