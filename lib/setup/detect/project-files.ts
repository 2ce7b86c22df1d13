// The files from which `init` learns about a project. One that is missing or unreadable counts as empty.
import { join } from "node:path";
import { readdirSync } from "node:fs";
import { orUndefined } from "../../base/errors.ts";
import { kindAt } from "../../project/folders.ts";
import { readTextFile } from "../../project/text.ts";

const MAX_BYTES = 4 * 1024 * 1024;

export type ProjectFiles = ReturnType<typeof filesIn>;

export function filesIn(dir: string) {
  const readOne = (name: string) => orUndefined(() => readTextFile(join(dir, name), MAX_BYTES)) ?? "";
  return {
    has: (...names: string[]) => names.some((name) => kindAt(join(dir, name))),
    read: (...names: string[]) => names.map(readOne).join(""),
    list: (folder: string) => orUndefined(() => readdirSync(join(dir, folder)).sort()) ?? [],
    scripts: (): Record<string, string> =>
      orUndefined(() => JSON.parse(readOne("package.json")).scripts) ?? {},
  };
}
