// The folder in which a person edits a task that they have taken over. It is saved like an author's tree, but is
// never used again or removed with the trees, so that no edit is lost.
import { lstatSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { kindAt } from "../../project/folders.ts";
import { LeftOut } from "../left-out.ts";
import { pathPart, workRef } from "../names.ts";
import type { StepResult } from "../state/inputs.ts";
import { commitEdits, readRecovery, writeRecovery } from "./edits.ts";
import { type PlanSite, StepTree } from "./step-tree.ts";
import type { Step, Work } from "./step.ts";

/** `name` is the folder's. No command runs there, since nothing would confine or watch it. */
export function takenTree(site: PlanSite, name: string): StepTree {
  return new StepTree(site, join("..", "taken", name), () => Promise.resolve(undefined));
}

/** Each time that a task is taken from an agent, it gets a new folder. */
export function takenName(taskId: string, takes: number): string {
  return `${pathPart(taskId.slice(taskId.indexOf("/") + 1))}-${takes}`;
}

/** Fills the folder with the task's work, unless that has been done. `key` is the id that its files are kept under. */
export async function openTaken(site: PlanSite, tree: StepTree, key: string, start: Work): Promise<void> {
  if (readRecovery({ tree }) && kindAt(tree.files.dir)) return;
  const { repository, config: { name }, folder } = site;
  await repository.moveRef(workRef(name, key), start.commit);
  // The plan's `copy` files stay out, since they may hold secrets and this folder outlives the plan.
  await tree.files.checkOut(start.commit);
  mkdirSync(tree.cwd, { recursive: true });
  const leftOut = new LeftOut(folder, key);
  const restored = leftOut.pathsFor("ignored", "generated");
  for (const path of restored) leftOut.restore(path, tree.files.dir);
  writeRecovery({ tree }, { run: "", task: `${name}/${key}`, start, restored });
}

/** The save step of a task that a person has approved or given back. */
export async function saveTaken(step: Step): Promise<StepResult> {
  const tree = takenTree(step, takenName(step.context.task_id, step.context.taskState.takes!));
  const recovery = readRecovery({ tree });
  if (!recovery || !kindAt(tree.files.dir)) {
    return { outcome: "rejected", text: `${tree.files.dir} is gone. Take the task again, to get it back.` };
  }
  const { objection, ...saved } = await commitEdits({ ...step, tree }, recovery, "finished");
  const wrote = saved.work!.commit !== recovery.start.commit;
  return { ...saved, wrote, outcome: objection ? "rejected" : "saved", text: objection };
}

/** The folders in which a file has changed since they were last filled or saved. */
export async function foldersWithEdits(site: PlanSite): Promise<string[]> {
  const all = takenTree(site, "").files.dir;
  const edited = [];
  for (const name of kindAt(all) ? readdirSync(all) : []) {
    const { files } = takenTree(site, name);
    if (!kindAt(files.dir) || !kindAt(files.index)) continue;
    const savedAt = lstatSync(files.index).mtimeMs;
    const changedAt = (path: string) => lstatSync(join(files.dir, path), { throwIfNoEntry: false })?.ctimeMs;
    if ((await files.editedFiles()).some((path) => (changedAt(path) ?? Infinity) >= savedAt)) {
      edited.push(files.dir);
    }
  }
  return edited;
}
