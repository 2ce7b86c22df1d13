// The work step, and the saving of a tree whose keeper died in one.
import { rmSync } from "node:fs";
import { listSome } from "../../base/words.ts";
import type { StepResult } from "../../bus/plans/inputs.ts";
import { kindAt, writePrivateFile } from "../../project/folders.ts";
import { readIfThere } from "../folder.ts";
import { readRequest } from "./final-message.ts";
import { GeneratedPaths, knownOutputs, spellOut } from "./generated.ts";
import { workPrompt } from "./prompts.ts";
import { branchOfStep, listFiles, saveWork, type Step, type Work } from "./step.ts";

/** Lies beside a tree from the moment that an author may edit it, and is all that is needed to save its edits. */
interface TreeNote {
  run: string;
  task: string;
  start: Work;
  /** What `copy` and `setup` made. */
  generated: string[];
}

export async function work(step: Step): Promise<StepResult> {
  const { briefing, tree, recipe } = step;
  const earlier = takeNote(step);
  const base = briefing.standing.work?.base ?? (await branchOfStep(step)).tip;
  const start = { commit: briefing.standing.work?.commit ?? base, base };
  // A task keeps its own ignored files, such as a build's, if no other step has used the tree since.
  const keepIgnored = earlier?.task === briefing.task_id;
  await tree.files.checkOut(start.commit, { keepIgnored });
  const listUntracked = async () =>
    spellOut(tree.files.dir, await tree.files.untracked({ ignoredToo: true }));
  const isPrepared = !!recipe.setup || recipe.copy.length > 0;
  const kept = new Set(keepIgnored && isPrepared ? await listUntracked() : []);
  let setupFailure = await tree.setUp();
  // An author is paid to mend a setup that the task broke, and not one that fails without it.
  if (setupFailure && !briefing.standing.work && !briefing.red) {
    setupFailure = await tree.setUp();
    if (setupFailure) return { outcome: "red_tip", ...setupFailure, saved: true };
  }
  if (recipe.setup) await tree.files.restoreTracked();
  const made = isPrepared ? (await listUntracked()).filter((path) => !kept.has(path)) : [];
  const generated = [...new Set([...keepIgnored ? earlier.generated : [], ...made])];
  const note: TreeNote = { run: step.run, task: briefing.task_id, start, generated };
  writePrivateFile(notePath(step), JSON.stringify(note));

  const { fault, message } = await step.askAgent((runAll) => workPrompt(step, setupFailure, runAll));
  const request = fault ? undefined : readRequest(message);
  const { objection, ...saved } = await commitEdits(step, note, !fault && !request);
  if (fault || request) return { ...fault ?? request!, ...saved };
  return objection
    ? { outcome: "rejected", text: objection, ...saved }
    : { outcome: "finished", text: message, ...saved };
}

export async function save(step: Step): Promise<StepResult> {
  const note = readIfThere<TreeNote>(notePath(step));
  const lostRun = step.briefing.history.findLast(({ kind }) => kind === "work")?.run;
  // Without its note, the step died before its agent began.
  if (!note || note.run !== lostRun || !kindAt(step.tree.files.dir)) return { outcome: "saved" };
  // A failure here holds the whole plan, so it counts only if it happens twice.
  const commit = () => commitEdits(step, note, false);
  const { objection: _, ...saved } = await commit().catch(commit);
  return { outcome: "saved", ...saved };
}

/** For any step that is about to use an agent's tree. */
export function takeNote(step: Step): TreeNote | undefined {
  const note = readIfThere<TreeNote>(notePath(step));
  rmSync(notePath(step), { force: true });
  return note;
}

async function commitEdits(step: Step, { start, generated }: TreeNote, isFinished: boolean) {
  const { repository, tree: { files }, folder, recipe, briefing } = step;
  const leftOut = new GeneratedPaths([...generated, ...knownOutputs(folder)]);
  const { tree, nested } = await files.snapshot(leftOut.has, recipe.planFile);
  const submodules = await files.editedSubmodules();
  const objection = nested.length > 0
    ? `You made a git repository inside this one: ${
      listSome(nested)
    }. Its .git was removed, and its files are ` +
      "now plain files of this task. Delete them unless they belong here."
    : submodules.length > 0
    ? `You changed files in the submodule ${
      listSome(submodules)
    }. A task cannot do that, so they were put back.`
    : undefined;
  const isChanged = tree !== await repository.treeOf(start.commit);
  if (!isChanged && !isFinished) return { saved: true, objection };
  const commit = isChanged
    ? await saveWork(step, tree, [start.commit], `round ${briefing.standing.round}`)
    : start.commit;
  // Finished work has its files listed when it is verified.
  const listed = isFinished ? {} : { files: listFiles(await repository.changes(start.base, commit)) };
  return { saved: true, objection, wrote: true, work: { commit, base: start.base }, ...listed };
}

function notePath({ tree }: Step): string {
  return `${tree.files.dir}.json`;
}
