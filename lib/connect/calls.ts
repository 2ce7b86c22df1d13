// Every call that a bus answers: its own, the plans' and the reports'.
import { BusError } from "../base/errors.ts";
import * as busCalls from "../bus/operation-table.ts";
import type { Operation, Scan } from "../bus/operation.ts";
import { planOperations } from "../plans/operations.ts";
import { statusOperations } from "../status/operations.ts";
import type { Wait } from "../bus/waits/waits.ts";

export const CALLS = { ...busCalls, ...planOperations, ...statusOperations };

export function definitionOf(name: string): Operation | Scan | Wait {
  const table: Record<string, unknown> = CALLS;
  if (Object.hasOwn(table, name)) return table[name] as Operation | Scan | Wait;
  throw new BusError("usage", `the bus has no operation ${name}. Upgrade iab.`);
}

export function isWait(name: string): boolean {
  return Object.hasOwn(CALLS, name) && !("mode" in definitionOf(name));
}

export function isScan(name: string): boolean {
  return Object.hasOwn(CALLS, name) && (definitionOf(name) as Scan).mode === "scan";
}
