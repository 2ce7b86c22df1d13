// The merge step. The commit that is about to land is put on the bus before the branch moves, so after a crash
// the next merge can tell by looking at the branch whether it did.
import { SECOND, sleep } from "../../base/time.ts";
import type { Branch } from "../../git/repository.ts";
import { workRef } from "../names.ts";
import { commitsOnBranch, presentCommit } from "../on-branch.ts";
import type { StepResult } from "../state/inputs.ts";
import { branchOf } from "../state/tables.ts";
import type { TaskState } from "../task-state.ts";
import { commitForBranch } from "./commit.ts";
import { branchOfStep, type Step, StepEnded, type Work } from "./step.ts";
import { passKey, testWork, withTip } from "./verify.ts";

const CHECKOUT_POLL = SECOND;

export async function merge(step: Step): Promise<StepResult> {
  const { repository, context, config } = step;
  let { work, passed, landing } = context.taskState as TaskState & { work: Work };
  // If the tip has not moved, the files are those that the verify step tested.
  let tested: Partial<StepResult> = { cold: context.taskState.cold };
  const landed = (merged: string): StepResult => ({ ...tested, outcome: "merged", merged });
  const announce = async (news: Parameters<Step["reportMerge"]>[0]) => {
    if (!(await step.reportMerge(news)).may_land) throw new StepEnded({ outcome: "interrupted" });
  };
  for (;;) {
    const { tip, checkedOut } = await branchOfStep(step);
    const onBranch = landing &&
      presentCommit(await commitsOnBranch(repository, context.base, tip), context.task_id, landing);
    if (onBranch) return landed(onBranch);
    if (checkedOut) {
      // Moving a branch under its checkout would make the next commit there undo the merge.
      await announce({ checked_out: checkedOut });
      while (!step.stopping.aborted && (await branchOfStep(step)).checkedOut) {
        await sleep(CHECKOUT_POLL, step.stopping);
      }
    }
    if (step.stopping.aborted) {
      await announce({});
      return { outcome: "interrupted" };
    }
    if (checkedOut || landing) await announce({});
    if (checkedOut) continue;

    const merged = await withTip(step, work, tip);
    const hasPassed = passed === passKey(step, work.commit) &&
      (merged === work || await repository.treeOf(merged.commit) === await repository.treeOf(work.commit));
    if (!hasPassed) {
      const result = await testWork(step, work, merged);
      // A change that is no longer the approved one goes back to its reviewer.
      if (result.outcome !== "passed" || result.altered) return result;
      tested = result;
    }
    work = hasPassed ? merged : tested.work!;
    passed = passKey(step, work.commit);

    landing = await commitForBranch(step, work, tip);
    // This ref keeps the commit, in case the user resets the branch.
    await repository.moveRef(`${workRef(config.name, context.key)}=merged`, landing);
    await announce({ landing });
    const isUnchanged = (now: Branch) => now.tip === tip && !now.checkedOut;
    if (!isUnchanged(await branchOfStep(step))) continue;
    try {
      await repository.moveRef(`refs/heads/${branchOf(config.name)}`, landing, tip);
      return landed(landing);
    } catch (error) {
      if (isUnchanged(await branchOfStep(step))) throw error;
    }
  }
}
