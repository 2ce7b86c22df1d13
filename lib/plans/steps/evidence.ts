// Shows whether a task's passing tests mean anything, by running the old tests on its code and its tests on the old.
import type { Evidence } from "../state/inputs.ts";
import { type Step, verifyCommands, type Work } from "./step.ts";
import { testPathspecs } from "./test-files.ts";

/** For work that has just passed. */
export async function gatherEvidence(step: Step, { base, commit }: Work): Promise<Evidence> {
  const { repository, config, tree, context } = step;
  const commands = verifyCommands(step);
  if (!config.evidence || commands.length === 0 || context.red) return { old_tests: null, new_tests: null };
  const failureOf = async (source: string, changes: Parameters<typeof tree.files.apply>[1]) =>
    tree.test(
      await repository.commit(await tree.files.apply(source, changes), [source], "trial\n"),
      commands,
    );

  const tests = await repository.changes(base, commit, testPathspecs(config));
  const undo = await repository.changes(commit, base, testPathspecs(config));
  const old = tests.some(({ kind }) => kind !== "added") ? await failureOf(commit, undo) : undefined;
  const written = tests.filter(({ kind }) => kind !== "deleted");
  return {
    old_tests: old ? "changed" : "pass",
    new_tests: written.length === 0 ? null : await failureOf(base, written) ? "fail_before" : "pass_before",
    failure: old?.text,
  };
}
