// Plans often tell agents to tick their boxes, or to move the plan's file once it is done. Neither is committed.
import { extname, join } from "node:path";
import type { Change } from "../../git/repository.ts";
import { readTextFile } from "../../project/text.ts";
import { MAX_PLAN_BYTES } from "../file/plan-file.ts";
import type { Step } from "./step.ts";

/** The share of their lines that a plan and a copy of it have in common. */
const LIKENESS = 0.7;

/** The changes that take the author's `tree` back to `start` in the plan's file, and remove new copies of it. */
export async function undoPlanEdits(step: Step, tree: string, start: string): Promise<Change[]> {
  const { top, planFile } = step.config;
  if (!planFile) return [];
  const plan = linesIn(join(top, planFile));
  const known = new Set(plan);
  const isCopy = (path: string) => {
    const lines = extname(path) === extname(planFile) ? linesIn(join(step.tree.files.dir, path)) : [];
    return lines.filter((line) => known.has(line)).length > LIKENESS * Math.max(lines.length, plan.length);
  };
  const changes = await step.repository.changes(tree, start);
  return changes.filter(({ path, kind }) => path === planFile || (kind === "deleted" && isCopy(path)));
}

/** Those with words, and with every box unticked. A file that cannot be a plan has none. */
function linesIn(path: string): string[] {
  try {
    const lines = readTextFile(path, MAX_PLAN_BYTES).replace(/\[[xX]\]/g, "[ ]").split("\n");
    return lines.map((line) => line.trim()).filter((line) => /\p{L}/u.test(line));
  } catch {
    return [];
  }
}
