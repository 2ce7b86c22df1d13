// What the plan's own commands were last seen to write, path by path, in trees where no agent had worked.
import { join } from "node:path";
import type { Untracked } from "../../git/work-tree.ts";
import { writePrivateFile } from "../../project/folders.ts";
import { type PlanFolder, readIfThere } from "../folder.ts";

/** The untracked files that `copy`, `setup` and `verify` left at the latest test. */
export function knownOutputs(folder: PlanFolder): Untracked {
  return readIfThere(join(folder.path, "outputs.json")) ?? { files: [], folders: [] };
}

export function recordOutputs(folder: PlanFolder, outputs: Untracked): void {
  writePrivateFile(join(folder.path, "outputs.json"), JSON.stringify(outputs));
}

/** The tracked files that `setup` rewrites even on the branch's tip, as another version of npm does to a lock file. */
export function setupChurn(folder: PlanFolder): string[] {
  return readIfThere(join(folder.path, "setup-churn.json")) ?? [];
}

export function recordSetupChurn(folder: PlanFolder, paths: string[]): void {
  writePrivateFile(join(folder.path, "setup-churn.json"), JSON.stringify(paths));
}

/** The one of these folders that holds the path. */
export function folderAround(path: string, folders: Set<string>): string | undefined {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1)).find((each) =>
    folders.has(each)
  );
}
