// One agent command of a run: its log, its progress on the bus, and what its output says about its end.
import { clipMiddle, MAX_MESSAGE_BYTES } from "../../clients/output/clip.ts";
import type { Secrets } from "../../project/secrets.ts";
import { ClientWatch } from "./client-watch.ts";
import type { Command } from "../process/process-tree.ts";
import { Tail } from "../process/tail.ts";
import { type Ending, execute, type Execution } from "./execute.ts";
import { guard } from "./guarded-command.ts";
import type { RunLog } from "./run-files.ts";
import { leaveVariables } from "./run-variables.ts";
import type { RunLock } from "./run-lock.ts";

export interface AgentRun {
  command: Command;
  input: string;
  timeoutMs: number;
  idleTimeoutMs?: number;
  limitExitCodes?: number[];
  secrets: Secrets;
  /** It is left open. */
  log: RunLog;
}

/**
 * `finalMessage` is what the client's output names as such, and otherwise standard output. Throws only if the
 * command could not be started.
 */
export async function runAgent(
  lock: RunLock,
  marker: string,
  { log, idleTimeoutMs, ...run }: AgentRun,
): Promise<{ ending: Ending; finalMessage: string }> {
  const { removeFiles, ...guarded } = guard(run.command, run.input);
  const removeVariables = leaveVariables(run.command.env);
  const watch = new ClientWatch(run.command, idleTimeoutMs);
  const { state } = watch;
  const [head, tail] = [new Tail(MAX_MESSAGE_BYTES), new Tail(MAX_MESSAGE_BYTES)];
  // What decides whether the next claim is allowed cannot wait for the next regular renewal.
  const urgentFacts = () => `${state.usage.cost_usd} ${state.costIsLate} ${state.streamed}`;
  const onOutput: Execution["onOutput"] = (chunk, stream) => {
    log.write(chunk);
    const before = urgentFacts();
    watch.add(chunk, stream);
    if (urgentFacts() !== before) lock.renewSoon();
    if (stream === "stderr") return;
    const room = MAX_MESSAGE_BYTES - head.total;
    head.add(chunk.subarray(0, room));
    tail.add(chunk.subarray(room));
  };
  lock.progress = () => watch.progress();
  const execution = { ...run, ...guarded, onOutput, overdue: watch.overdue };
  const exit = await execute(lock, marker, execution).finally(() => {
    removeVariables();
    removeFiles();
    watch.close();
    // A later command under this lock is neither silent nor unpriced on this one's account.
    const cost_lags = (state.costIsLate && (state.isOpen || state.usage.cost_usd === undefined)) ||
      undefined;
    lock.progress = () => ({ ...state.usage, cost_lags });
  });
  if (state.costIsLate) lock.renewSoon();
  const stdout = () => clipMiddle(Buffer.concat([head.bytes(), tail.bytes()]).toString(), MAX_MESSAGE_BYTES);
  return {
    ending: watch.explain(exit),
    finalMessage: state.message ?? (state.outputIsEvents ? "" : stdout()),
  };
}
