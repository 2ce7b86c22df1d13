// What becomes of a holder whose task is taken away.
import { BUS_NAME } from "../../base/names.ts";
import { MINUTE } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { identityOf } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";
import { sendNotification } from "../messages/mailbox.ts";
import { isOwnedQueue } from "../queue-owner.ts";
import { findRun, requestStop } from "../runs/rows.ts";
import type { TaskRow } from "./rows.ts";

/** How long a requeued task waits at most for the end of the run that it was taken from. */
export const STOP_WAIT = MINUTE;

/** `task` is as it was before. Returns whether a run holds it and has been asked to stop. */
export async function dismissHolder(
  tx: Tx,
  caller: Caller,
  task: TaskRow,
  cause: "cancelled" | "requeued" | "settled",
  actor?: string,
): Promise<boolean> {
  // A run that does this to its own task is not stopped: it knows already, and may have more to do.
  if (!mayBeAtWork(task) || task.run_id === caller.run) return false;
  if (task.holder !== (actor ?? await identityOf(tx, caller))) {
    await tellHolder(tx, task, cause === "settled" ? `settled by ${actor}` : cause);
  }
  const run = task.run_id === null ? undefined : await findRun(tx, task.run_id);
  if (run) await requestStop(tx, run, { cause, task_id: task.id });
  return run !== undefined;
}

/** A timed lease can run out while its holder works on. One that was taken in a run cannot. */
export function mayBeAtWork({ state, holder, run_id, result_seq }: TaskRow): boolean {
  return state === "claimed" || (holder !== null && run_id === null && result_seq === null);
}

/** In fixed words, names and ids only. A plan's steps are stopped instead, and read no messages. */
export async function tellHolder(tx: Tx, { id, agent, holder }: TaskRow, fate: string): Promise<void> {
  if (isOwnedQueue(agent)) return;
  const message = `task ${id} was ${fate}, so your claim is void. Stop working on it. See: iab show ${id}`;
  await sendNotification(tx, { recipient: holder!, author: BUS_NAME, message, wake: false });
}
