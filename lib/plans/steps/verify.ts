// The verify step, and the testing that a merge shares with it. It ends with one commit that has passed: that
// commit is what the reviewer sees, and what is merged.
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { listSome } from "../../base/words.ts";
import { isSameChange } from "../../git/diff.ts";
import type { Change } from "../../git/repository.ts";
import { existsAt, LeftOut } from "../left-out.ts";
import { hashOfText } from "../names.ts";
import type { StepResult } from "../state/inputs.ts";
import { checkedMessage } from "./commit.ts";
import { gatherEvidence } from "./evidence.ts";
import { findObjection } from "./guards.ts";
import { PRE_COMMIT, refusal, runPreCommit } from "./hooks.ts";
import { folderAround, knownOutputs, setupChurn } from "./outputs.ts";
import { type CommandFailure, conclusive } from "./step-tree.ts";
import {
  branchOfStep,
  listFiles,
  saveWork,
  type Step,
  StepEnded,
  verifyCommands,
  type Work,
} from "./step.ts";
import { MANIFEST } from "./warmth.ts";

const MOST_HOOK_REWRITES = 2;

/** One run of `setup` and `verify`. `work` has gained what `setup` changed. */
interface Trial {
  work: Work;
  failure?: CommandFailure;
  /** The task's new files that `verify` wrote too. */
  touched: string[];
}

export async function verify(step: Step): Promise<StepResult> {
  const { taskState: { work, needs_tip }, final, history } = step.context;
  if (final) return verifyTip(step);
  const given = needs_tip ? await withTip(step, work!, (await branchOfStep(step)).tip) : work!;
  const result = await testWork(step, work!, given);
  if (result.outcome !== "passed") return result;
  const { refused } = await checkedMessage(step, result.work!);
  if (refused) return { ...result, ...refused };
  const known = history.findLast(({ passed, evidence }) => evidence && passed === result.passed)?.evidence;
  return { ...result, evidence: known ?? await gatherEvidence(step, result.work!) };
}

/** The plan's own step: its last tip has to pass as it would in a fresh clone. */
async function verifyTip(step: Step): Promise<StepResult> {
  const { tip } = await branchOfStep(step);
  const failure = conclusive(await step.tree.testTip(tip, { cold: true }));
  const work = { base: tip, commit: tip };
  if (!failure) return { outcome: "passed", work };
  // No author is paid for what is more likely the network's or the machine's fault.
  const isMendable = failure.command === step.config.verify && !failure.timed_out;
  return { outcome: isMendable ? "failed" : "error", ...failure, work };
}

/** The task's change on top of `tip`. A conflict ends the step, with the markers as the task's work. */
export async function withTip(step: Step, work: Work, tip: string): Promise<Work> {
  if (tip === work.base) return work;
  // The branch's own .gitattributes say how its files are merged.
  await step.tree.files.borrowFor(tip);
  const { tree, conflicts } = await step.repository.replay(work, tip, step.tree.files);
  const merged = {
    commit: await saveWork(step, tree, [work.commit, tip], "merged with the branch"),
    base: tip,
  };
  if (conflicts.length === 0) return merged;
  const text = conflicts.map(({ kind, paths }) => `${paths.join(", ")} (${kind})`).join("\n");
  throw new StepEnded({ outcome: "conflict", text, work: merged });
}

/** Tells one commit under one set of commands from any other. */
export function passKey(step: Step, commit: string): string {
  return hashOfText(JSON.stringify([commit, step.config.setup, verifyCommands(step), step.config.hooks]));
}

/** Tests `given`, which is `earlier` or that on a newer tip. The result's `work` is the commit that was judged. */
export async function testWork(step: Step, earlier: Work, given: Work): Promise<StepResult> {
  const { repository, context } = step;
  const leftOut = new LeftOut(step.folder, context.key);
  const reject = async (work: Work) => {
    const text = await findObjection(step, work);
    return text === undefined ? undefined : { outcome: "rejected" as const, text, work };
  };
  const tested = await reject(given) ?? await runCommandsAndHook(step, given, leftOut);
  const { work } = tested;
  const result = tested.outcome === "passed" && work.commit !== given.commit && await reject(work) || tested;
  const changes = await repository.changes(work.base, work.commit);
  const altered = !!context.taskState.approved_by && !await isSameChange(repository, earlier, work);
  const { isRevised, commit: old } = context.original ?? {};
  const empty = (isRevised ? await repository.changes(old!, work.commit) : changes).length === 0;
  return { ...result, files: listFiles(changes), empty, left_out: leftOut.save(), altered };
}

/** What the pre-commit hook rewrites joins the task, and then that has to pass. */
async function runCommandsAndHook(step: Step, given: Work, leftOut: LeftOut) {
  let tested = await runCommands(step, given, leftOut);
  for (let rewrites = 0; tested.outcome === "passed"; rewrites++) {
    const { failure, changes } = await runPreCommit(step, tested.work);
    if (changes.length === 0 || rewrites === MOST_HOOK_REWRITES || failure?.timed_out) {
      const text = `It changes these files at every run: ${listSome(changes.map(({ path }) => path))}`;
      const fault = failure ?? (changes.length > 0 && { command: PRE_COMMIT, text });
      return { ...tested, ...fault && refusal(fault, "the change") };
    }
    const rewritten = await amended(step, tested.work, changes, "changes by the pre-commit hook");
    tested = await runCommands(step, rewritten, leftOut);
    // Some hooks fail whenever they have rewritten a file, and pass the next time.
    if (!failure && tested.work.commit === rewritten.commit) break;
  }
  return tested;
}

async function runCommands(step: Step, given: Work, leftOut: LeftOut): Promise<StepResult & { work: Work }> {
  const { config, context, context: { original }, tree } = step;
  const passed = (work: Work) => ({ outcome: "passed" as const, passed: passKey(step, work.commit), work });
  const earlierPass = context.history.findLast((past) => past.passed === passKey(step, given.commit));
  if (earlierPass) return { ...passed(given), cold: earlierPass.cold };
  if (verifyCommands(step).length === 0 && !config.setup) return passed(given);

  const first = await tryOnce(step, given, context.red);
  // A repeat is cold, so that neither a pass nor a failure is due to what the tree had kept.
  const { work, failure, touched } = first.failure ? await tryOnce(step, first.work, true) : first;
  conclusive(failure);
  // A file that the commands make by themselves was build output all along.
  for (const path of leftOut.pathsFor("ignored")) {
    if (existsAt(join(tree.files.dir, path))) leftOut.drop(path);
  }
  if (failure) {
    const isPlansOwn = !context.red && !failure.timed_out &&
      [config.setup, config.verify].includes(failure.command);
    // The commit before a revised one may always have failed, so the revised one is tried as it was.
    const wasGreen = isPlansOwn && original?.isRevised && !conclusive(await tree.testTip(original.commit));
    const onTip = isPlansOwn && !wasGreen && conclusive(await tree.testTip((await branchOfStep(step)).tip));
    return onTip ? { outcome: "red_tip", ...onTip, work } : { outcome: "failed", ...failure, work };
  }
  const wasCold = tree.isCold;
  const rewrites = await rewritesOf(step, work.commit);
  const outputs = await outputsAmong(step, work, touched, leftOut);
  if (outputs.length > 0) {
    await tree.files.extract(work.commit, outputs.map(({ path }) => path), leftOut.dir);
    for (const { path } of outputs) leftOut.reasons.set(path, "generated");
    return runCommands(step, await amended(step, work, outputs, "outputs left out"), leftOut);
  }
  const final = rewrites.length > 0 ? await withRewrites(step, work, rewrites) : { work };
  if (final.failure) return { outcome: "failed", ...final.failure, work: final.work };
  return {
    ...passed(final.work),
    cold: wasCold && final.work === work,
    ...first.failure && { flaky: true, ...first.failure },
  };
}

async function tryOnce(step: Step, given: Work, isCold: boolean): Promise<Trial> {
  const { tree, repository, context } = step;
  const changes = await repository.changes(given.base, given.commit);
  // `setup` has to run for a changed manifest, since it may update the lock file.
  const cold = isCold || (context.kind === "verify" && changes.some(({ path }) => MANIFEST.test(path)));
  const setupFailure = await tree.prepare(given.commit, { cold });
  if (setupFailure) return { work: given, failure: setupFailure, touched: [] };
  const work = tree.ranSetup ? await withSetupsChanges(step, given, changes) : given;
  const added = changes.filter(({ kind }) => kind === "added").map(({ path }) => path);
  const writtenAt = (path: string) =>
    existsAt(join(tree.files.dir, path)) ? lstatSync(join(tree.files.dir, path)).mtimeMs : undefined;
  const before = added.map(writtenAt);
  const failure = await tree.verify(verifyCommands(step));
  return {
    work,
    failure,
    touched: added.filter((path, at) => (writtenAt(path) ?? before[at]) !== before[at]),
  };
}

/** What `setup` changes because of the task, such as a lock file, joins the task. Its other changes are undone. */
async function withSetupsChanges(step: Step, work: Work, changes: Change[]): Promise<Work> {
  const own = new Set(changes.map(({ path }) => path));
  // A manifest that is deleted, such as an example's, is no reason to take what `setup` would rewrite anyway.
  const changesManifest = changes.some(({ kind, path }) => kind !== "deleted" && MANIFEST.test(path));
  const churn = setupChurn(step.folder);
  const adopted = (await rewritesOf(step, work.commit))
    .filter(({ path }) => !churn.includes(path) || (changesManifest && !own.has(path)));
  const updated = await amended(step, work, adopted, "changes by setup");
  await step.tree.files.moveTo(updated.commit);
  return updated;
}

/**
 * The author may have run `verify` too. So the new files that a command also wrote, or that lie among its outputs,
 * are taken out for one run. Those that come back by themselves are outputs: this returns their removal.
 */
async function outputsAmong(
  step: Step,
  work: Work,
  touched: string[],
  { staged }: LeftOut,
): Promise<Change[]> {
  const { tree, repository } = step;
  const folders = new Set(knownOutputs(step.folder).folders);
  await tree.learnOutputs();
  if (step.context.kind === "merge") return [];
  const removals = (await repository.changes(work.commit, work.base)).filter(({ kind, path }) =>
    kind === "deleted" && !staged.has(path) && (touched.includes(path) || folderAround(path, folders))
  );
  if (removals.length === 0) return [];
  const trial = await repository.commit(
    await tree.files.apply(work.commit, removals),
    [work.commit],
    "trial\n",
  );
  conclusive(await tree.test(trial, verifyCommands(step)));
  return removals.filter(({ path }) => existsAt(join(tree.files.dir, path)));
}

/** What a passing `verify` rewrote, as a formatter does, joins the task, and then that has to pass. */
async function withRewrites(step: Step, work: Work, rewrites: Change[]): Promise<Omit<Trial, "touched">> {
  const own = new Set((await step.repository.changes(work.base, work.commit)).map(({ path }) => path));
  const rewritten = await amended(step, work, rewrites, "changes by verify");
  const failure = conclusive(await step.tree.test(rewritten.commit, verifyCommands(step)));
  // A file that is not the task's, and that changes at every run or breaks the next, is the tests' scratch space.
  const restless = (failure ? rewrites : await rewritesOf(step, rewritten.commit))
    .map(({ path }) => path).filter((path) => !own.has(path));
  if (restless.length === 0) return { work: rewritten, failure };
  const rest = rewrites.filter(({ path }) => !restless.includes(path));
  const final = await amended(step, work, rest, "changes by verify");
  return {
    work: final,
    failure: final === work
      ? undefined
      : conclusive(await step.tree.test(final.commit, verifyCommands(step))),
  };
}

/** The tracked files that the commands have just rewritten, apart from those that no task may change. */
async function rewritesOf({ tree, repository, config }: Step, commit: string): Promise<Change[]> {
  const changed = (await tree.files.changesSince(commit)).filter(({ blob }) => blob);
  if (changed.length === 0) return [];
  const rewritten = await tree.files.apply(commit, changed);
  const fixed = config.protect.length > 0 ? await repository.changes(commit, rewritten, config.protect) : [];
  return changed.filter(({ path }) =>
    path !== config.planFile && !fixed.some((other) => other.path === path)
  );
}

async function amended(step: Step, work: Work, changes: Change[], what: string): Promise<Work> {
  if (changes.length === 0) return work;
  return {
    ...work,
    commit: await saveWork(step, await step.tree.files.apply(work.commit, changes), [work.commit], what),
  };
}
