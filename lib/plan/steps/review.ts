import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { StepResult } from "../../bus/plans/inputs.ts";
import { removeFolder } from "../../git/work-tree.ts";
import { readRequest, readVerdict } from "./final-message.ts";
import { reviewPrompt } from "./prompts.ts";
import type { Step } from "./step.ts";
import { takeNote } from "./work.ts";

const MOST_DIFF_BYTES_IN_PROMPT = 60 * 1024;
/** Inside the tree, since a client may read nothing else. */
const DIFF_FILE = "iab-review.diff";

/** What the reviewer edits is never saved, and the tree's next step removes it. */
export async function review(step: Step): Promise<StepResult> {
  const { tree, repository, recipe } = step;
  const { commit, base } = step.briefing.standing.work!;
  takeNote(step);
  const patch = await repository.patch(base, commit);
  await tree.files.checkOut(commit);
  // The reviewer can read the change even if this fails.
  await tree.setUp();
  if (recipe.setup) await tree.files.restoreTracked();
  const isLarge = patch.length > MOST_DIFF_BYTES_IN_PROMPT;
  const file = join(tree.cwd, DIFF_FILE);
  // The task may have put a link there, which must not be written through.
  if (isLarge) await removeFolder(file).then(() => writeFileSync(file, patch));
  const diff = isLarge ? { file, bytes: patch.length } : { text: patch.toString() };
  const { fault, message } = await step.askAgent((runAll) => reviewPrompt(step, diff, runAll));
  return fault ?? readRequest(message) ?? readVerdict(message);
}
