// Listing tasks without reading through history.
import * as v from "valibot";
import { iso, toMs } from "../base/time.ts";
import { shortened } from "../base/words.ts";
import { resolveAddress } from "../bus/agents/addresses.ts";
import { scan, type ScanTurns } from "../bus/operation.ts";
import { agentName, flag, label, wholeNumber } from "../bus/schemas.ts";
import { allQueues, TASK_STATUSES, type TaskRow, tasksNumbered, type TaskStatus } from "../bus/tasks/rows.ts";
import { planOfQueue } from "../plans/state/tables.ts";
import type { Param, Tx } from "../store/store.ts";
import { costOfTask, spanSeconds } from "./costs.ts";
import { searchTasks } from "./task-search.ts";

const MOST_TASKS = 100_000;
const SUMMARY_CHARS = 160;

export interface TaskFilter {
  agent?: string;
  state?: TaskStatus;
  outsidePlans?: boolean;
}

/** The latest pushed tasks that match, oldest first. */
export const tasks = scan({
  input: v.object({
    agent: v.optional(agentName),
    state: v.optional(v.picklist(TASK_STATUSES, `must be one of ${TASK_STATUSES.join(", ")}`)),
    search: v.optional(label),
    /** Only those that changed within this time. */
    since_seconds: v.optional(spanSeconds),
    outside_plans: flag,
    limit: v.optional(wholeNumber(1, MOST_TASKS), 30),
    /** Also say how many match. A search then reads all of history. */
    count: flag,
  }),
  access: "paired",
  mode: "scan",
  async run(turns, { agent: address, state, search, since_seconds, outside_plans, limit, count }) {
    const { read } = turns;
    const { agent, since } = await read(async (tx, caller) => ({
      agent: address && await resolveAddress(tx, caller, address),
      since: since_seconds === undefined ? undefined : tx.now - toMs(since_seconds),
    }));
    const filter = { agent, state, outsidePlans: outside_plans };
    const matches = (task: ChangedTask) =>
      isWanted(filter, task.agent) && (state ?? task.state) === task.state && task.updated_at >= (since ?? 0);
    let items: Awaited<ReturnType<typeof summarise>> = [];
    let total = 0;
    if (search !== undefined) {
      await searchTasks(turns, search, filter, async (tx, task) => {
        if (matches(task) && ++total <= limit) items.push(...await summarise(tx, [task]));
        return count || total <= limit;
      });
    } else if (since !== undefined) {
      const changed = await changedTasks(turns, since, matches);
      total = changed.length;
      items = await read(async (tx) => summarise(tx, await tasksNumbered(tx, changed.slice(0, limit))));
    } else {
      await read(async (tx) => {
        const queues = (await allQueues(tx)).filter((queue) => isWanted(filter, queue.agent));
        for (const queue of queues) for (const each of state ? [state] : TASK_STATUSES) total += queue[each];
        items = await summarise(tx, await latestTasks(tx, filter, limit));
      });
    }
    return { items: items.reverse(), more: total > limit, ...count && { total } };
  },
});

/** Newest first. */
export async function latestTasks(tx: Tx, filter: TaskFilter, limit: number): Promise<TaskRow[]> {
  const { state } = filter;
  if (state === undefined && !filter.outsidePlans) return select(tx, filter, limit);
  // The indexes on a state are ordered within one queue, so each queue that has such a task is asked in turn.
  const found: TaskRow[][] = [];
  for (const queue of await allQueues(tx)) {
    const most = state ? Math.min(limit, queue[state]) : limit;
    if (most === 0 || !isWanted(filter, queue.agent)) continue;
    found.push(await select(tx, { ...filter, agent: queue.agent }, most));
  }
  return found.flat().sort((a, b) => b.seq - a.seq).slice(0, limit);
}

async function summarise(tx: Tx, rows: TaskRow[]) {
  const items = [];
  for (const task of rows) {
    const { opening } = (await tx.get<{ opening: string }>(
      `SELECT SUBSTR(payload, 1, ${SUMMARY_CHARS + 1}) AS opening FROM payloads WHERE task_seq = ?`,
      task.seq,
    ))!;
    items.push({
      task_id: task.id,
      agent: task.agent,
      status: task.state,
      priority: task.priority,
      attempts: task.attempts,
      sender: task.sender,
      created_at: iso(task.created_at),
      updated_at: iso(task.updated_at),
      lease_deadline: iso(task.lease_deadline),
      /** The payload's beginning, on one line. */
      summary: shortened(opening, SUMMARY_CHARS).replace(/\s+/g, " ").trim(),
      /** The beginning of a failed task's result. */
      error: task.state === "failed" ? await openingOfResult(tx, task) : null,
      ...await costOfTask(tx, task),
    });
  }
  return items;
}

function isWanted({ agent, outsidePlans }: TaskFilter, queue: string): boolean {
  return (agent ?? queue) === queue && !(outsidePlans && planOfQueue(queue) !== undefined);
}

export async function openingOfResult(tx: Tx, task: TaskRow): Promise<string> {
  const sql = `SELECT SUBSTR(content, 1, ${SUMMARY_CHARS + 1}) AS opening FROM results WHERE seq = ?`;
  return shortened((await tx.get<{ opening: string }>(sql, task.result_seq))!.opening, SUMMARY_CHARS);
}

function select(tx: Tx, { agent, state }: TaskFilter, limit: number): Promise<TaskRow[]> {
  // As expressions, the columns cannot tempt a planner into walking an agent's whole history in order to
  // find its few tasks in hand. The state is spelt out, since a partial index does not match a parameter.
  const inHand = state === "queued" || state === "claimed";
  const terms = ["1 = 1"];
  const params: Param[] = [];
  if (state !== undefined) terms.push(`t.state = '${state}'`);
  if (agent !== undefined) {
    terms.push(inHand ? "t.agent || '' = ?" : "t.agent = ?");
    params.push(agent);
  }
  return tx.all<TaskRow>(
    `SELECT t.* FROM tasks t WHERE ${terms.join(" AND ")} ORDER BY t.seq${inHand ? " + 0" : ""} DESC LIMIT ?`,
    ...params,
    limit,
  );
}

const BATCH_EVENTS = 2000;

type ChangedTask = Pick<TaskRow, "seq" | "agent" | "state" | "updated_at">;

/** The matching tasks that changed lately, latest pushed first. No index holds that time, so the journal is read. */
async function changedTasks(
  { read }: ScanTurns,
  since: number,
  matches: (task: ChangedTask) => boolean,
): Promise<number[]> {
  const found = new Set<number>();
  for (let below = Number.MAX_SAFE_INTEGER; below > 0;) {
    const rows = await read((tx) =>
      tx.all<{ event_seq: number; at: number } & (ChangedTask | { seq: null })>(
        `SELECT e.seq AS event_seq, e.at, t.seq, t.agent, t.state, t.updated_at
         FROM events e LEFT JOIN tasks t ON t.seq = e.task_seq
         WHERE e.seq < ? ORDER BY e.seq DESC LIMIT ${BATCH_EVENTS}`,
        below,
      )
    );
    for (const row of rows) if (row.seq !== null && matches(row)) found.add(row.seq);
    below = rows.length === BATCH_EVENTS && rows.at(-1)!.at >= since ? rows.at(-1)!.event_seq : 0;
  }
  return [...found].sort((a, b) => b - a);
}
