// The merge step. The commit that is about to land is put on the bus before the branch moves, so after a crash
// the next merge can tell by looking at the branch whether it did.
import { SECOND, sleep } from "../../base/time.ts";
import type { Branch } from "../../git/repository.ts";
import { workRef, workRefs } from "../names.ts";
import { commitsOnBranch, commitsToReplay, presentCommit } from "../on-branch.ts";
import type { StepResult } from "../state/inputs.ts";
import { branchOf } from "../state/tables.ts";
import type { TaskState } from "../task-state.ts";
import { commitForBranch } from "./commit.ts";
import { branchOfStep, planBranch, type Step, StepEnded, type Work } from "./step.ts";
import { passKey, testWork, withTip } from "./verify.ts";

const CHECKOUT_POLL = SECOND;

export async function merge(step: Step): Promise<StepResult> {
  const { repository, context, config } = step;
  const { replay } = context;
  let { work, passed, landing } = context.taskState as TaskState & { work: Work };
  // If the tip has not moved, the files are those that the verify step tested.
  let tested: Partial<StepResult> = { cold: context.taskState.cold };
  const landed = (merged: string): StepResult => {
    const absorbed = merged === replay?.tip;
    return { ...tested, outcome: "merged", merged, ...absorbed && { absorbed, cold: false } };
  };
  const announce = async (news: Parameters<Step["reportMerge"]>[0]) => {
    if (!(await step.reportMerge(news)).may_land) throw new StepEnded({ outcome: "interrupted" });
  };
  const realBranch = () => planBranch(repository, config.name, context);
  for (;;) {
    const { tip, checkedOut } = await branchOfStep(step);
    const onBranch = landing && await findLanded(step, landing, (await realBranch()).tip);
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
    if (await isUsedUp(step, merged)) landing = tip;
    else {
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
    }
    // This ref keeps the commit, in case the user resets the branch.
    await repository.moveRef(`${workRef(config.name, context.key)}=merged`, landing);
    if (replay) {
      const further = replay.isLast && await gainedSince(step, replay.from, (await realBranch()).tip);
      if (!replay.isLast || further) return { ...landed(landing), further: further || undefined };
      await repository.moveRef(`${workRefs(config.name)}=before-${replay.from}`, replay.from);
    }
    await announce({ landing });
    const from = replay?.from ?? tip;
    const isUnchanged = (now: Branch) => now.tip === from && !now.checkedOut;
    if (!isUnchanged(await realBranch())) continue;
    try {
      await repository.moveRef(`refs/heads/${branchOf(config.name)}`, landing, from);
      return landed(landing);
    } catch (error) {
      if (isUnchanged(await realBranch())) throw error;
    }
  }
}

/** The branch's commit for this task, if an earlier try has moved the branch. */
async function findLanded({ repository, context }: Step, landing: string, tip: string) {
  const { base, task_id, replay } = context;
  if (!replay) return presentCommit(await commitsOnBranch(repository, base, tip), task_id, landing);
  // If the last commit was dropped, the old branch may have the new tip too.
  const isOld = await repository.contains(tip, replay.from) &&
    !await repository.contains(landing, replay.from);
  return !isOld && await repository.contains(tip, landing) ? landing : undefined;
}

/** Whether nothing is left of a replayed change. A commit that was always empty is kept. */
async function isUsedUp(
  { repository, context: { original } }: Step,
  { base, commit }: Work,
): Promise<boolean> {
  return !!original && (await repository.changes(base, commit)).length === 0 &&
    (await repository.changes(`${original.commit}^`, original.commit)).length > 0;
}

/** The commits that were added to the branch during its replay, which have to be replayed as well. */
async function gainedSince({ repository, config, context }: Step, from: string, tip: string) {
  if (tip === from) return undefined;
  const { commits, hasMerge } = await commitsToReplay(repository, tip, [from]);
  if (!hasMerge && await repository.contains(tip, from)) return { tip, commits };
  const text =
    `${branchOf(config.name)} was rewritten or merged into during its replay. Repeat the command ` +
    `that began that, or cancel ${context.task_id}`;
  throw new StepEnded({ outcome: "broken", text });
}
