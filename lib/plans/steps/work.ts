// The work step, in which an author edits its tree, and the save step, for a tree whose keeper died meanwhile.
import { CLIENT_FILES } from "../../clients/list.ts";
import { kindAt } from "../../project/folders.ts";
import { LeftOut } from "../left-out.ts";
import { workRef } from "../names.ts";
import { authorPrompt } from "../prompts/author.ts";
import { readRequest } from "../prompts/final-message.ts";
import type { StepResult } from "../state/inputs.ts";
import { withholdClientFiles } from "./client-files.ts";
import { forTheLog, readCommit } from "./commit.ts";
import { commitEdits, readRecovery, type Recovery, releaseTree, writeRecovery } from "./edits.ts";
import { writeFailureLog } from "./failure-log.ts";
import { recordSetupChurn } from "./outputs.ts";
import { branchOfStep, type Step, type Work } from "./step.ts";

export async function work(step: Step): Promise<StepResult> {
  const { context, tree } = step;
  const isFirstRound = !context.taskState.work;
  const start = context.taskState.work ?? await startAtTip(step);
  await releaseTree(step);
  let setupFailure = await tree.prepare(start.commit);
  // An author is paid to mend a setup that the task broke, and not one that fails without it.
  if (setupFailure && isFirstRound && !context.red) {
    setupFailure = await tree.prepare(start.commit, { cold: true });
    if (setupFailure) return { outcome: "red_tip", ...setupFailure, saved: true };
  }
  const churn = tree.ranSetup ? await tree.files.restoreTracked() : undefined;
  if (isFirstRound && churn) recordSetupChurn(step.folder, churn);
  const recovery = await prepareForAuthor(step, start);
  writeRecovery(step, recovery);

  const facts = {
    withheld: recovery.withheld!,
    setupFailure,
    failureLog: writeFailureLog(step),
    ...await messageFacts(step),
  };
  const { fault, message } = await step.askAgent((launch) => authorPrompt(step, facts, launch));
  const request = fault ? undefined : readRequest(message);
  const { objection, ...saved } = await commitEdits(
    step,
    recovery,
    fault ? "cut off" : request ? "asked" : "finished",
  );
  if (fault || request) return { ...fault ?? request!, ...saved };
  // An author that changes nothing and asks something has only forgotten the marker.
  const isAsking = !objection && saved.work?.commit === start.commit && /\?[\s*_"')]*$/m.test(message);
  if (isAsking) return { outcome: "question", text: message.trim(), ...saved };
  return objection
    ? { outcome: "rejected", text: objection, ...saved }
    : { outcome: "finished", text: message, ...saved };
}

export async function save(step: Step): Promise<StepResult> {
  const recovery = readRecovery(step);
  const lostRun = step.context.history.findLast(({ kind }) => kind === "work")?.run;
  // Without its recovery file, the step died before its agent began.
  if (!recovery || recovery.run !== lostRun || !kindAt(step.tree.files.dir)) return { outcome: "saved" };
  // A failure here holds the whole plan, so it counts only if it happens twice.
  const commit = () => commitEdits(step, recovery, "cut off");
  const { objection: _, ...saved } = await commit().catch(commit);
  return { outcome: "saved", ...saved };
}

async function messageFacts({ repository, secrets, context: { base, original } }: Step) {
  const latest = ["rev-list", "-10", "--no-merges", "--no-commit-header", "--format=%<(200,trunc)%s", base];
  const revised = original?.isRevised && original.task_id
    ? await readCommit(repository, original.commit)
    : undefined;
  return {
    subjects: secrets.mask((await repository.ask(latest)).replace(/ +$/gm, "")),
    oldMessage: revised && secrets.mask(forTheLog(revised.message)),
  };
}

/** The task's ref keeps that commit from being pruned, should the user rewrite the branch meanwhile. */
async function startAtTip(step: Step): Promise<Work> {
  const { tip } = await branchOfStep(step);
  await step.repository.moveRef(workRef(step.config.name, step.context.key), tip);
  return { commit: tip, base: tip };
}

/** Puts the earlier rounds' left-out files back, and notes which files are not the author's. */
async function prepareForAuthor(step: Step, start: Work): Promise<Recovery> {
  const { tree: { files, copied }, context } = step;
  const leftOut = new LeftOut(step.folder, context.key);
  const restored = leftOut.pathsFor("ignored", "generated");
  const untracked = await files.untracked();
  for (const path of restored) leftOut.restore(path, files.dir);
  const strangers = [...untracked.files, ...restored].filter((path) => !copied.includes(path));
  const withheld = await withholdClientFiles(step, start.commit, CLIENT_FILES.settings, strangers);
  const isRestored = new Set(restored);
  const before = { ...untracked, files: untracked.files.filter((path) => !isRestored.has(path)) };
  return {
    run: step.run,
    task: `${step.config.name}/${context.key}`,
    start,
    before,
    copied,
    restored,
    withheld,
  };
}
