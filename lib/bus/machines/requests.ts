// Makes a retry safe. A call whose reply was lost is sent again under the same request key, and gets the first reply.
import { MINUTE } from "../../base/time.ts";
import { insertInto } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import type { Caller } from "../caller.ts";
import type { Mode } from "../operation.ts";
import { requirePaired } from "./machines.ts";

/** How long a reply is stored. Clients stop retrying well before this. */
export const REPLY_KEPT = 15 * MINUTE;

export async function atMostOnce<T>(tx: Tx, caller: Caller, mode: Mode, work: () => Promise<T>): Promise<T> {
  if (caller.request === undefined || mode === "renew" || mode === "dry-run") return work();
  const id = `${caller.machine ?? ""} ${caller.request}`;
  const earlier = await tx.get<{ reply: string }>("SELECT reply FROM requests WHERE id = ?", id);
  if (earlier) {
    await requirePaired(tx, caller);
    return JSON.parse(earlier.reply).value;
  }
  const value = await work();
  if (!tx.writable) return value;
  await tx.run(...insertInto("requests", { id, at: tx.now, reply: JSON.stringify({ value }) }));
  // Keys are random, so about one write in sixteen removes the old replies.
  if (id.endsWith("0")) await tx.run("DELETE FROM requests WHERE at < ?", tx.now - REPLY_KEPT);
  return value;
}
