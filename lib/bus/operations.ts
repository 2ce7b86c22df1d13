// Each front end, and the hub, reaches the bus only through these names.
import type { InferInput } from "valibot";
import { BusError } from "../base/errors.ts";
import * as operations from "./operation-table.ts";
import type { Operation, Scan } from "./operation.ts";
import * as waits from "./waits/wait-table.ts";
import type { Wait } from "./waits/waits.ts";

export { operations, waits };

type Table = typeof operations & typeof waits;
type Outputs = { [Name in keyof Table]: Awaited<ReturnType<Table[Name]["run"]>> };
export type CallName = keyof Table;
export type InputOf<Name extends CallName> = InferInput<Table[Name]["input"]>;
export type OutputOf<Name extends CallName> = Outputs[Name];

export function isWait(name: string): boolean {
  return Object.hasOwn(waits, name);
}

export function isScan(name: string): boolean {
  return Object.hasOwn(operations, name) && (definitionOf(name) as Operation | Scan).mode === "scan";
}

export function definitionOf(name: string): Operation | Scan | Wait {
  const table: Record<string, unknown> = isWait(name) ? waits : operations;
  if (Object.hasOwn(table, name)) return table[name] as Operation | Scan | Wait;
  throw new BusError("usage", `the bus has no operation ${name}. Upgrade iab.`);
}
