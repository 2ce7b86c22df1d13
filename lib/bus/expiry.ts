import type { Tx } from "../store/store.ts";
import { TIMED_LEASES } from "./due.ts";
import { handOver } from "./budgets/fallback.ts";
import { endLease } from "./tasks/leases.ts";
import { checkAllCaps } from "./budgets/spending.ts";
import type { TaskRow } from "./tasks/rows.ts";

/** Ends the leases and renews the budgets whose time has come. */
export async function expire(tx: Tx): Promise<void> {
  const ended = await tx.all<TaskRow>(
    `SELECT * ${TIMED_LEASES} AND lease_deadline <= ? ORDER BY lease_deadline, seq`,
    tx.now,
  );
  for (const task of ended) await endLease(tx, task, "the lease ran out");
  await checkAllCaps(tx);
  await handOver(tx);
}
