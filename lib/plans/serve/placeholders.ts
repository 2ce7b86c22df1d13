// A user may have turned on a client's own sandbox. That guards paths such as `.bashrc` and `.claude/hooks` by
// putting empty files in the tree, which stay if the client is killed. They are nobody's work.
import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { CLIENT_FILES } from "../../clients/list.ts";
import { kindAt } from "../../project/folders.ts";
import type { Step } from "../steps/step.ts";

export async function removePlaceholders({ tree: { cwd, files }, config }: Step): Promise<void> {
  const namesIn = (folder: string) =>
    kindAt(join(cwd, folder)) === "folder" ? readdirSync(join(cwd, folder)) : [];
  const isPlaceholder = (path: string) => {
    const { size, mode } = lstatSync(join(cwd, path));
    const isReadOnly = (mode & 0o222) === 0;
    return size === 0 && (isReadOnly || CLIENT_FILES.instructions.includes(path));
  };
  try {
    const found = namesIn(".").filter((name) => name.startsWith("."))
      .flatMap((name) => [name, ...namesIn(name).map((inner) => `${name}/${inner}`)]).filter(isPlaceholder);
    await files.removeUntracked(found.map((path) => config.prefix + path));
  } catch {
    // A folder that cannot be read must not keep the agent's edits from being saved.
  }
}
