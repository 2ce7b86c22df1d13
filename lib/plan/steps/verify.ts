// The verify step, and the testing that a merge shares with it.
import { lstatSync } from "node:fs";
import { join } from "node:path";
import type { StepResult } from "../../bus/plans/inputs.ts";
import type { Change } from "../../git/repository.ts";
import { hashOfText } from "../names.ts";
import { GeneratedPaths, knownOutputs } from "./generated.ts";
import { findObjection } from "./guards.ts";
import {
  branchOfStep,
  listFiles,
  saveWork,
  type Step,
  StepEnded,
  verifyCommands,
  type Work,
} from "./step.ts";

const MANIFEST = new RegExp(
  "(^|/)(package\\.json|pnpm-workspace\\.yaml|deno\\.jsonc?|Cargo\\.toml|go\\.(mod|work)|pyproject\\.toml|Pipfile|" +
    "setup\\.(py|cfg)|requirements[^/]*\\.(txt|in)|Gemfile|composer\\.json|pom\\.xml|build\\.gradle(\\.kts)?|" +
    "mix\\.exs|pubspec\\.yaml|Package\\.swift|[^/]+\\.(csproj|gemspec))$",
);

export async function verify(step: Step): Promise<StepResult> {
  const { standing } = step.briefing;
  const work = standing.needs_tip
    ? await withTip(step, standing.work!, (await branchOfStep(step)).tip)
    : standing.work!;
  const changes = await step.repository.changes(work.base, work.commit);
  const objection = await findObjection(step, work, changes);
  if (objection) return { outcome: "rejected", text: objection, work, files: listFiles(changes) };
  return await testWork(step, work, changes);
}

/** The task's work on top of `tip`. A conflict ends the step, with the markers as the task's work. */
export async function withTip(step: Step, work: Work, tip: string): Promise<Work> {
  if (tip === work.base) return work;
  // The branch's own .gitattributes say how its files are merged.
  await step.tree.files.checkOut(tip);
  const { tree, conflicts } = await step.repository.merge(work.commit, tip, step.tree.files);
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
  return hashOfText(JSON.stringify([commit, step.recipe.setup, verifyCommands(step)]));
}

/** The result's `work` is what was tested. It may have gained a lock file, or lost a command's output. */
export async function testWork(step: Step, given: Work, changes: Change[]): Promise<StepResult> {
  const { repository, recipe, briefing, tree, folder } = step;
  const commands = verifyCommands(step);
  const result = async (work: Work, rest: StepResult): Promise<StepResult> => {
    const final = work.commit === given.commit ? changes : await repository.changes(work.base, work.commit);
    return { ...rest, work, files: listFiles(final), empty: final.length === 0 };
  };
  if (commands.length === 0 && !recipe.setup) {
    return result(given, { outcome: "passed", passed: passKey(step, given.commit) });
  }
  const first = await tryOnce(step, given, changes);
  // A repeat starts from the commit again, so that a command cannot pass on what its first try left behind.
  const { work, failure, rewritten } = first.failure ? await tryOnce(step, first.work, changes) : first;
  if (failure) {
    const isPlansOwn = !briefing.red && [recipe.setup, recipe.verify].includes(failure.command);
    const onTip = isPlansOwn && await tree.testTip((await branchOfStep(step)).tip);
    return result(work, onTip ? { outcome: "red_tip", ...onTip } : { outcome: "failed", ...failure });
  }
  await tree.learnOutputs();
  // The author may have run `verify` too. A new file that comes back by itself is the command's, not the task's.
  if (rewritten.length > 0 && !await tree.test(await commitWithout(step, work, rewritten), commands)) {
    await tree.learnOutputs();
  }
  const outputs = new GeneratedPaths(knownOutputs(folder));
  const strays = changes.filter(({ kind, path }) => kind === "added" && outputs.has(path)).map(({ path }) =>
    path
  );
  if (strays.length > 0) {
    const commit = await saveWork(
      step,
      await commitWithout(step, work, strays),
      [work.commit],
      "outputs removed",
    );
    return testWork(step, { ...work, commit }, await repository.changes(work.base, commit));
  }
  const flaky = first.failure && { flaky: true, ...first.failure };
  return result(work, { outcome: "passed", passed: passKey(step, work.commit), ...flaky });
}

async function tryOnce(step: Step, given: Work, changes: Change[]) {
  const { tree, recipe, repository } = step;
  let work = given;
  await tree.files.checkOut(work.commit);
  const setupFailure = await tree.setUp();
  if (setupFailure) return { work, failure: setupFailure, rewritten: [] };
  if (recipe.setup && changes.some(({ path }) => MANIFEST.test(path))) {
    const { tree: updated } = await tree.files.snapshot(() => true);
    if (updated !== await repository.treeOf(work.commit)) {
      work = { ...work, commit: await saveWork(step, updated, [work.commit], "changes by setup") };
      await tree.files.giveOwnRepository(work.commit);
    }
  } else if (recipe.setup) await tree.files.restoreTracked();
  const added = changes.filter(({ kind }) => kind === "added").map(({ path }) => path);
  const writtenAt = (path: string) =>
    lstatSync(join(tree.files.dir, path), { throwIfNoEntry: false })?.mtimeMs;
  const before = added.map(writtenAt);
  const failure = await tree.verify(verifyCommands(step));
  return {
    work,
    failure,
    rewritten: added.filter((path, at) => (writtenAt(path) ?? before[at]) !== before[at]),
  };
}

async function commitWithout({ tree, repository }: Step, { commit }: Work, paths: string[]): Promise<string> {
  return repository.commit(await tree.files.without(commit, paths), [commit], "trial\n");
}
