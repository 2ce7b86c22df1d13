// Delays the next try after a fruitless run, which is one that had work and settled none of it.
import { MINUTE, SECOND } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentRow, updateAgent } from "../agents/addresses.ts";
import { changeTask, delayedTasks, queueOf } from "../tasks/rows.ts";
import { CLOCK_SLACK } from "./rows.ts";

const BACKOFF_STEPS = [30 * SECOND, 15 * MINUTE, 60 * MINUTE, 360 * MINUTE];

/** The pause after the nth fruitless try in a row, counting from 1. */
export function backoffMs(tries: number): number {
  return BACKOFF_STEPS[Math.min(tries, BACKOFF_STEPS.length) - 1] ?? 0;
}

/** When the agent's back-off ends. A time further ahead than any back-off came from a wrong clock, and is ignored. */
export function backoffEnd({ backoff_until, fruitless_runs }: AgentRow, now: number): number {
  return backoff_until > now + backoffMs(fruitless_runs) + CLOCK_SLACK ? 0 : backoff_until;
}

/**
 * Decides whether the agent has to wait after a fruitless run. `left` are the run's unfinished tasks, which are
 * already delayed. One failing task is blamed on the task. The agent waits if it took no task, or a second one fails.
 */
export async function backOff(tx: Tx, agent: AgentRow, left: string[]): Promise<void> {
  const suspect = agent.suspect_task ?? left[0];
  if (suspect !== undefined && left.includes(suspect) && agent.fruitless_runs === 0) {
    return await updateAgent(tx, agent.name, { suspect_task: suspect });
  }
  const until = tx.now + backoffMs(agent.fruitless_runs + 1);
  await updateAgent(tx, agent.name, { fruitless_runs: agent.fruitless_runs + 1, backoff_until: until });
  // The next run should try a task that has not failed yet. It may be healthy, and if the agent is broken, no
  // one task loses all its attempts.
  const delayed = await delayedTasks(tx, agent.name);
  if ((await queueOf(tx, agent.name)).queued === delayed.length) return;
  for (const task of delayed) {
    await changeTask(tx, task, { not_before: Math.max(task.not_before!, until + backoffMs(1)) });
  }
}

/** Ends the agent's back-off, or every agent's if `agent` is null. */
export async function endBackoff(tx: Tx, agent: string | null): Promise<void> {
  const reset = "UPDATE agents SET fruitless_runs = 0, backoff_until = 0, suspect_task = NULL";
  await (agent === null ? tx.run(reset) : tx.run(`${reset} WHERE name = ?`, agent));
}
