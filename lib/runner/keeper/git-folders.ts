import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { foldersUpFrom, kindAt, realPath } from "../../project/folders.ts";
import { isWorkTree } from "../../project/repository.ts";

/** The folders that a commit in `cwd` writes to. They differ in a linked work tree. */
export function gitFolders(cwd: string): { git_dir: string; git_common_dir: string } | undefined {
  const tree = [...foldersUpFrom(cwd)].find(isWorkTree);
  if (!tree) return undefined;
  const git_dir = target(tree, ".git") ?? join(tree, ".git");
  return { git_dir, git_common_dir: target(git_dir, "commondir") ?? git_dir };
}

/** Where one of git's pointer files leads. */
function target(folder: string, name: string): string | undefined {
  if (kindAt(join(folder, name)) !== "file") return undefined;
  return realPath(resolve(folder, readFileSync(join(folder, name), "utf8").replace(/^gitdir:/, "").trim()));
}
