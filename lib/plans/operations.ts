// The operations that plans add to the bus, and the sentences in their replies.
import type { OutputOf, Worded } from "../bus/operations.ts";
import { commandLine } from "../bus/wording/actions.ts";
import { EXACT_TIMES } from "../bus/wording/phrases.ts";
import { beginDraft, nextPlanner } from "./draft/operations.ts";
import { answer, approve, cancel, cancelPlan, pausePlan, requeue, take } from "./state/control.ts";
import { forecastPlan } from "./state/forecast.ts";
import type { Need } from "./state/needs.ts";
import { checkPlan, pushPlan } from "./state/push.ts";
import { plans, planSteps, showPlan } from "./state/report.ts";
import { replayPlan, revisePlan } from "./state/revise.ts";
import { reportPlanServer } from "./state/servers.ts";
import { beginStep, endStep, planNextStep, reportMerge } from "./state/steps.ts";
import { describeNeed } from "./wording.ts";

export const planOperations = {
  checkPlan,
  forecastPlan,
  pushPlan,
  pausePlan,
  cancelPlan,
  revisePlan,
  replayPlan,
  take,
  answer,
  approve,
  cancel,
  requeue,
  plans,
  planSteps,
  showPlan,
  planNextStep,
  beginStep,
  reportMerge,
  endStep,
  reportPlanServer,
  nextPlanner,
  beginDraft,
};

export const planReplies = {
  showPlan: ({ tasks, ...plan }: OutputOf<"showPlan">, program: string) => ({
    ...withNeeds(plan, program),
    tasks: tasks.map((task) => withNeeds(task, program)),
  }),
  plans: (plans: OutputOf<"plans">, program: string) => plans.map((plan) => withNeeds(plan, program)),
};

type PlanOperations = typeof planOperations;

declare module "../bus/operations.ts" {
  interface Calls extends PlanOperations {}
  interface Replies extends Worded<typeof planReplies> {}
}

function withNeeds<Subject extends { need: Need | null }>(subject: Subject, program: string) {
  const { need } = subject;
  const needs = need &&
    { kind: need.cause, text: describeNeed(need, EXACT_TIMES), next: commandLine(need.action, program) };
  return { ...subject, needs };
}
