import type { Tx } from "../store/store.ts";
import { TIMED_LEASES } from "./due.ts";
import { handOver } from "./handover.ts";
import { endLease } from "./leases.ts";
import { checkAllCaps } from "./spending.ts";
import type { TaskRow } from "./task-rows.ts";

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
