// What time alone brings about. No daemon does it: whoever next looks at the bus does.
import { NEVER } from "../base/time.ts";
import type { Tx } from "../store/store.ts";
import { noteNoCapReached } from "./budgets/accounts.ts";
import { requireWrite } from "./operation.ts";

export const TIMED_LEASES = "FROM tasks WHERE state = 'claimed' AND run_id IS NULL";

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
  await (await import("./expiry.ts")).expire(tx);
}
