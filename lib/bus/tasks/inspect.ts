// Reading tasks, queues and the journal.
import * as v from "valibot";
import { iso } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAddress } from "../agents/addresses.ts";
import { listPresence } from "../agents/presence.ts";
import { type JournalEvent, lastEventSeq, readEvents } from "../journal.ts";
import { operation } from "../operation.ts";
import { isOwnedQueue } from "../queue-owner.ts";
import { findRun, presentRun, type RunReport } from "../runs/rows.ts";
import { agentName, positive, sequence, taskId } from "../schemas.ts";
import { dependenciesOf } from "./dependencies.ts";
import { allQueues, payloadOf, requireTask, resultOf, type ResultRow } from "./rows.ts";
import { explainTask, isFinishedOrStuck, Refusal } from "./why.ts";

const LATEST_SETTLED = 50;
const LATEST_EVENTS = 100;
const LATEST_RUNS = 10;

export const result = operation({
  input: v.object({ task_id: taskId }),
  access: "paired",
  mode: "read",
  async run(tx, caller, input) {
    const task = await requireTask(tx, caller, input.task_id);
    const found = await resultOf(tx, task);
    if (!found) {
      const facts = { task_id: task.id, state: task.state, why: await explainTask(tx, caller, task) };
      throw new Refusal({ cause: "no_result", facts });
    }
    return {
      task_id: task.id,
      status: found.status,
      author: found.author,
      content: found.content,
      updated_at: iso(found.at),
    };
  },
});

/** Where a task stands, without its texts. */
export const progress = operation({
  input: v.object({ task_id: taskId }),
  access: "paired",
  mode: "read",
  async run(tx, caller, input) {
    const task = await requireTask(tx, caller, input.task_id);
    const { state, attempts, holder } = task;
    return {
      state,
      attempts,
      holder,
      needs_human: await isFinishedOrStuck(tx, task),
      seq: await lastEventSeq(tx),
    };
  },
});

export const show = operation({
  input: v.object({ task_id: taskId }),
  access: "paired",
  mode: "read",
  async run(tx, caller, input) {
    const task = await requireTask(tx, caller, input.task_id);
    const needs = await dependenciesOf(tx, task);
    const results = await tx.all<ResultRow>(
      "SELECT * FROM results WHERE task_seq = ? ORDER BY seq",
      task.seq,
    );
    const history = await latestEvents(tx, { task_seq: task.seq }, LATEST_EVENTS);
    return {
      task_id: task.id,
      agent: task.agent,
      status: task.state,
      explanation: await explainTask(tx, caller, task),
      sender: task.sender,
      pushed_to: task.pushed_to,
      priority: task.priority,
      attempts: task.attempts,
      max_attempts: task.max_attempts,
      attempts_left: Math.max(task.last_attempt - task.attempts, 0),
      holder: task.state === "claimed" ? task.holder : null,
      lease_deadline: iso(task.lease_deadline),
      run: task.run_id,
      created_at: iso(task.created_at),
      updated_at: iso(task.updated_at),
      after: needs.map((need) => need.id),
      review_of: needs.filter((need) => need.is_review === 1).map((need) => need.id),
      payload: await payloadOf(tx, task),
      answer: task.answer,
      /** Oldest first; those before a requeue stay. */
      results: results.map(({ attempt, author, status, forced, at, content }) => (
        { attempt, author, status, forced: forced === 1, at: iso(at), content }
      )),
      history,
      /** The latest runs that were for it, oldest first. */
      runs: await runsIn(tx, history),
    };
  },
});

export const state = operation({
  input: v.object({}),
  access: "paired",
  mode: "read",
  async run(tx, caller) {
    const queues = (await allQueues(tx)).filter(({ agent }) => !isOwnedQueue(agent));
    const settled = await tx.all<{ id: string }>(
      `SELECT t.id FROM results r CROSS JOIN tasks t WHERE t.seq = r.task_seq AND t.result_seq = r.seq
       ORDER BY r.seq DESC LIMIT ${LATEST_SETTLED}`,
    );
    const presence = await listPresence(tx, caller);
    return {
      agents: queues.map((queue) => queue.agent),
      queues: Object.fromEntries(queues.map(({ agent, waiting_since: _, ...counts }) => [agent, counts])),
      completed_tasks: settled.map((task) => task.id).reverse(),
      presence,
      models: Object.fromEntries(presence.flatMap(({ agent, model }) => model ? [[agent, model]] : [])),
    };
  },
});

/** The latest events; with `since_seq`, the first ones after it. Either way oldest first. */
export const events = operation({
  input: v.object({
    task_id: v.optional(taskId),
    agent: v.optional(agentName),
    limit: v.optional(positive, LATEST_EVENTS),
    since_seq: v.optional(sequence),
  }),
  access: "paired",
  mode: "read",
  async run(tx, caller, { task_id, limit, since_seq, ...input }) {
    const task_seq = task_id === undefined ? undefined : (await requireTask(tx, caller, task_id)).seq;
    const agent = input.agent && await resolveAddress(tx, caller, input.agent);
    return {
      items: await latestEvents(tx, { task_seq, agent }, limit, since_seq),
      seq: await lastEventSeq(tx),
    };
  },
});

/** The runs that claimed a task, or ended before they could, from its events. */
export function runIdsIn(history: JournalEvent[]): string[] {
  const ids = history.map(({ event, data }) =>
    (event === "claim" || event === "wake") && data && "run" in data && data.run
  );
  return [...new Set(ids.filter((id) => typeof id === "string"))];
}

async function runsIn(tx: Tx, history: JournalEvent[]): Promise<RunReport[]> {
  const runs = [];
  for (const id of runIdsIn(history).slice(-LATEST_RUNS)) runs.push(await findRun(tx, id));
  // Old runs may have been pruned.
  return runs.filter((run) => run !== undefined).map(presentRun);
}

async function latestEvents(
  tx: Tx,
  filter: { task_seq?: number; agent?: string },
  limit: number,
  since?: number,
) {
  const terms = Object.entries(filter).filter(([, value]) => value !== undefined);
  const rows = await readEvents(
    tx,
    `WHERE ${terms.map(([column]) => `${column} = ? AND `).join("")}seq > ?
     ORDER BY seq ${since === undefined ? "DESC" : "ASC"} LIMIT ?`,
    ...terms.map(([, value]) => value),
    since ?? 0,
    limit,
  );
  return since === undefined ? rows.reverse() : rows;
}
