import type { GenericSchema, InferOutput } from "valibot";
import type { Tx } from "../store/store.ts";
import type { Caller } from "./caller.ts";

/** Which paired machines may call an operation. Each rule names the input that holds the agent, task or run. */
export type Access<Input = Record<string, unknown>> = "paired" | "admin" | {
  /** The sender's machine, the target's, and admins. */
  ownsTask?: keyof Input;
  /** The machine that the agent is bound to, or the caller's identity if none is named. An unbound one is bound. */
  actsAs?: keyof Input;
  /** The same, but it binds nothing. */
  readsAs?: keyof Input;
  /** As `actsAs`, for an identity that has yet to gain its workspace. */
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

/** What operations and waits have in common. */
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

/** A read that may be too long for one transaction. It takes many short ones, and ends with its caller. */
export interface Scan<Schema extends GenericSchema = GenericSchema, Result = unknown>
  extends Guarded<Schema> {
  mode: "scan";
  run(turns: ScanTurns, input: InferOutput<Schema>): Promise<Result>;
}

/** Each runs one short piece of work, when it is this scan's turn. */
export interface ScanTurns {
  read<T>(work: (tx: Tx, caller: Caller) => Promise<T>): Promise<T>;
  compute<T>(work: () => T): Promise<Awaited<T>>;
}

export function scan<Schema extends GenericSchema, Result>(definition: Scan<Schema, Result>) {
  return definition;
}

/** Thrown to the dispatcher, and never seen beyond it. */
export const WRITE_NEEDED = new Error("this read has something to write");

export function requireWrite(tx: Tx): void {
  if (!tx.writable) throw WRITE_NEEDED;
}
