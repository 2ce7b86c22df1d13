// Most of the time no cap is reached, and no vendor holds an agent. A transaction that has seen so need not ask again.
import type { Tx } from "../store/store.ts";

export const withNoCapReached = new WeakSet<Tx>();
export const withNobodyHeld = new WeakSet<Tx>();

export function isUnhindered(tx: Tx): boolean {
  return withNoCapReached.has(tx) && withNobodyHeld.has(tx);
}
