// A keeper is the process that monitors a run, which is one launch of an agent or one step of a plan. It finishes the
// run even if the process that started it dies.
import { type Bus, persistently, untilAvailable } from "../../bus/client.ts";
import type { InputOf } from "../../bus/operations.ts";
import type { RunReport } from "../../bus/runs/rows.ts";
import type { WordedDecision } from "../../bus/wording/replies.ts";
import { secretsInVariables } from "../../project/secret-values.ts";
import { Secrets } from "../../project/secrets.ts";
import type { Ending } from "../process/execute.ts";
import { ownBirth } from "../process/process-table.ts";
import type { KeeperJob } from "./job.ts";
import { notStarted } from "./run-agent.ts";
import { RunLog } from "./run-files.ts";
import { RunLock } from "./run-lock.ts";

/** What the keeper lends to a run while it is open. */
export interface OpenRun {
  lock: RunLock;
  log: RunLog;
  secrets: Secrets;
}

/** The three things that differ between an agent's run on its queue and a step of a plan. */
export interface RunKind<Input> {
  /** Asks the bus to open the run. There is no `input` if it declines. */
  begin(
    keeper: Pick<InputOf<"beginRun">, "id" | "host" | "log" | "keeper_pid" | "keeper_birth">,
    stop: AbortSignal,
  ): Promise<{ input?: Input; decision?: WordedDecision }>;
  /** Prepares and runs the commands. It returns once all their processes are gone. */
  perform(input: Input, run: OpenRun): Promise<Ending>;
  /** Records the ending on the bus. It is called again after an outage. */
  close(ending: Ending): Promise<RunReport | undefined>;
}

/** What a keeper prints for each job: `begun`, and later `ended` if the run did begin. After an `error` it exits. */
export type KeeperNews =
  | { kind: "begun"; isOpen: boolean; decision?: WordedDecision }
  | { kind: "ended"; report?: RunReport }
  | { kind: "error"; message: string };

/** The whole path of a run. `stop` aborts when this process is asked to end. */
export async function keep<Input>(
  bus: Bus,
  job: KeeperJob,
  kind: RunKind<Input>,
  stop: AbortSignal,
  tell: (news: KeeperNews) => void,
): Promise<void> {
  // The bus learns this pid before any command starts, so that the run can be cleaned up if this process dies.
  const keeper = {
    id: job.id,
    host: job.host,
    log: job.log,
    keeper_pid: process.pid,
    keeper_birth: ownBirth(),
  };
  // Asking twice is safe: the bus knows the id, even if its first reply was lost.
  const { input, decision } = await untilAvailable(() => kind.begin(keeper, stop), stop);
  tell({ kind: "begun", isOpen: !!input, decision });
  if (!input) return;

  const lock = new RunLock(bus, job, stop);
  const secrets = new Secrets([...secretsInVariables(process.env), ...job.secrets]);
  let log: RunLog | undefined;
  let ending: Ending;
  try {
    log = new RunLog(job.log);
    ending = await kind.perform(input, { lock, log, secrets });
  } catch (error) {
    ending = await notStarted(job.id, error, secrets);
  } finally {
    await lock.release();
  }
  log?.close(ending.detail);
  tell({ kind: "ended", report: await persistently(() => kind.close(ending)) });
}

/** A job or a piece of news as one line of JSON. `node:readline` would also break a line at U+2028 and U+2029. */
export function toLine(value: KeeperJob | KeeperNews): string {
  return `${JSON.stringify(value).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`;
}
