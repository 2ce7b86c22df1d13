// Clients load instructions, hooks and servers from their folder, and one agent can write another's. So before an
// agent starts, those files are put back as the user committed them, with the plan's version beside each.
import { lstatSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { existsAt } from "../left-out.ts";
import { hashOfText } from "../names.ts";
import type { Step } from "./step.ts";

export const PROPOSED = ".proposed";

export interface WithheldFile {
  path: string;
  /** The hash of the user's version, which stands in its place. Null if the user has none. */
  shown: string | null;
  /** The plan has deleted it, so there is no version beside it. */
  isDeleted: boolean;
}

/** `names` are files or folders at any depth. `untracked` are the tree's files that neither git nor `copy` gave it. */
export async function withholdClientFiles(
  { tree: { files }, repository, context }: Step,
  commit: string,
  names: string[],
  untracked: string[],
): Promise<WithheldFile[]> {
  const isClientFile = (path: string) => {
    const slashed = `/${path.toLowerCase()}/`;
    // A link may stand for a folder that holds them, such as `.claude`.
    return names.some((name) => {
      const own = name.toLowerCase();
      return slashed.includes(`/${own}/`) ||
        (own.startsWith(".") && slashed.endsWith(`/${own.split("/")[0]}/`));
    });
  };
  const changes = (await repository.changes(context.base, commit)).filter(({ path }) => isClientFile(path));
  // Clients load nothing from dependencies, and a change to those would have them installed again.
  const paths = [
    ...new Set([
      ...changes.map(({ path }) => path),
      ...untracked.filter((path) => !/(^|\/)node_modules\//.test(path) && isClientFile(path)),
    ]),
  ];
  const present = paths.filter((path) => existsAt(join(files.dir, path)));
  for (const path of present) replace(join(files.dir, path), join(files.dir, path + PROPOSED));
  await files.extract(
    context.base,
    changes.filter(({ oldBlob }) => oldBlob).map(({ path }) => path),
    files.dir,
  );
  return paths.map((path) => ({
    path,
    shown: hashAt(join(files.dir, path)),
    isDeleted: !present.includes(path),
  }));
}

/** Undoes that after an author's step. What the author wrote under the real name wins. */
export function releaseClientFiles(dir: string, withheld: WithheldFile[]): void {
  for (const { path, shown, isDeleted } of withheld) {
    const [real, proposed] = [join(dir, path), join(dir, path + PROPOSED)];
    if (hashAt(real) !== shown) rmSync(proposed, { force: true, recursive: true });
    else if (existsAt(proposed)) replace(proposed, real);
    else if (isDeleted) rmSync(real, { force: true });
  }
}

function replace(from: string, to: string): void {
  rmSync(to, { force: true, recursive: true });
  renameSync(from, to);
}

function hashAt(path: string): string | null {
  return existsAt(path) && lstatSync(path).isFile() ? hashOfText(readFileSync(path, "latin1")) : null;
}
