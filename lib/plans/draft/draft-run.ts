// A planner's run in its keeper. It is launched like a review, in a tree that is thrown away afterwards.
import { mkdirSync } from "node:fs";
import { SECOND } from "../../base/time.ts";
import type { Bus } from "../../bus/client.ts";
import { writePrivateFile } from "../../project/folders.ts";
import type { RunKind } from "../../runner/keeper/keeper.ts";
import { type Brief, plannerPrompt } from "../prompts/planner.ts";
import type { StepJob } from "../serve/step-job.ts";
import { stepRun } from "../serve/step-run.ts";
import type { StepResult } from "../state/inputs.ts";
import { NO_TASK, type StepContext } from "../state/steps.ts";
import type { Step } from "../steps/step.ts";

export interface DraftJob extends StepJob {
  draft: string;
  base: string;
  brief: Brief;
  /** What is left of the roster's `budget_usd`. */
  leftUsd?: number;
  /** The file in which the keeper leaves the brief with the planner's new message, so that a kill loses neither. */
  record: string;
}

export function draftRun(bus: Bus, job: DraftJob): RunKind<StepContext> {
  const { id, draft, base, offer: { agent } } = job;
  return {
    async begin(keeper, stop) {
      const run = { ...keeper, draft, agent, timeout_seconds: job.timeoutMs / SECOND };
      const begun = await bus.call("beginDraft", run, stop);
      if (!begun) return {};
      const left = Math.min(job.leftUsd ?? Infinity, begun.cap_left_usd ?? Infinity);
      const step = {
        kind: "review",
        isDraft: true,
        agent,
        task_id: `${job.name}/plan`,
        key: "@plan",
      } as const;
      const place = { base, tip: base, red: false, slot: 0 };
      return { input: { ...NO_TASK, ...step, ...place, left_usd: left === Infinity ? undefined : left } };
    },
    perform:
      stepRun(bus, job, (step) => askPlanner(step, job).finally(() => step.folder.removeTrees())).perform,
    close: (ending) => bus.call("endRun", { id, ...ending }),
  };
}

/** The tree gets neither `setup` nor the secrets of `copy`: a planner only reads, and a stranger may have written its goal. */
async function askPlanner(step: Step, { base, brief, record }: DraftJob): Promise<StepResult> {
  await step.tree.files.checkOut(base);
  mkdirSync(step.tree.cwd, { recursive: true });
  const { fault, message } = await step.askAgent((launch) => plannerPrompt(step, brief, launch));
  if (fault) return fault;
  writePrivateFile(record, JSON.stringify({ answers: brief.answers, message: step.secrets.mask(message) }));
  return { outcome: "finished" };
}
