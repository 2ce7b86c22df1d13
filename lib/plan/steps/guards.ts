// Changes that go back to their author without being tested.
import { listSome, plural } from "../../base/words.ts";
import type { Change } from "../../git/repository.ts";
import type { PlanSite } from "./step-tree.ts";
import type { Work } from "./step.ts";

const MOST_NEW_FILES = 1000;
const MOST_BYTES = 50 * 1000 * 1000;
const MARKER = "(<{7}|>{7})( |$)";

/** Says to the author what is wrong, if anything is. */
export async function findObjection(
  { repository, recipe }: PlanSite,
  { base, commit }: Work,
  changes: Change[],
) {
  const added = changes.filter(({ kind }) => kind === "added");
  const [bytes, touched] = await Promise.all([
    repository.totalBytes(added.flatMap(({ blob }) => blob ?? [])),
    recipe.protect.length > 0 ? repository.changes(base, commit, recipe.protect) : [],
  ]);
  const paths = (some: Change[]) => listSome(some.map(({ path }) => path), 20);
  if (touched.length > 0) {
    return `These paths are protected, so put them back as they are in commit ${base}: ${paths(touched)}`;
  }
  if (added.length > MOST_NEW_FILES || bytes > MOST_BYTES) {
    return `The task adds ${plural(added.length, "file")} of ${
      Math.ceil(bytes / 1e6)
    } MB, and the limit is ` +
      `${MOST_NEW_FILES} files or ${
        MOST_BYTES / 1e6
      } MB. Delete what is generated or downloaded, and add it to ` +
      `.gitignore. They include: ${paths(added)}`;
  }
  const marked = filesWithNewMarkers(String(await repository.patch(base, commit, "-U0", `-G^${MARKER}`)));
  return marked.length > 0 ? `These files still have conflict markers: ${listSome(marked, 20)}` : undefined;
}

function filesWithNewMarkers(patch: string): string[] {
  const count = (file: string, sign: string) =>
    file.match(new RegExp(`^[${sign}]${MARKER}`, "gm"))?.length ?? 0;
  return patch.split(/^diff --git /m).filter((file) => count(file, "+") > count(file, "-"))
    .map((file) => /^\+\+\+ "?b\/(.*?)"?\t?$/m.exec(file)?.[1] ?? "a file");
}
