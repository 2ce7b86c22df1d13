// Adds a task to a queue. The same push may be repeated, so that a caller who lost the reply can try again.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import type { Tx } from "../../store/store.ts";
import { identityOf, resolveAddress, resolveAuthor } from "../agents/addresses.ts";
import { applyFallbacks } from "../budgets/fallback.ts";
import type { Caller } from "../caller.ts";
import { journal, readEvents } from "../journal.ts";
import { requireAccepted } from "../machines/senders.ts";
import { operation } from "../operation.ts";
import { isOwnedQueue, refuseOwnedTask } from "../queue-owner.ts";
import {
  agentName,
  filledText,
  MAX_DEPENDENCIES,
  MAX_TEXT_BYTES,
  taskId,
  taskIds,
  wholeNumber,
} from "../schemas.ts";
import { dependantsOf, dependenciesOf, moveDependants } from "./dependencies.ts";
import { createTask } from "./lifecycle.ts";
import { cancelTask } from "./reroute.ts";
import { refuseSelfReview } from "./reviews.ts";
import { findTask, isSettled, payloadOf, requireTask, type TaskRow } from "./rows.ts";
import { obstacleTo } from "./why.ts";

// Not in the schema, since a repeated push is compared only in what it gives.
const DEFAULT_PRIORITY = 1;
const DEFAULT_MAX_ATTEMPTS = 3;

export const push = operation({
  input: v.object({
    agent: agentName,
    task_id: taskId,
    payload: filledText(MAX_TEXT_BYTES),
    priority: v.optional(wholeNumber(-1e9, 1e9)),
    max_attempts: v.optional(wholeNumber(1, 1e6)),
    sender: v.optional(agentName),
    after: v.optional(taskIds, []),
    review_of: v.optional(taskIds, []),
    replaces: v.optional(taskId),
  }),
  access: { ownsTask: "replaces", actsAs: "sender" },
  mode: "write",
  async run(tx, caller, input) {
    const agent = await resolveAddress(tx, caller, input.agent);
    const earlier = await findTask(tx, input.task_id);
    if (earlier) {
      await requireSamePush(tx, caller, earlier, { ...input, agent });
      return receipt(tx, caller, earlier, true);
    }
    const from = input.sender ?? await identityOf(tx, caller);
    const sender = from === undefined ? null : await resolveAuthor(tx, caller, from);
    await requireAccepted(tx, caller, agent, sender);
    const needs = await requireTasks(tx, caller, [...input.after, ...input.review_of]);
    const replaced = input.replaces === undefined ? undefined : await requireTask(tx, caller, input.replaces);
    const task = await createTask(tx, {
      id: input.task_id,
      queue: agent,
      payload: input.payload,
      sender,
      sender_machine: caller.machine ?? null,
      priority: input.priority ?? DEFAULT_PRIORITY,
      max_attempts: input.max_attempts ?? DEFAULT_MAX_ATTEMPTS,
      needs: needs.map((need) => ({ task: need, isReview: input.review_of.includes(need.id) })),
      replaces: replaced?.id,
    });
    if (replaced) await replaceTask(tx, caller, replaced, task);
    if (replaced || input.review_of.length > 0) await refuseSelfReview(tx, task, agent);
    await applyFallbacks(tx);
    return receipt(tx, caller, await requireTask(tx, caller, task.id), false);
  },
});

async function requireTasks(tx: Tx, caller: Caller, ids: string[]): Promise<TaskRow[]> {
  const distinct = new Set(ids);
  if (distinct.size > MAX_DEPENDENCIES) {
    throw new BusError(
      "invalid",
      `a task may depend on ${MAX_DEPENDENCIES} tasks at most. Put a task in between.`,
    );
  }
  const tasks = [];
  for (const id of distinct) tasks.push(await requireTask(tx, caller, id));
  return tasks;
}

async function replaceTask(tx: Tx, caller: Caller, old: TaskRow, replacement: TaskRow): Promise<void> {
  refuseOwnedTask(caller, old, "replaced");
  // Its agent loses the task, and those of its dependants get the replacement's result as an input.
  for (const { agent } of caller.checksSenders ? [old, ...await dependantsOf(tx, old)] : []) {
    await requireAccepted(tx, caller, agent, replacement.sender);
  }
  await moveDependants(tx, old, replacement);
  if (!isSettled(old)) return cancelTask(tx, caller, old, replacement.id);
  // Not through `changeTask`: a settled task keeps the time at which it settled.
  await tx.run("UPDATE tasks SET replaced_by = ? WHERE seq = ?", replacement.id, old.seq);
  await journal(tx, "replace", old, { replaced_by: replacement.id });
}

async function receipt(tx: Tx, caller: Caller, task: TaskRow, repeated: boolean) {
  return {
    task_id: task.id,
    agent: task.agent,
    pushed_to: task.pushed_to,
    state: task.state,
    repeated,
    /** Why the task is stalled, if it is. */
    obstacle: await obstacleTo(tx, caller, task),
  };
}

interface Repeat {
  /** The agent's full name. */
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
async function requireSamePush(tx: Tx, caller: Caller, task: TaskRow, repeat: Repeat): Promise<void> {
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

/** Whether the first push had `--replaces id`. True if the journal cannot say, being pruned or from format 1. */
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
