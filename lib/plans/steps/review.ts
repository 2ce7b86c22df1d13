// The review of a task, or of the whole branch. Of what the reviewer edits, only a new test that fails is kept.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLIENT_FILES } from "../../clients/list.ts";
import { readablePatch } from "../../git/diff.ts";
import { removeFolder } from "../../git/work-tree.ts";
import { readAcceptance, readNotes, readRequest, readVerdict } from "../prompts/final-message.ts";
import { finalReviewPrompt, type ShownDiff, taskReviewPrompt } from "../prompts/reviewer.ts";
import type { StepResult } from "../state/inputs.ts";
import { withholdClientFiles } from "./client-files.ts";
import { releaseTree } from "./edits.ts";
import { findObjection } from "./guards.ts";
import { knownOutputs } from "./outputs.ts";
import { branchOfStep, saveWork, type Step, verifyCommands, type Work } from "./step.ts";
import { testPathspecs } from "./test-files.ts";
import { LOCK_FILE } from "./warmth.ts";

const MOST_DIFF_CHARS_IN_PROMPT = 60 * 1024;

export async function review(step: Step): Promise<StepResult> {
  const { tree, context: { taskState, final, base } } = step;
  const work = final ? { base, commit: (await branchOfStep(step)).tip } : taskState.work!;
  await releaseTree(step);
  // The reviewer can read the change even if this fails.
  await tree.prepare(work.commit);
  if (tree.ranSetup) await tree.files.restoreTracked();
  const made = (await tree.files.untrackedFiles()).filter((path) => !tree.copied.includes(path));
  const names = [...CLIENT_FILES.instructions, ...CLIENT_FILES.settings];
  const withheld = await withholdClientFiles(step, work.commit, names, made);
  const earlier = await lastReviewed(step, work);
  const facts = {
    base: work.base,
    withheld,
    diff: await showDiff(step, work, "iab-review.diff"),
    since: earlier ? await showDiff(step, { ...work, base: earlier }, "iab-review-since.diff") : undefined,
  };
  const prompt = final ? finalReviewPrompt : taskReviewPrompt;
  const { fault, message } = await step.askAgent((launch) => prompt(step, facts, launch));
  const request = fault ?? readRequest(message);
  if (request) return request;

  // A repair builds on the tip, so that is the base of whatever the final review leaves.
  const judged = final ? { base: work.commit, commit: work.commit } : work;
  const verdict = { ...readVerdict(message), notes: readNotes(message), work: judged };
  if (verdict.outcome === "changes") return { ...verdict, ...await tryProof(step, judged, made) };
  if (verdict.outcome !== "approved" || taskState.evidence?.old_tests !== "changed") return verdict;
  const accepted = readAcceptance(message);
  if (accepted) return { ...verdict, accepted };
  const text =
    "The existing tests fail on this code, and the reviewer did not accept that. Make them pass as they " +
    `were, or say why the task has to change them.\n${taskState.evidence.failure ?? ""}`;
  return { ...verdict, outcome: "rejected", text };
}

/** The files that the last review saw, moved to the base that the work has now. Conflicts stay in them as markers. */
async function lastReviewed({ context: { taskState, final }, repository }: Step, work: Work) {
  if (final) return final.findings && final.judged;
  const { reviewed } = taskState;
  if (!reviewed || reviewed.base === work.base) return reviewed?.commit;
  const { tree, conflicts } = await repository.replay(reviewed, work.base);
  return conflicts.every(({ kind }) => kind === "contents") ? tree : undefined;
}

/** Lock files, and files that the user's `.gitattributes` mark as generated, are only summed up. */
async function showDiff(step: Step, work: Work, fileName: string): Promise<ShownDiff> {
  const { tree, repository, context, secrets } = step;
  const paths = (await repository.changes(work.base, work.commit)).map(({ path }) => path);
  const generated = await tree.files.markedGenerated(context.base, paths);
  const text = secrets.mask(
    await readablePatch(repository, work, (path) => LOCK_FILE.test(path) || generated.includes(path)),
  );
  if (text.length <= MOST_DIFF_CHARS_IN_PROMPT) return { text };
  // Inside the tree, since a client may read nothing else. The task may have put a link there.
  const file = join(tree.cwd, fileName);
  await removeFolder(file);
  writeFileSync(file, text);
  return { file, bytes: Buffer.byteLength(text) };
}

/** Runs the test files that the reviewer has added. If they fail, they join the work. */
async function tryProof(step: Step, work: Work, before: string[]): Promise<Partial<StepResult>> {
  const { tree, repository, config } = step;
  const commands = verifyCommands(step);
  if (!config.evidence || commands.length === 0) return {};
  const others = new Set([...before, ...tree.copied, ...knownOutputs(step.folder).files]);
  const left = await tree.files.snapshot((path, isIgnored) => !isIgnored && !others.has(path));
  const tests = (await repository.changes(work.commit, left.tree, testPathspecs(config)))
    .filter(({ kind, path }) => kind === "added" && !path.endsWith(".proposed"));
  if (tests.length === 0) return {};
  const withTests = await tree.files.apply(work.commit, tests);
  const trial = await repository.commit(withTests, [work.commit], "trial\n");
  if (await findObjection(step, { base: work.commit, commit: trial })) return {};
  const failure = await tree.test(trial, commands);
  const files = tests.map(({ path }) => path);
  if (!failure) return { proof: { files, commit: trial, fails: false } };
  // A run that was cut short has not refuted the finding, so the test is kept, and judged with the next round.
  const commit = await saveWork(step, withTests, [work.commit], "a reviewer's test");
  return { work: { ...work, commit }, proof: { files, commit, fails: true, output: failure.text } };
}
