// Turns what an author left in its tree into a commit. Each file that it wrote is committed, or else kept aside and
// named. That goes by facts: what git ignores, what the author staged, and the exact paths that commands wrote.
import { lstatSync, rmSync } from "node:fs";
import { join } from "node:path";
import { listSome } from "../../base/words.ts";
import type { SideWork } from "../../git/scratch-repository.ts";
import { removeFolder, type Untracked } from "../../git/work-tree.ts";
import { writePrivateFile } from "../../project/folders.ts";
import { readIfThere } from "../folder.ts";
import { existsAt, LeftOut } from "../left-out.ts";
import type { LeftOutReason, StepResult } from "../state/inputs.ts";
import { releaseClientFiles, type WithheldFile } from "./client-files.ts";
import { removeFailureLog } from "./failure-log.ts";
import { folderAround, knownOutputs } from "./outputs.ts";
import { undoPlanEdits } from "./plan-copies.ts";
import { listFiles, saveWork, type Step, type Work } from "./step.ts";

/** More than this, in an ignored folder that the commands fill too, is dependencies or build output. */
const MOST_BYTES_AMONG_OUTPUTS = 50 * 1000 * 1000;

/** The recovery file beside a tree, from which an author's edits can be committed even after a crash. */
export interface Recovery {
  run: string;
  task: string;
  start: Work;
  /** The untracked files that were there before the author began. */
  before?: Untracked;
  /** Those among them that `copy` brought from the checkout. */
  copied?: string[];
  /** The left-out files of earlier rounds that were put back into the tree. */
  restored?: string[];
  withheld?: WithheldFile[];
  /** Format 2 stored this in place of `before`: files and folders together. */
  generated?: string[];
}

export function writeRecovery(step: Pick<Step, "tree">, recovery: Recovery): void {
  writePrivateFile(recoveryPath(step), JSON.stringify(recovery));
}

export function readRecovery(step: Pick<Step, "tree">): Recovery | undefined {
  return readIfThere(recoveryPath(step));
}

/** Before an agent's tree is put to another use: removes its recovery file, and its last author's left-out files. */
export async function releaseTree(step: Step): Promise<void> {
  const key = readRecovery(step)?.task.slice(step.config.name.length + 1);
  const paths = key === undefined ? [] : [...new LeftOut(step.folder, key).reasons.keys()];
  await step.tree.files.removeUntracked(paths).catch(() => step.tree.cool());
  rmSync(recoveryPath(step), { force: true });
}

/** `objection` is for the author, if it did something that a task cannot do. */
export async function commitEdits(
  step: Step,
  recovery: Recovery,
  ending: "finished" | "asked" | "cut off",
): Promise<Omit<StepResult, "outcome"> & { objection?: string }> {
  const { repository, tree: { files }, folder, context } = step;
  const { start } = recovery;
  const leftOut = new LeftOut(folder, context.key);
  const { staged, sideWork } = await files.scratch.review(start.commit, ending === "cut off");
  removeFailureLog(step);
  releaseClientFiles(files.dir, recovery.withheld ?? []);
  const inSubmodules = await files.submoduleEdits();
  const { tree, nested, omitted } = await storeFiles(step, recovery, new Set(staged), leftOut);

  for (const path of recovery.restored ?? []) leftOut.drop(path);
  for (const path of inSubmodules) omitted.set(path, "submodule");
  for (const [path, reason] of omitted) leftOut.keep(files.dir, path, reason);
  for (const each of sideWork) await keepSideWork(step, each, tree, leftOut);
  const kept = { saved: true, objection: objectionTo(nested, inSubmodules), left_out: leftOut.save() };

  const isChanged = tree !== await repository.treeOf(start.commit);
  if (!isChanged && ending !== "finished") return kept;
  const commit = isChanged
    ? await saveWork(step, tree, [start.commit], `round ${context.taskState.round}`)
    : start.commit;
  // Finished work has its files listed when it is verified.
  const listed = ending === "finished"
    ? {}
    : { files: listFiles(await repository.changes(start.base, commit)) };
  return { ...kept, wrote: true, work: { commit, base: start.base }, ...listed };
}

/** Stores the files that belong in the commit. `omitted` are the author's other files. */
async function storeFiles(step: Step, recovery: Recovery, staged: Set<string>, leftOut: LeftOut) {
  const { files } = step.tree;
  const { generated = [], before = { files: generated, folders: generated }, copied = [], start } = recovery;
  const known = knownOutputs(step.folder);
  const [wasThere, isOutput] = [new Set(before.files), new Set(known.files)];
  const outputFolders = new Set([...before.folders, ...known.folders]);
  const statOf = (path: string) => lstatSync(join(files.dir, path), { throwIfNoEntry: false });
  const began = lstatSync(recoveryPath(step)).ctimeMs;

  const fateOf = (path: string, isIgnored: boolean): "commit" | "not the author's" | LeftOutReason => {
    if (staged.has(path)) return "commit";
    if (wasThere.has(path)) {
      const isAmongOutputs = isIgnored && !copied.includes(path) && folderAround(path, outputFolders);
      if ((isAmongOutputs && isOutput.has(path)) || (statOf(path)?.ctimeMs ?? 0) <= began) {
        return "not the author's";
      }
      return isAmongOutputs ? "ignored" : "generated";
    }
    if (isIgnored) {
      return isOutput.has(path) && !recovery.restored?.includes(path) ? "not the author's" : "ignored";
    }
    const wasOutput = leftOut.reasons.get(path) === "generated" || folderAround(path, new Set(generated));
    return isOutput.has(path) || wasOutput ? "generated" : "commit";
  };
  const omitted = new Map<string, LeftOutReason>();
  const snapshot = await files.snapshot((path, isIgnored) => {
    const fate = fateOf(path, isIgnored);
    if (staged.has(path)) leftOut.staged.add(path);
    if (fate !== "commit" && fate !== "not the author's") omitted.set(path, fate);
    return fate === "commit";
  });

  const ignored = [...omitted.keys()].filter((path) => omitted.get(path) === "ignored");
  for (const [folder, paths] of Map.groupBy(ignored, (path) => folderAround(path, outputFolders))) {
    const bytes = paths.reduce((sum, path) => sum + (statOf(path)?.size ?? 0), 0);
    if (folder && bytes > MOST_BYTES_AMONG_OUTPUTS) paths.forEach((path) => omitted.delete(path));
  }
  const undo = await undoPlanEdits(step, snapshot.tree, start.commit);
  if (undo.length === 0) return { ...snapshot, omitted };
  for (const { path } of undo) if (existsAt(join(files.dir, path))) omitted.set(path, "plan_file");
  return { ...snapshot, tree: await files.apply(snapshot.tree, undo), omitted };
}

/** Keeps each file of a stash or a side branch that the commit does not have in that form. */
async function keepSideWork({ tree: { files } }: Step, side: SideWork, tree: string, leftOut: LeftOut) {
  const differing = new Set((await files.scratch.git.changes(tree, side.commit)).map(({ path }) => path));
  const paths = side.changes.filter(({ path, blob }) => blob && differing.has(path)).map(({ path }) => path);
  const folder = `${files.dir}.side`;
  await files.extract(side.commit, paths, folder, files.scratch.git);
  for (const path of paths) leftOut.keep(folder, path, "set_aside", { besideOthers: true });
  await removeFolder(folder);
}

function objectionTo(nested: string[], inSubmodules: string[]): string | undefined {
  if (nested.length > 0) {
    return `You made a git repository inside this one: ${listSome(nested)}. Its .git was removed, and its ` +
      "files are now plain files of this task. Delete them unless they belong here.";
  }
  if (inSubmodules.length === 0) return undefined;
  return `You changed files in the submodule ${
    listSome(inSubmodules)
  }. A task cannot do that, so they were put back.`;
}

function recoveryPath({ tree }: Pick<Step, "tree">): string {
  return `${tree.files.dir}.json`;
}
