import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import type { Tx } from "../../store/store.ts";
import { identityOf, resolveAddress, resolveAuthor } from "../agents/addresses.ts";
import { applyFallbacks } from "../budgets/fallback.ts";
import type { Caller } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { warningAbout } from "../reports/why.ts";
import {
  agentName,
  filledText,
  MAX_DEPENDENCIES,
  MAX_TEXT_BYTES,
  taskId,
  taskIds,
  wholeNumber,
} from "../schemas.ts";
import { moveDependants, REPLACED_BY } from "./dependencies.ts";
import { cancelTask } from "./reroute.ts";
import { refuseSelfReview } from "./reviews.ts";
import { countTask, findTask, isSettled, payloadOf, requireTask, type TaskRow } from "./rows.ts";

export const push = operation({
  input: v.object({
    agent: agentName,
    task_id: taskId,
    payload: filledText(MAX_TEXT_BYTES),
    priority: v.optional(wholeNumber(-1e9, 1e9), 1),
    max_attempts: v.optional(wholeNumber(1, 1e6), 3),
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
      const sameTarget = agent === earlier.pushed_to || agent === earlier.agent;
      if (sameTarget && await payloadOf(tx, earlier) === input.payload) {
        return receipt(tx, caller, earlier, true);
      }
      throw new BusError(
        "conflict",
        `the id ${earlier.id} is taken by a ${earlier.state} task for ${earlier.agent} with another ` +
          `${
            sameTarget ? "payload" : "target"
          }. Choose a new id; add --replaces ${earlier.id} to supersede it.`,
      );
    }
    const from = input.sender ?? await identityOf(tx, caller);
    const sender = from === undefined ? null : await resolveAuthor(tx, caller, from);
    const needs = await requireTasks(tx, caller, [...input.after, ...input.review_of]);
    const replaced = input.replaces === undefined ? undefined : await requireTask(tx, caller, input.replaces);
    const blockers = needs.filter((need) => need.state !== "done").length;
    const task = await insertTask(tx, {
      id: input.task_id,
      agent,
      pushed_to: agent,
      sender,
      sender_machine: caller.machine ?? null,
      state: blockers > 0 ? "blocked" : "queued",
      priority: input.priority,
      max_attempts: input.max_attempts,
      attempts: 0,
      last_attempt: input.max_attempts,
      blockers,
      created_at: tx.now,
      updated_at: tx.now,
    }, input.payload);
    for (const [ordinal, need] of needs.entries()) {
      await tx.run(
        "INSERT INTO dependencies (task_seq, needs_seq, ordinal, is_review) VALUES (?, ?, ?, ?)",
        task.seq,
        need.seq,
        ordinal,
        Number(input.review_of.includes(need.id)),
      );
    }
    const notes = [sender && `from ${sender}`, replaced && `replaces ${replaced.id}`];
    await journal(tx, "push", task, notes.filter(Boolean).join(", "));
    if (replaced) {
      await moveDependants(tx, replaced, task);
      if (isSettled(replaced)) await journal(tx, "replace", replaced, REPLACED_BY + task.id);
      else await cancelTask(tx, caller, replaced, REPLACED_BY + task.id);
    }
    if (replaced || input.review_of.length > 0) await refuseSelfReview(tx, task, agent);
    const moved = await applyFallbacks(tx);
    return receipt(tx, caller, moved ? await requireTask(tx, caller, task.id) : task, false);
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

const NEW_COLUMNS = [
  ...["id", "agent", "pushed_to", "sender", "sender_machine", "state", "priority"] as const,
  ...["max_attempts", "attempts", "last_attempt", "blockers", "created_at", "updated_at"] as const,
];
const INSERT_TASK = `INSERT INTO tasks (${NEW_COLUMNS}) VALUES (${NEW_COLUMNS.map(() => "?")})`;

type NewTask = Pick<TaskRow, (typeof NEW_COLUMNS)[number]>;

async function insertTask(tx: Tx, columns: NewTask, payload: string): Promise<TaskRow> {
  const seq = await tx.insert(INSERT_TASK, ...NEW_COLUMNS.map((name) => columns[name]));
  const task = { ...columns, seq, holder: null, lease_deadline: null, run_id: null, result_seq: null };
  await tx.run("INSERT INTO payloads (task_seq, payload) VALUES (?, ?)", seq, payload);
  await countTask(tx, task);
  return task;
}

async function receipt(tx: Tx, caller: Caller, task: TaskRow, repeated: boolean) {
  return {
    task_id: task.id,
    agent: task.agent,
    pushed_to: task.pushed_to,
    state: task.state,
    repeated,
    /** Set when the task will not move as things stand. */
    warning: await warningAbout(tx, caller, task),
  };
}
