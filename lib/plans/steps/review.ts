// The review step. What the reviewer edits is never saved, and the tree's next step removes it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLIENT_FILES } from "../../clients/list.ts";
import { readablePatch } from "../../git/diff.ts";
import { removeFolder } from "../../git/work-tree.ts";
import { readRequest, readVerdict } from "../prompts/final-message.ts";
import { reviewPrompt } from "../prompts/prompts.ts";
import type { StepResult } from "../state/inputs.ts";
import { withholdClientFiles } from "./client-files.ts";
import { releaseTree } from "./edits.ts";
import type { Step } from "./step.ts";

const MOST_DIFF_CHARS_IN_PROMPT = 60 * 1024;
/** Inside the tree, since a client may read nothing else. */
const DIFF_FILE = "iab-review.diff";

export async function review(step: Step): Promise<StepResult> {
  const { tree, repository } = step;
  const work = step.context.taskState.work!;
  await releaseTree(step);
  // The reviewer can read the change even if this fails.
  await tree.prepare(work.commit);
  if (tree.ranSetup) await tree.files.restoreTracked();
  const made = (await tree.files.untrackedFiles()).filter((path) => !tree.copied.includes(path));
  const names = [...CLIENT_FILES.instructions, ...CLIENT_FILES.settings];
  const withheld = await withholdClientFiles(step, work.commit, names, made);

  const patch = step.secrets.mask(await readablePatch(repository, work));
  const isLarge = patch.length > MOST_DIFF_CHARS_IN_PROMPT;
  const file = join(tree.cwd, DIFF_FILE);
  // The task may have put a link there, which must not be written through.
  if (isLarge) await removeFolder(file).then(() => writeFileSync(file, patch));
  const diff = isLarge ? { file, bytes: Buffer.byteLength(patch) } : { text: patch };
  const { fault, message } = await step.askAgent((runAll) => reviewPrompt(step, { diff, withheld, runAll }));
  return fault ?? readRequest(message) ?? readVerdict(message);
}
