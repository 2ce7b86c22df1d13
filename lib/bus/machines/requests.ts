// A call whose reply may have been lost is sent again under the same key, and gets the first reply.
import { MINUTE } from "../../base/time.ts";
import type { Reader, Tx } from "../../store/store.ts";
import type { Caller } from "../caller.ts";
import type { Mode } from "../operation.ts";
import { requirePaired } from "./machines.ts";

/** Clients stop trying well before this. */
export const REPLY_KEPT = 15 * MINUTE;

const keyOf = ({ machine, request }: Caller) => `${machine ?? ""} ${request}`;

export function earlierReply(tx: Reader, caller: Caller): Promise<{ reply: string } | undefined> {
  return tx.get("SELECT reply FROM requests WHERE id = ?", keyOf(caller));
}

export async function atMostOnce<T>(tx: Tx, caller: Caller, mode: Mode, work: () => Promise<T>): Promise<T> {
  if (caller.request === undefined || mode === "renew" || mode === "dry-run") return work();
  const earlier = await earlierReply(tx, caller);
  if (earlier) {
    await requirePaired(tx, caller);
    return JSON.parse(earlier.reply).value;
  }
  const value = await work();
  if (!tx.writable) return value;
  const id = keyOf(caller);
  tx.send("INSERT INTO requests (id, at, reply) VALUES (?, ?, ?)", [id, tx.now, JSON.stringify({ value })]);
  // Keys are random, so one write in sixteen sweeps.
  if (id.endsWith("0")) tx.send("DELETE FROM requests WHERE at < ?", [tx.now - REPLY_KEPT]);
  return value;
}
