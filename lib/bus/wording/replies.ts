// The sentences in the replies about runs and launches.
import type { OutputOf, Worded } from "../operations.ts";
import type { AgentDecision } from "../runs/launches.ts";
import type { RunReport } from "../runs/rows.ts";
import { commandFor } from "./actions.ts";
import { EXACT_TIMES } from "./phrases.ts";
import { describeLaunch, describeSignal, describeStop, describeTally } from "./runs.ts";

export type WordedDecision = ReturnType<typeof wordDecision>;

export const runReplies = {
  planLaunches: wordDecisions,
  rehearseLaunches: wordDecisions,
  beginRun: (begun: OutputOf<"beginRun">) => ({ ...begun, decision: wordDecision(begun.decision) }),
  renewRun: wordRun<RunReport>,
  endRun: wordRun<RunReport>,
  abandonRun: wordRun<RunReport>,
  readRun: wordRun<RunReport>,
  runs: (runs: RunReport[]) => runs.map(wordRun),
  openRuns: (runs: OutputOf<"openRuns">) => runs.map(wordRun),
};

declare module "../operations.ts" {
  interface Replies extends Worded<typeof runReplies> {}
}

function wordDecision(decision: AgentDecision) {
  const remedy = decision.action && commandFor(decision.action);
  return { ...decision, reason: describeLaunch(decision, EXACT_TIMES), remedy };
}

function wordDecisions(planned: OutputOf<"planLaunches">) {
  return { ...planned, decisions: planned.decisions.map(wordDecision) };
}

export function wordRun<Run extends Pick<RunReport, "data" | "reason" | "detail" | "stop_reason">>(
  run: Run,
): Run {
  const { signal, stop, tally } = run.data;
  return {
    ...run,
    ...signal && { reason: describeSignal(signal) },
    ...stop && { stop_reason: describeStop(stop) },
    ...tally && { detail: describeTally(tally) },
  };
}
