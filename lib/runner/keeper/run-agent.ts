// Runs an agent's command, and reads from its output how it ended.
import { rmSync } from "node:fs";
import { messageOf } from "../../base/errors.ts";
import { beginningOf } from "../../base/words.ts";
import { hasFlag, withOptions } from "../../clients/common.ts";
import { clientOf } from "../../clients/list.ts";
import { clipMiddle, MAX_MESSAGE_BYTES } from "../../clients/output/clip.ts";
import type { SessionOptions, SessionState } from "../../clients/output/session-state.ts";
import { writePrivateFile } from "../../project/folders.ts";
import type { Secrets } from "../../project/secrets.ts";
import { type Ending, execute, type Execution, type Owner } from "../process/execute.ts";
import { type Command, endTree } from "../process/process-tree.ts";
import { Tail } from "../process/tail.ts";
import { ClientWatch } from "./client-watch.ts";
import { guard } from "./guarded-command.ts";
import { type AgentLaunch, runMarker } from "./job.ts";
import type { RunLog } from "./run-files.ts";
import type { RunLock } from "./run-lock.ts";
import { leaveVariables } from "./run-variables.ts";

/** `execute` for a command that may start an AI client. It adds iab's restrictions, and `watch` reads the output. */
export async function executeClient(
  owner: Owner,
  marker: string,
  watch: ClientWatch,
  { command, input, onOutput, ...execution }: Execution,
): Promise<Ending> {
  let guarded;
  try {
    // For some clients the command line depends on the prompt, so all of it is needed first.
    if (typeof input !== "string" && clientOf(command.argv)?.passAsText) {
      input = (await Array.fromAsync(input)).join("");
    }
    guarded = guard(command, typeof input === "string" ? input : undefined);
    return await execute(owner, marker, {
      ...execution,
      command: guarded.command,
      input: typeof input === "string" ? guarded.input : input,
      overdue: watch.overdue,
      onOutput(chunk, stream) {
        watch.add(chunk, stream);
        onOutput(chunk, stream);
      },
    });
  } finally {
    guarded?.removeFiles();
    watch.close();
  }
}

interface AgentRun extends AgentLaunch, Pick<SessionOptions, "resumedUsage"> {
  input: string;
  secrets: Secrets;
  log: RunLog;
  /** What is left to spend. A client that takes a budget is given it. */
  budgetUsd?: number;
}

/**
 * Runs the agent of a keeper's run: logs its output, and reports its progress to the bus. `finalMessage` is the
 * client's last message, or the standard output of any other command. Throws only if it could not be started.
 */
export async function runAgent(
  lock: RunLock,
  marker: string,
  { log, input, promptFile, resumedUsage, price, budgetUsd, ...run }: AgentRun,
): Promise<{ ending: Ending; finalMessage: string; session: SessionState["session"] }> {
  if (promptFile) writePrivateFile(promptFile, input);
  const removeVariables = leaveVariables(run.command.env);
  const watch = new ClientWatch(run.command, run.idleTimeoutMs, { resumedUsage, price });
  const { state } = watch;
  const [head, tail] = [new Tail(MAX_MESSAGE_BYTES), new Tail(MAX_MESSAGE_BYTES)];
  // The bus checks the budget at the agent's next claim, so it is told at once when one of these changes.
  const costFacts = () => `${state.usage.cost_usd} ${state.costIsLate} ${state.streamed}`;
  let reported = costFacts();
  const onOutput: Execution["onOutput"] = (chunk, stream) => {
    log.write(chunk);
    if (costFacts() !== reported) lock.renewSoon();
    reported = costFacts();
    if (stream === "stderr") return;
    const room = MAX_MESSAGE_BYTES - head.total;
    head.add(chunk.subarray(0, room));
    tail.add(chunk.subarray(room));
  };
  lock.progress = () => watch.progress();
  // A client keeps its budget by its own prices, not the roster's.
  const command = budgetUsd === undefined || price ? run.command : withBudget(run.command, budgetUsd);
  const execution = { ...run, command, input: promptFile ? "" : input, onOutput };
  const exit = await executeClient(lock, marker, watch, execution).finally(() => {
    removeVariables();
    if (promptFile) rmSync(promptFile, { force: true });
    // Other commands may follow in this run. Keep reporting the agent's cost, but no longer its silence.
    const cost_lags = (state.costIsLate && (state.isOpen || state.usage.cost_usd === undefined)) || undefined;
    lock.progress = () => ({ ...state.usage, cost_lags });
  });
  if (state.costIsLate) lock.renewSoon();
  const stdout = () => clipMiddle(Buffer.concat([head.bytes(), tail.bytes()]).toString(), MAX_MESSAGE_BYTES);
  const ending = watch.explain(exit);
  const isSpent = command !== run.command && ending.outcome === "failed" && ending.cost_usd! >= budgetUsd!;
  return {
    ending: isSpent
      ? { ...ending, outcome: "stopped", detail: "it has spent what was left of the budget" }
      : ending,
    session: state.session,
    finalMessage: state.message ?? (state.outputIsEvents ? "" : stdout()),
  };
}

function withBudget(command: Command, usd: number): Command {
  const flag = clientOf(command.argv)?.output?.budgetFlag;
  if (!flag || hasFlag(command.argv, flag)) return command;
  return { ...command, argv: withOptions(command.argv, [flag, usd.toFixed(6)]) };
}

/** The ending of a run whose command could not be started. Any process that it did start is killed first. */
export async function notStarted(run: string, error: unknown, secrets: Secrets): Promise<Ending> {
  await endTree({ marker: runMarker(run) }, 0);
  return {
    outcome: "not_started",
    detail: beginningOf(secrets.mask(messageOf(error)), 1000).replace(/\.$/, ""),
  };
}
