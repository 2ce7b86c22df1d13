// Shows whether a task's passing tests mean anything, by running the old tests on its code and its tests on the old.
import { listSome } from "../../base/words.ts";
import type { Evidence } from "../state/inputs.ts";
import { followMoves } from "./follow-moves.ts";
import { type Step, verifyCommands, type Work } from "./step.ts";
import { sortChanges, type TestChanges, withOldTests } from "./test-changes.ts";
import { testPathspecs } from "./test-files.ts";
import { notePass, trial, whyUnknown } from "./trials.ts";

/** How compilers, linkers and module loaders say that a file or a library is missing. */
const CANNOT_RUN =
  /(cannot|can't|could not|failed to) (find|load|resolve|import)|not found|no such file|no module named|undefined (reference|symbol)|unresolved|no rule to make|does not exist/i;
/** How runners say that the test or the script that was asked for is missing. */
const NO_SUCH_TEST = /missing script|no tests? (ran|found|were found)|\d+ deselected|no rule to make target/i;
const MAY_HOLD_TESTS = /\.(rs|zig|[jt]sx?)$/;
const INLINE_TEST = '^[[:space:]]*(#\\[(cfg\\(test\\)|([a-z_]+::)?test)|test "|if \\(import\\.meta\\.vitest)';

/** For work that has just passed. */
export async function gatherEvidence(step: Step, work: Work): Promise<Evidence> {
  if (!step.config.evidence || verifyCommands(step).length === 0) return { old_tests: null, new_tests: null };
  const changes = await sortChanges(step, work);
  let before = await tryOld(step, work, changes);
  if (before.old_tests === "pass" && changes.scripts.length > 0 && changes.tests.length > 0) {
    before = await tryOld(step, work, { ...changes, scripts: [] });
  }
  const evidence: Evidence = { ...await tryNew(step, work, changes), ...before };

  const sources = changes.code.filter(({ path }) => MAY_HOLD_TESTS.test(path));
  const hadInline = await holdTests(step, sources.map(({ oldBlob }) => oldBlob));
  if (!hadInline && !await holdTests(step, sources.map(({ blob }) => blob))) return evidence;
  return {
    ...evidence,
    old_tests: hadInline && evidence.old_tests === "pass" ? null : evidence.old_tests,
    new_tests: evidence.new_tests === "fail_before" ? "fail_before" : null,
    unknown: evidence.unknown ?? "tests inside source files cannot be run apart from their code",
  };
}

async function tryOld(
  step: Step,
  work: Work,
  changes: TestChanges,
): Promise<Omit<Evidence, "new_tests">> {
  const { config: { verify, prefix }, context: { red } } = step;
  const old = await withOldTests(step, work, changes);
  if (old === work.commit) return { old_tests: "pass" };
  await notePass(step, work.commit, verifyCommands(step));
  if (!red) await notePass(step, work.base, [verify]);
  const isAllNew = [...changes.settings, ...changes.scripts].every(({ kind }) => kind === "added");
  if (red && isAllNew && !await finds(step, "", [work.base, "--", ...testPathspecs(step.config)])) {
    return { old_tests: null, unknown: "there were no tests before" };
  }
  // The task's own command may ask for a test that the task was to write.
  const added = [...changes.tests, ...changes.settings].filter(({ kind }) => kind === "added");
  const commands = verifyCommands(step).filter((command) =>
    command === verify || !added.some(({ path }) => command.includes(path.slice(prefix.length)))
  );
  if (commands.length === 0) {
    return { old_tests: null, unknown: "the task's command runs only its new tests" };
  }
  const first = await trial(step, old, commands);
  const files = first && CANNOT_RUN.test(first.text)
    ? await followMoves(step, work.commit, old, changes)
    : old;
  const failure = first && !first.timed_out ? await trial(step, files, commands, { confirm: true }) : first;
  if (!failure) return { old_tests: "pass" };
  const why = whyUnknown(step, failure) ??
    (failure.command !== verify && NO_SUCH_TEST.test(failure.text) && "the task's command found no test");
  if (why) return { old_tests: null, unknown: `with the old tests, ${why}` };
  const restored = (await step.repository.changes(work.commit, files)).map(({ path }) => path);
  return {
    old_tests: "changed",
    failure: `With the task's changes to these undone: ${
      listSome(restored, 20)
    }\n$ ${failure.command}\n${failure.text}`,
  };
}

async function tryNew(
  step: Step,
  work: Work,
  { tests, settings }: TestChanges,
): Promise<Omit<Evidence, "old_tests">> {
  if (tests.every(({ kind }) => kind === "deleted")) return { new_tests: null };
  if (step.context.red) return { new_tests: null, unknown: "the tests failed before the task anyway" };
  // Only a test file that is new or gone needs the settings that list it.
  const taken = tests.every(({ kind }) => kind === "changed") ? tests : [...tests, ...settings];
  const failure = await trial(step, await step.tree.files.apply(work.base, taken), verifyCommands(step));
  const why = failure && whyUnknown(step, failure);
  if (why) return { new_tests: null, unknown: `with the new tests on the old code, ${why}` };
  return { new_tests: failure ? "fail_before" : "pass_before" };
}

async function holdTests(step: Step, blobs: (string | null)[]): Promise<boolean> {
  // A command line holds only so many.
  const some = blobs.filter((blob) => blob !== null).slice(0, 500);
  return some.length > 0 && await finds(step, INLINE_TEST, some);
}

async function finds({ repository }: Step, pattern: string, where: string[]): Promise<boolean> {
  return (await repository.run(["grep", "-qE", pattern, ...where], { answers: [1] })).code === 0;
}
