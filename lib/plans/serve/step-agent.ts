// Runs a step's agent. An author goes on in its session of the last round, where that is safe.
import { readFileSync } from "node:fs";
import * as v from "valibot";
import { clientOf } from "../../clients/list.ts";
import { oneLine } from "../../clients/output/clip.ts";
import { Transcript } from "../../clients/output/transcript.ts";
import type { Environment } from "../../project/folders.ts";
import { runMarker } from "../../runner/keeper/job.ts";
import type { OpenRun } from "../../runner/keeper/keeper.ts";
import { runAgent } from "../../runner/keeper/run-agent.ts";
import type { Ending } from "../../runner/process/execute.ts";
import { hashOfText } from "../names.ts";
import { type AuthorSession, authorSession, type StepResult } from "../state/inputs.ts";
import type { AgentLaunch, Step } from "../steps/step.ts";
import { agentCommand } from "./agent-command.ts";
import type { StepJob } from "./step-job.ts";

const MOST_CHARS_IN_COMMAND = 200;

export interface AgentOutcome extends Pick<StepResult, "session" | "refused"> {
  ending: Ending;
  message: string;
}

/** Throws only if the agent could not be started. */
export async function runStepAgent(
  job: StepJob,
  step: Step,
  { lock, log, secrets }: OpenRun,
  variables: Environment,
  prompt: (launch: AgentLaunch) => string,
): Promise<AgentOutcome> {
  const { runAll, mayRun, ...command } = agentCommand(job, step, variables);
  const inputFor = (isResumed: boolean) => secrets.mask(prompt({ runAll, mayRun, isResumed }));
  const launch = { ...job.launch, timeoutMs: job.timeoutMs, budgetUsd: step.context.left_usd, secrets, log };
  const start = (argv: string[], input: string, resumedUsage?: AuthorSession["usage"]) =>
    runAgent(lock, runMarker(job.id), { ...launch, command: { ...command, argv }, input, resumedUsage });

  const earlier = sessionToResume(job, step);
  const argv = earlier && clientOf(command.argv)?.resume?.(command.argv, {
    id: earlier.id,
    cwd: command.cwd,
    isSameFolder: earlier.tree === job.offer.tree,
    prompt: inputFor(true),
  });
  let answer = argv && await start(argv, inputFor(true), earlier.usage);
  if (!answer || ["failed", "stalled"].includes(answer.ending.outcome)) {
    const wasted = answer?.ending;
    answer = await start(command.argv, inputFor(false));
    for (const key of ["cost_usd", "tokens"] as const) {
      if (wasted?.[key]) answer.ending[key] = wasted[key] + (answer.ending[key] ?? 0);
    }
  }

  const { ending, finalMessage: message } = answer;
  const session = { ...answer.session, run: job.id, tree: job.offer.tree, briefing: briefingOf(job, step) };
  const isResumable = step.context.kind === "work" && ending.outcome === "ok" && v.is(authorSession, session);
  return { ending, message, session: isResumable ? session : undefined, refused: refusedIn(job.log, ending) };
}

/** Only that of the very last work step: a later one has changed the files, or used more of the session. */
function sessionToResume(job: StepJob, step: Step): AuthorSession | undefined {
  const { kind, history, taskState: { session } } = step.context;
  const isLatest = session?.run === history.findLast((past) => past.kind === "work")?.run;
  return kind === "work" && isLatest && session?.briefing === briefingOf(job, step) ? session : undefined;
}

/** Changes with whatever a resumed session is not told again: who it is, its task, and the plan's settings. */
function briefingOf({ agent, revision, launch }: StepJob, { context: { title, text } }: Step): string {
  return hashOfText(JSON.stringify([agent, launch!.command.argv[0], revision, title, text]));
}

/** A shell call that is an error of the tool itself, and has no exit code, was never run. */
function refusedIn(log: string, { denied }: Ending): string[] | undefined {
  if (!denied) return undefined;
  const entries = new Transcript().add(readFileSync(log));
  const neverRun = entries.flatMap((entry) =>
    entry.kind === "tool_result" && entry.failed && !entry.output.startsWith("Exit code") ? [entry.id] : []
  );
  return entries.flatMap((entry) =>
    entry.kind === "tool" && /bash|shell/i.test(entry.name) && neverRun.includes(entry.id)
      ? [oneLine(entry.input, MOST_CHARS_IN_COMMAND)]
      : []
  );
}
