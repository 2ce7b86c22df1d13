import { insertInto } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { findAgent, updateAgent } from "../agents/addresses.ts";
import { toMicro } from "../budgets/accounts.ts";
import type { LaunchSignal } from "../causes.ts";
import { journal } from "../journal.ts";
import { endDelay, takeTask } from "../tasks/lifecycle.ts";
import { delayedTasks, queueOf, readyCount, type TaskRow } from "../tasks/rows.ts";
import { LOCK_LEASE, openRunsOf, type RunData, type RunRow } from "./rows.ts";

export interface NewRun
  extends Pick<RunRow, "id" | "agent" | "host" | "keeper_pid" | "keeper_birth" | "log"> {
  /** The run is for this task alone, and holds it from the start. */
  task?: TaskRow;
  /** The id of that task, or of another job that the run is for alone. */
  subject?: string;
  /** False if the run is not to claim that task. */
  takesLease?: boolean;
  signal: LaunchSignal;
  timeoutMs: number;
  estimateUsd?: number;
}

/** Records a new run in the agent's lowest free slot. The caller has checked that there is room. */
export async function openRun(
  tx: Tx,
  { task, subject = task?.id, takesLease = true, signal, timeoutMs, estimateUsd, ...run }: NewRun,
): Promise<void> {
  const { id, agent, host } = run;
  const open = await openRunsOf(tx, agent);
  const gap = open.findIndex((other, index) => other.slot !== index);
  const data: RunData = {
    signal,
    launched_before: subject ? undefined : (await findAgent(tx, agent))?.launched_seq,
  };
  const timeout_at = tx.now + timeoutMs;
  await tx.run(...insertInto("runs", {
    id,
    agent,
    host,
    task_id: subject ?? null,
    slot: gap < 0 ? open.length : gap,
    reason: "",
    data: JSON.stringify(data),
    for_tasks: Number(signal.tasks > 0),
    started_at: tx.now,
    lock_until: tx.now + LOCK_LEASE,
    timeout_at,
    keeper_pid: run.keeper_pid,
    keeper_birth: run.keeper_birth,
    log: run.log,
    estimate_micro: toMicro(estimateUsd),
  }));
  await journal(tx, "wake", { agent }, { phase: "start", run: id, host, signal });
  await updateAgent(tx, agent, { last_seen: tx.now, launch_fault: null });
  if (task && takesLease) await takeTask(tx, task, { holder: agent, run: { id, timeout_at }, seconds: 0 });
  if (subject) return;
  // An ordinary run reads the agent's messages, so those that wait now ask for no further launch.
  const latest = "COALESCE((SELECT MAX(seq) FROM messages WHERE recipient = ?), launched_seq)";
  await tx.run(`UPDATE agents SET launched_seq = ${latest} WHERE name = ?`, agent, agent);
  // Only a person's wake begins a run for tasks that are all delayed.
  if (signal.tasks > 0 && await readyCount(tx, await queueOf(tx, agent)) === 0) {
    for (const delayed of await delayedTasks(tx, agent)) await endDelay(tx, delayed);
  }
}
