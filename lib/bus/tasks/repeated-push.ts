// A push may be repeated, so that a caller who lost the reply can try again. It never changes the task.
import { BusError } from "../../base/errors.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAuthor } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";
import { isOwnedQueue } from "../queue-owner.ts";
import { readEvents } from "../journal.ts";
import { dependenciesOf } from "./dependencies.ts";
import { findTask, isSettled, payloadOf, type TaskRow } from "./rows.ts";

interface Repeat {
  /** Resolved. */
  agent: string;
  payload: string;
  priority?: number;
  max_attempts?: number;
  sender?: string;
  after: string[];
  review_of: string[];
  replaces?: string;
}

/** Refuses a repeat that asks for something else than the first push did. What it leaves out is not compared. */
export async function requireSamePush(tx: Tx, caller: Caller, task: TaskRow, repeat: Repeat): Promise<void> {
  const difference = await differenceOf(tx, caller, task, repeat);
  if (!difference) return;
  throw new BusError(
    "conflict",
    `the id ${task.id} is taken by a ${task.state} task for ${task.agent} with ${difference}. ` +
      `Choose a new id${isOwnedQueue(task.agent) ? "" : `; add --replaces ${task.id} to supersede it`}.`,
  );
}

async function differenceOf(tx: Tx, caller: Caller, task: TaskRow, repeat: Repeat) {
  const { agent, priority = task.priority, max_attempts = task.max_attempts, sender, replaces } = repeat;
  if (agent !== task.pushed_to && agent !== task.agent) return "another target";
  if (await payloadOf(tx, task) !== repeat.payload) return "another payload";
  if (priority !== task.priority) return `the priority ${task.priority}`;
  if (max_attempts !== task.max_attempts) return `max_attempts ${task.max_attempts}`;
  if (sender !== undefined && await resolveAuthor(tx, caller, sender) !== task.sender) {
    return "another sender";
  }
  if (replaces !== undefined && !await mayHaveReplaced(tx, task, replaces)) {
    return `no --replaces ${replaces}`;
  }
  return await hasSameDependencies(tx, task, repeat) ? undefined : "another --after or --review-of";
}

/** The journal cannot say once it is pruned, or if it dates from format 1. */
async function mayHaveReplaced(tx: Tx, task: TaskRow, id: string): Promise<boolean> {
  const [first] = await readEvents(tx, "WHERE task_seq = ? ORDER BY seq LIMIT 1", task.seq);
  return first?.event !== "push" || first.data === null || first.data.replaces === id;
}

async function hasSameDependencies(tx: Tx, task: TaskRow, { after, review_of }: Repeat): Promise<boolean> {
  const asked = new Set([...after, ...review_of]);
  if (asked.size === 0) return true;
  // Dependencies may have been replaced since, and the repeat names them as they were pushed.
  const pushedAs = new Map<string, string>();
  for (const { event, data } of await readEvents(tx, "WHERE task_seq = ? ORDER BY seq", task.seq)) {
    if (event !== "replace") continue;
    if (data === null) return true;
    if ("needs" in data) pushedAs.set(data.needs, pushedAs.get(data.instead_of) ?? data.instead_of);
  }
  for (const need of await dependenciesOf(tx, task)) {
    const id = pushedAs.get(need.id) ?? need.id;
    if (!asked.delete(id) || review_of.includes(id) !== (need.is_review === 1)) return false;
  }
  // What a settled task needed may have been pruned.
  for (const id of asked) if (!isSettled(task) || await findTask(tx, id)) return false;
  return true;
}
