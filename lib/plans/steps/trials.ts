// A trial runs the tests on files that are no task's work. Its result is kept, so that no later round repeats it.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { writePrivateFile } from "../../project/folders.ts";
import { readIfThere } from "../folder.ts";
import { hashOfText } from "../names.ts";
import { aroundFailures } from "./failure-log.ts";
import { type CommandFailure, conclusive } from "./step-tree.ts";
import { type Step, verifyCommands } from "./step.ts";

interface Result {
  failure?: CommandFailure;
  isCold?: boolean;
}

/** `files` is a tree or a commit. With `confirm`, a failure counts only if it has happened in a cold tree. */
export async function trial(step: Step, files: string, commands: string[], { confirm = false } = {}) {
  const path = await resultPath(step, files, commands);
  let result = readIfThere<Result>(path) ?? await run(step, files, commands, false);
  if (confirm && result.failure && !result.isCold) result = await run(step, files, commands, true);
  if (!result.failure || !whyUnknown(step, result.failure)) writePrivateFile(path, JSON.stringify(result));
  return result.failure;
}

export async function notePass(step: Step, files: string, commands: string[]): Promise<void> {
  writePrivateFile(await resultPath(step, files, commands), "{}");
}

/** Why this failure says nothing about the tests, if so. */
export function whyUnknown(step: Step, { command, timed_out }: CommandFailure): string | undefined {
  if (timed_out) return "a command timed out";
  return verifyCommands(step).includes(command) ? undefined : "setup failed";
}

async function run(step: Step, files: string, commands: string[], isCold: boolean): Promise<Result> {
  const log = step.folder.log(step.run);
  const start = statSync(log).size;
  const commit = await step.repository.commit(files, [step.context.tip], "trial\n");
  const label = "For evidence, on a mix of the files from before and after the task:";
  const failure = conclusive(await step.tree.testOnce(commit, commands, isCold, label));
  if (!failure?.text.startsWith("…")) return { failure, isCold };
  // The end of a long output may not say which test failed.
  const output = step.secrets.mask(stripVTControlCharacters(String(readFileSync(log).subarray(start))));
  const text = `${aroundFailures(output.replaceAll("\0", ""), failure.text)}\n${failure.text}`;
  return { failure: { ...failure, text }, isCold };
}

async function resultPath({ folder, repository, config }: Step, files: string, commands: string[]) {
  const key = hashOfText(JSON.stringify([await repository.treeOf(files), config.setup, commands]));
  return join(folder.path, "trials", `${key}.json`);
}
