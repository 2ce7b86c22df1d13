import * as v from "valibot";
import type { Tx } from "../../store/store.ts";
import { flag, label } from "../schemas.ts";
import { operation } from "../operation.ts";
import { LISTENER_LEASE } from "../agents/presence.ts";

/** Says that a supervisor is up, or has left, so that `why` can tell. */
export const reportSupervisor = operation({
  input: v.object({ id: label, host: label, leaving: flag }),
  access: "paired",
  mode: "renew",
  async run(tx, _caller, { id, host, leaving }) {
    await tx.run("DELETE FROM supervisors WHERE id = ? OR expires_at <= ?", id, tx.now);
    if (!leaving) {
      await tx.run(
        "INSERT INTO supervisors (id, host, expires_at) VALUES (?, ?, ?)",
        id,
        host,
        tx.now + LISTENER_LEASE,
      );
    }
    return { id };
  },
});

export async function supervisedHosts(tx: Tx): Promise<string[]> {
  const rows = await tx.all<{ host: string }>(
    "SELECT DISTINCT host FROM supervisors WHERE expires_at > ?",
    tx.now,
  );
  return rows.map((row) => row.host).sort();
}
