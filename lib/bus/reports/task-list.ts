// Listing tasks without reading through history.
import * as v from "valibot";
import { iso } from "../../base/time.ts";
import type { Param, Tx } from "../../store/store.ts";
import { resolveAddress } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";
import { scan } from "../operation.ts";
import { planOfQueue } from "../plans/rows.ts";
import { agentName, label, wholeNumber } from "../schemas.ts";
import { allQueues, TASK_STATES, type TaskRow, type TaskState } from "../tasks/rows.ts";
import { searchTasks } from "./task-search.ts";

const MOST_TASKS = 100_000;
const SUMMARY_CHARS = 160;

export interface TaskFilter {
  agent?: string;
  state?: TaskState;
  /** Only together with a state. */
  outsidePlans?: true;
}

/** The latest pushed tasks that match, oldest first. */
export const tasks = scan({
  input: v.object({
    agent: v.optional(agentName),
    state: v.optional(v.picklist(TASK_STATES, `must be one of ${TASK_STATES.join(", ")}`)),
    search: v.optional(label),
    limit: v.optional(wholeNumber(1, MOST_TASKS), 30),
  }),
  access: "paired",
  mode: "scan",
  async run(turns, { agent: address, state, search, limit }) {
    const filterIn = async (tx: Tx, caller: Caller) => ({
      agent: address && await resolveAddress(tx, caller, address),
      state,
    });
    let found: Awaited<ReturnType<typeof summarise>> = [];
    if (search === undefined) {
      found = await turns.read(async (tx, caller) =>
        summarise(tx, await latestTasks(tx, await filterIn(tx, caller), limit + 1))
      );
    } else {
      const keep = async (tx: Tx, task: TaskRow) => found.push(...await summarise(tx, [task])) <= limit;
      await searchTasks(turns, search, await turns.read(filterIn), keep);
    }
    return { items: found.slice(0, limit).reverse(), more: found.length > limit };
  },
});

/** Newest first. */
export async function latestTasks(tx: Tx, filter: TaskFilter, limit: number): Promise<TaskRow[]> {
  const { agent, state } = filter;
  if (state === undefined) return select(tx, filter, limit);
  // The indexes on a state are ordered within one queue, so each queue that has such a task is asked in turn.
  const found: TaskRow[][] = [];
  for (const queue of await allQueues(tx)) {
    if (queue[state] === 0 || (agent ?? queue.agent) !== queue.agent) continue;
    if (filter.outsidePlans && planOfQueue(queue.agent) !== undefined) continue;
    found.push(await select(tx, { ...filter, agent: queue.agent }, Math.min(limit, queue[state])));
  }
  return found.flat().sort((a, b) => b.seq - a.seq).slice(0, limit);
}

export async function summarise(tx: Tx, rows: TaskRow[]) {
  const items = [];
  for (const task of rows) {
    const { opening } = (await tx.get<{ opening: string }>(
      `SELECT SUBSTR(payload, 1, ${SUMMARY_CHARS}) AS opening FROM payloads WHERE task_seq = ?`,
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
      summary: opening.replace(/\s+/g, " ").trim(),
    });
  }
  return items;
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
