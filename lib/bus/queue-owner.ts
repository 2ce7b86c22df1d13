// A queue may belong to something other than an agent, as each plan has one. The bus stores its tasks and runs, and
// leaves every decision about them to the owner. Such a queue's name has a colon, which no agent's name can have.
import type { BusError } from "../base/errors.ts";
import type { Tx } from "../store/store.ts";
import type { Action, Reason } from "./causes.ts";

/** The reasons that an owner gives for where a task is. The owner adds them to this interface. */
export interface OwnerCauses extends Record<never, never> {}

/** A task, with the queue that it is in. */
export interface OwnedTask {
  seq: number;
  id: string;
  agent: string;
}

/** The part of the owner's work that one run does. */
export interface OwnedStep {
  kind: string;
  /** Called once the run is closed. `report` is its keeper's word on the end, or null if the keeper died. */
  end(ending: { blameless: boolean; report: string | null }): Promise<void>;
}

/** The owner, as it answers one caller. */
export interface QueueOwner {
  /** Why a task cannot be claimed, published or the like. */
  refusal(task: OwnedTask, action: string): BusError;
  explain(tx: Tx, task: OwnedTask): Promise<Reason<OwnerCauses> & { action: Action; stalled: boolean }>;
  stepOf(tx: Tx, run: string): Promise<OwnedStep | undefined>;
  /** Whether it has a step for this agent now. */
  wants(tx: Tx, agent: string): Promise<boolean>;
  /** What it has yet to finish, with the agents that each needs. */
  unfinished(tx: Tx): Promise<{ name: string; revision: string; agents: string[] }[]>;
  /** The queues that `prune` must leave whole, since they are in use or were changed after `cutoff`. */
  keptQueues(tx: Tx, cutoff: number): Promise<string[]>;
  /** Called once `prune` has removed a task. */
  forget(tx: Tx, task: OwnedTask): Promise<void>;
}

export function isOwnedQueue(queue: string): boolean {
  return queue.includes(":");
}

/** Throws if the task's queue has an owner, such as a plan. */
export function refuseOwnedTask(caller: { queueOwner?: QueueOwner }, task: OwnedTask, action: string): void {
  if (isOwnedQueue(task.agent)) throw caller.queueOwner!.refusal(task, action);
}
