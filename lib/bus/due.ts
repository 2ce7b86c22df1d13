// Applies what has come due: leases that have run out, delays and vendors' limits that are over, and budgets that
// renew. No daemon watches the clock, so every transaction does this first.
import { NEVER } from "../base/time.ts";
import type { Tx } from "../store/store.ts";
import { applyFallbacks } from "./budgets/fallback.ts";
import { checkAllCaps } from "./budgets/spending.ts";
import { requireWrite } from "./operation.ts";
import { endDueLimits } from "./runs/limits.ts";
import { endDelay, returnTask } from "./tasks/lifecycle.ts";
import type { TaskRow } from "./tasks/rows.ts";

const TIMED_LEASES = "FROM tasks WHERE state = 'claimed' AND run_id IS NULL";
const DEADLINES = `SELECT (SELECT MIN(lease_deadline) ${TIMED_LEASES}) AS lease,
  (SELECT MIN(not_before) FROM tasks WHERE not_before > 0) AS delay,
  (SELECT MIN(held_until) FROM limits) AS hold,
  (SELECT MIN(spent_until) FROM roster_terms WHERE spent_until IS NOT NULL) AS budget`;

/** When the next lease, delay or hold ends, or the next spent budget renews. */
export async function nextDeadline(tx: Tx): Promise<number> {
  const next = (await tx.get<Record<string, number | null>>(DEADLINES))!;
  return Math.min(...Object.values(next).map((time) => time ?? NEVER));
}

/** Ends the leases, delays and holds, and renews the budgets whose time has come. */
export async function applyDue(tx: Tx): Promise<void> {
  if (await nextDeadline(tx) > tx.now) return;
  requireWrite(tx);
  const ended = await tx.all<TaskRow>(
    `SELECT * ${TIMED_LEASES} AND lease_deadline <= ? ORDER BY lease_deadline, seq`,
    tx.now,
  );
  for (const task of ended) await returnTask(tx, task, { cause: "timeout" });
  const undelayed = await tx.all<TaskRow>(
    "SELECT * FROM tasks WHERE not_before <= ? ORDER BY not_before",
    tx.now,
  );
  for (const task of undelayed) await endDelay(tx, task);
  await endDueLimits(tx);
  await checkAllCaps(tx);
  await applyFallbacks(tx);
}
