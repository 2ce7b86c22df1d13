// What time alone brings about. No daemon does it: whoever next looks at the bus does.
import { NEVER } from "../base/time.ts";
import type { Tx } from "../store/store.ts";
import { checkAllCaps, noteNoCapReached } from "./budget-accounts.ts";
import { handOver } from "./handover.ts";
import { endLease } from "./leases.ts";
import { requireWrite } from "./operation.ts";
import type { TaskRow } from "./task-rows.ts";

const TIMED_LEASES = "FROM tasks WHERE state = 'claimed' AND run_id IS NULL";

/** When the next lease ends or the next spent budget renews. */
export async function nextDeadline(tx: Tx): Promise<number> {
  const next = await tx.get<{ lease: number | null; budget: number | null }>(
    `SELECT (SELECT MIN(lease_deadline) ${TIMED_LEASES}) AS lease,
       (SELECT MIN(spent_until) FROM budgets WHERE spent_until IS NOT NULL) AS budget`,
  );
  if (next?.budget === null) noteNoCapReached(tx);
  return Math.min(next?.lease ?? NEVER, next?.budget ?? NEVER);
}

export async function applyDue(tx: Tx): Promise<void> {
  if (await nextDeadline(tx) > tx.now) return;
  requireWrite(tx);
  const ended = await tx.all<TaskRow>(
    `SELECT * ${TIMED_LEASES} AND lease_deadline <= ? ORDER BY lease_deadline, seq`,
    tx.now,
  );
  for (const task of ended) await endLease(tx, task, "the lease ran out");
  await checkAllCaps(tx);
  await handOver(tx);
}
