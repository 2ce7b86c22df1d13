// An operation is one call that the bus answers, in one transaction. It declares its input, who may call it, and
// whether it writes.
import type { GenericSchema, InferOutput } from "valibot";
import type { Tx } from "../store/store.ts";
import type { Caller } from "./caller.ts";

/** Which paired machines may call an operation. Each rule names the input that holds the agent, task or run. */
export type Access<Input = Record<string, unknown>> = "paired" | "admin" | {
  /** The sender's machine, the target's, and admins. */
  ownsTask?: keyof Input;
  /** The machine that the agent is bound to, or the caller's identity if none is named. An unbound one is bound. */
  actsAs?: keyof Input;
  /** As `actsAs`, but an unbound agent stays unbound. */
  readsAs?: keyof Input;
  /** As `actsAs`, for the caller's own name, to which the bus may still add a workspace. */
  identifiesAs?: keyof Input;
  /** Any machine, unless the other inputs would change the record of another machine's agent. */
  registers?: keyof Input;
  /** The machine of the agent that holds the task. */
  holdsTask?: keyof Input;
  /** The agent's machine and admins; admins alone when no agent is named. */
  controlsAgent?: keyof Input;
  /** The machine of the run's agent, and admins. */
  controlsRun?: keyof Input;
};

/** What every call declares: its input, and who may make it. */
export interface Guarded<Schema extends GenericSchema = GenericSchema> {
  input: Schema;
  access: Access<InferOutput<Schema>> | ((input: InferOutput<Schema>) => Access<InferOutput<Schema>>);
}

/**
 * - `read` starts without the write lock, and starts over with it if it calls `requireWrite`.
 * - `renew` is a write that is repeated anyway, and so is not worth waiting for the disk.
 * - `dry-run` is a write that is rolled back.
 */
export type Mode = "read" | "write" | "renew" | "dry-run";

export interface Operation<Schema extends GenericSchema = GenericSchema, Result = unknown>
  extends Guarded<Schema> {
  mode: Mode;
  run(tx: Tx, caller: Caller, input: InferOutput<Schema>): Promise<Result>;
}

export function operation<Schema extends GenericSchema, Result>(definition: Operation<Schema, Result>) {
  return definition;
}

/** A read that may be too long for one transaction, such as a search. It takes many short ones. */
export interface Scan<Schema extends GenericSchema = GenericSchema, Result = unknown>
  extends Guarded<Schema> {
  mode: "scan";
  run(turns: ScanTurns, input: InferOutput<Schema>): Promise<Result>;
}

/** How a scan does each short piece of its work. Scans take turns, so that they do not hold up other calls. */
export interface ScanTurns {
  read<T>(work: (tx: Tx, caller: Caller) => Promise<T>): Promise<T>;
  compute<T>(work: () => T): Promise<Awaited<T>>;
}

export function scan<Schema extends GenericSchema, Result>(definition: Scan<Schema, Result>) {
  return definition;
}

/** Thrown by a read that finds something to write. The dispatcher then runs it again with the write lock. */
export const WRITE_NEEDED = new Error("this read has something to write");

export function requireWrite(tx: Tx): void {
  if (!tx.writable) throw WRITE_NEEDED;
}
