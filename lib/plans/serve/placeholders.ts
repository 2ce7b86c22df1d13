// A user may have turned on a client's own sandbox. That guards paths such as `.bashrc` by putting empty files in
// the tree, which stay if the client is killed. They are nobody's work.
import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { CLIENT_FILES } from "../../clients/list.ts";
import { kindAt } from "../../project/folders.ts";
import type { Step } from "../steps/step.ts";

const CLIENT_PATHS = [...CLIENT_FILES.instructions, ...CLIENT_FILES.settings];

export async function removePlaceholders({ tree: { cwd, files }, config }: Step): Promise<void> {
  if (kindAt(cwd) !== "folder") return;
  const isPlaceholder = (path: string) => {
    if (!path.startsWith(".") || kindAt(join(cwd, path)) !== "file") return false;
    const { size, mode } = lstatSync(join(cwd, path));
    const isReadOnly = (mode & 0o222) === 0;
    return size === 0 && (isReadOnly || CLIENT_PATHS.includes(path));
  };
  const found = [...readdirSync(cwd), ...CLIENT_PATHS].filter(isPlaceholder);
  // A failure here must not keep the agent's edits from being saved.
  await files.removeUntracked(found.map((path) => config.prefix + path)).catch(() => {});
}
