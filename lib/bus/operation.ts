import type { GenericSchema, InferOutput } from "valibot";
import type { Tx } from "../store/store.ts";
import type { Caller } from "./caller.ts";

/** Which paired machines may call an operation. A key names the input that holds the agent, task or run. */
export type Access =
  | "paired"
  | "admin"
  /** The machine that the agent is bound to; an unbound agent becomes the caller's. */
  | { actsAs: string }
  /** The machine of the agent that holds the task. */
  | { holdsTask: string }
  /** The sender's machine, the target's, and admins. */
  | { ownsTask: string }
  /** The agent's machine and admins; admins alone when no agent is named. */
  | { controlsAgent: string }
  /** The machine of the run's agent, and admins. */
  | { controlsRun: string };

/**
 * - `read` starts without the write lock, and starts over with it if it calls `requireWrite`.
 * - `renew` is a write that is repeated anyway, and so is not worth waiting for the disk.
 * - `rehearse` is a write that is rolled back.
 */
export type Mode = "read" | "write" | "renew" | "rehearse";

export interface Operation<Schema extends GenericSchema = GenericSchema, Result = unknown> {
  input: Schema;
  access: Access | ((input: InferOutput<Schema>) => Access);
  mode: Mode;
  run(tx: Tx, caller: Caller, input: InferOutput<Schema>): Promise<Result>;
}

export function operation<Schema extends GenericSchema, Result>(definition: Operation<Schema, Result>) {
  return definition;
}

/** Thrown to the dispatcher, and never seen beyond it. */
export const WRITE_NEEDED = new Error("this read has something to write");

export function requireWrite(tx: Tx): void {
  if (!tx.writable) throw WRITE_NEEDED;
}
