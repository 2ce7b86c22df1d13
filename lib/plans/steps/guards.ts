// Changes that go back to their author without being tested.
import { posix } from "node:path";
import { listSome, plural } from "../../base/words.ts";
import { changedLines, isSameChange } from "../../git/diff.ts";
import type { Change } from "../../git/repository.ts";
import type { Step, Work } from "./step.ts";

const MOST_NEW_FILES = 1000;
const MOST_BYTES = 50 * 1000 * 1000;
const MARKER = "(<{7}|>{7})( |$)";

type Guard = (step: Step, work: Work, changes: Change[]) => Promise<string | undefined>;

const protectedPaths: Guard = async ({ repository, config, context: { original } }, { base, commit }) => {
  if (config.protect.length === 0) return;
  // A replayed commit may be one in which the user has changed them.
  const allowed = original &&
    await repository.changes(`${original.commit}^`, original.commit, config.protect);
  const touched = (await repository.changes(base, commit, config.protect))
    .filter(({ path }) => !allowed?.some((change) => change.path === path));
  if (touched.length === 0) return;
  return `These paths are protected, so put them back as they are in commit ${base}: ${pathsOf(touched)}`;
};

const bulk: Guard = async ({ repository }, _work, changes) => {
  const written = changes.filter(({ blob }) => blob);
  const sizes = await repository.sizes(written.flatMap(({ blob, oldBlob }) => [blob!, oldBlob ?? blob!]));
  const growth = written.map((change, at) => ({
    ...change,
    bytes: Math.max(sizes[2 * at]! - (change.oldBlob ? sizes[2 * at + 1]! : 0), 0),
  })).sort((a, b) => b.bytes - a.bytes);
  const bytes = growth.reduce((sum, change) => sum + change.bytes, 0);
  const added = changes.filter(({ kind }) => kind === "added").length;
  if (added <= MOST_NEW_FILES && bytes <= MOST_BYTES) return;
  return `The task adds ${plural(added, "file")} and ${Math.ceil(bytes / 1e6)} MB, and the limit is ` +
    `${MOST_NEW_FILES} files or ${
      MOST_BYTES / 1e6
    } MB. Delete what is generated or downloaded, and add it to ` +
    `.gitignore. The largest are: ${pathsOf(growth)}`;
};

const outwardLinks: Guard = async ({ repository }, _work, changes) => {
  const outward = [];
  for (const link of changes.filter(({ isLink }) => isLink)) {
    const target = (await repository.ask(["cat-file", "blob", link.blob!])).replaceAll("\\", "/");
    const resolved = posix.join(posix.dirname(link.path), target);
    // A `..` after a name could climb out by way of another link.
    const climbs = target.replace(/^(\.\.?(\/+|$))*/, "").split("/").includes("..");
    if (climbs || /^(\/|\w:)/.test(target) || /^(\.\.|\.git)(\/|$)/i.test(resolved)) outward.push(link);
  }
  if (outward.length === 0) return;
  return `These links lead out of the repository, so remove them: ${pathsOf(outward)}`;
};

const secretValues: Guard = async ({ repository, secrets }, work, changes) => {
  const added = (await changedLines(repository, work)).filter((line) => line.startsWith("+"));
  const text = Buffer.from(added.join("\n"), "latin1").toString();
  const names = secrets.foundIn([text, ...changes.map(({ path }) => path)].join("\n"));
  if (names.length === 0) return;
  return `The change holds the secret value of ${
    listSome(names)
  }. Take it out, or put a placeholder in its place.`;
};

const conflictMarkers: Guard = async ({ repository }, { base, commit }) => {
  const patch = String(await repository.patch(base, commit, "--text", "-U0", `-G^${MARKER}`));
  const count = (file: string, sign: string) =>
    file.match(new RegExp(`^[${sign}]${MARKER}`, "gm"))?.length ?? 0;
  const marked = patch.split(/^diff --git /m).filter((file) => count(file, "+") > count(file, "-"))
    .map((file) => /^\+\+\+ "?b\/(.*?)"?\t?$/m.exec(file)?.[1] ?? "a file");
  if (marked.length > 0) return `These files still have conflict markers: ${listSome(marked, 20)}`;
};

/** Says to the author what is wrong, if anything is. */
export async function findObjection(step: Step, work: Work): Promise<string | undefined> {
  const { commit } = step.context.original ?? {};
  if (commit && await isSameChange(step.repository, { base: `${commit}^`, commit }, work)) return;
  const changes = await step.repository.changes(work.base, work.commit);
  for (const guard of [protectedPaths, bulk, outwardLinks, secretValues, conflictMarkers]) {
    const objection = await guard(step, work, changes);
    if (objection) return objection;
  }
}

function pathsOf(changes: Change[]): string {
  return listSome(changes.map(({ path }) => path), 20);
}
