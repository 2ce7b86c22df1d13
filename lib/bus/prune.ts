// Deletes old tasks, messages, runs and events, in batches of one short transaction each. The `spending` table is
// left alone, since budgets are summed from it.
import * as v from "valibot";
import { HOUR, NEVER, toMs } from "../base/time.ts";
import type { Tx } from "../store/store.ts";
import { allAgents } from "./agents/addresses.ts";
import { journal, lastEventSeq } from "./journal.ts";
import { operation, requireWrite } from "./operation.ts";
import { isOwnedQueue, type QueueOwner } from "./queue-owner.ts";
import { allOpenRuns } from "./runs/rows.ts";
import { flag, positive, sequence } from "./schemas.ts";
import { isSettled, type TaskRow, uncountTask } from "./tasks/rows.ts";

const TABLES = ["tasks", "messages", "runs", "events"] as const;
const BATCH = 250;
const AGE = "must be a time in seconds, from 0 to 100 years";

export type Pruned = Record<(typeof TABLES)[number], number>;

/** One batch: the next rows of a table with `seq` under `below`. Those older than `cutoff` may be deleted. */
interface Sweep {
  owner: QueueOwner;
  tx: Tx;
  below: number;
  cutoff: number;
  dryRun: boolean;
  removed: Pruned;
}

const progress = v.object({
  table: v.picklist(TABLES),
  below: positive,
  cutoff: v.number(),
  removed: v.object({ tasks: sequence, messages: sequence, runs: sequence, events: sequence }),
});

export type PruneProgress = v.InferOutput<typeof progress>;

/** Does one batch. Call it again with `from: next` until `next` is null; `removed` is the total so far. */
export const prune = operation({
  input: v.object({
    older_than_seconds: v.pipe(v.number(AGE), v.minValue(0, AGE), v.maxValue(100 * 365 * 86400, AGE)),
    dry_run: flag,
    from: v.optional(progress),
  }),
  access: "admin",
  mode: "read",
  async run(tx, caller, input): Promise<{ removed: Pruned; next: PruneProgress | null }> {
    if (!input.dry_run) requireWrite(tx);
    const start = { table: TABLES[0], below: NEVER, cutoff: tx.now - toMs(input.older_than_seconds) };
    const { table, below, cutoff } = input.from ?? start;
    const removed = { tasks: 0, messages: 0, runs: 0, events: 0, ...input.from?.removed };
    const sweep = { tasks: sweepTasks, messages: sweepMessages, runs: sweepRuns, events: sweepEvents }[table];
    const seen = await sweep({
      tx,
      owner: caller.queueOwner!,
      below,
      cutoff,
      dryRun: input.dry_run,
      removed,
    });
    if (seen.length === BATCH) return { removed, next: { table, below: seen.at(-1)!.seq, cutoff, removed } };
    const following = TABLES[TABLES.indexOf(table) + 1];
    if (following) return { removed, next: { table: following, below: NEVER, cutoff, removed } };
    if (!input.dry_run && TABLES.some((name) => removed[name] > 0)) {
      await journal(tx, "prune", { agent: null }, removed);
    }
    return { removed, next: null };
  },
});

/** Reads a batch, newest first, so that a task's dependants have usually been deleted before it. */
function batchOf<Row>({ tx, below }: Sweep, select: string): Promise<(Row & { seq: number })[]> {
  return tx.all(`${select} WHERE x.seq < ? ORDER BY x.seq DESC LIMIT ${BATCH}`, below);
}

async function removeRows(sweep: Sweep, table: keyof Pruned, rows: { seq: number }[]): Promise<void> {
  sweep.removed[table] += rows.length;
  if (sweep.dryRun) return;
  for (const { seq } of rows) await sweep.tx.run(`DELETE FROM ${table} WHERE seq = ?`, seq);
}

async function sweepTasks(sweep: Sweep) {
  const { tx, cutoff, dryRun } = sweep;
  const batch = await batchOf<TaskRow>(sweep, "SELECT * FROM tasks x");
  const openRuns = await allOpenRuns(tx);
  const keptQueues = new Set(await sweep.owner.keptQueues(tx, cutoff));
  const isOver = (task: TaskRow) =>
    isSettled(task) && task.updated_at < cutoff && !keptQueues.has(task.agent) &&
    !openRuns.some((run) => run.id === task.run_id);
  const newestEvent = await lastEventSeq(tx);
  const gone = new Set<number>();
  for (const task of batch.filter(isOver)) {
    const dependants = gone.has(task.seq) ? [] : await mightStillRun(tx, task);
    if (!dependants.every(isOver)) continue;
    // Its dependants go with it, so that none can be requeued without its input. A dry run counts them later.
    for (const doomed of dryRun ? [task] : [task, ...dependants]) {
      if (!gone.has(doomed.seq)) await removeTask(sweep, doomed, newestEvent);
      gone.add(doomed.seq);
    }
  }
  return batch;
}

/** The tasks downstream that are not done. Even a failed or cancelled one can be requeued. */
function mightStillRun(tx: Tx, task: TaskRow): Promise<TaskRow[]> {
  return tx.all<TaskRow>(
    `WITH RECURSIVE downstream (seq) AS (
       SELECT task_seq FROM dependencies WHERE needs_seq = ?
       UNION SELECT d.task_seq FROM downstream u CROSS JOIN tasks t CROSS JOIN dependencies d
         WHERE t.seq = u.seq AND t.state <> 'done' AND d.needs_seq = t.seq
     ) SELECT t.* FROM downstream u CROSS JOIN tasks t WHERE t.seq = u.seq AND t.state <> 'done'`,
    task.seq,
  );
}

async function removeTask(sweep: Sweep, task: TaskRow, newestEvent: number): Promise<void> {
  const { tx } = sweep;
  const history = await tx.all<{ seq: number }>("SELECT seq FROM events WHERE task_seq = ?", task.seq);
  await removeRows(sweep, "events", history.filter(({ seq }) => seq !== newestEvent));
  await removeRows(sweep, "tasks", [task]);
  if (sweep.dryRun) return;
  // The newest event is kept. Unlink it, since a later task may get this task's number.
  await tx.run("UPDATE events SET task_seq = NULL WHERE task_seq = ?", task.seq);
  for (const table of ["payloads", "results", "dependencies", "declines"]) {
    await tx.run(`DELETE FROM ${table} WHERE task_seq = ?`, task.seq);
  }
  await tx.run("DELETE FROM dependencies WHERE needs_seq = ?", task.seq);
  await uncountTask(tx, task);
  if (isOwnedQueue(task.agent)) await sweep.owner.forget(tx, task);
}

async function sweepMessages(sweep: Sweep) {
  const batch = await batchOf<{ at: number; recipient: string }>(
    sweep,
    "SELECT seq, at, recipient FROM messages x",
  );
  const cursors = new Map((await allAgents(sweep.tx)).map((agent) => [agent.name, agent.read_seq]));
  const read = batch.filter(({ seq, at, recipient }) =>
    at < sweep.cutoff && seq <= (cursors.get(recipient) ?? 0)
  );
  await removeRows(sweep, "messages", read);
  return batch;
}

async function sweepRuns(sweep: Sweep) {
  const { tx } = sweep;
  const batch = await batchOf<{ id: string; ended_at: number | null }>(
    sweep,
    "SELECT seq, id, ended_at FROM runs x",
  );
  // A dead task names its last run's log, and late work is credited to the run that claimed it.
  const named = await tx.all<{ run_id: string }>(
    `SELECT run_id FROM tasks WHERE state = 'dead' AND run_id IS NOT NULL
     UNION ALL SELECT run_id FROM tasks WHERE state = 'queued' AND run_id IS NOT NULL`,
  );
  const needed = new Set(named.map((task) => task.run_id));
  // The loop breaker counts the last hour's runs.
  const cutoff = Math.min(sweep.cutoff, tx.now - HOUR);
  const old = batch.filter((run) => (run.ended_at ?? NEVER) < cutoff && !needed.has(run.id));
  await removeRows(sweep, "runs", old);
  return batch;
}

/** Deletes old events, except a task's, which go with the task, and the newest, from whose number waits go on. */
async function sweepEvents(sweep: Sweep) {
  const batch = await batchOf<{ at: number; task_seq: number | null }>(
    sweep,
    "SELECT seq, at, task_seq FROM events x",
  );
  const newest = await lastEventSeq(sweep.tx);
  const old = batch.filter(({ seq, at, task_seq }) =>
    at < sweep.cutoff && task_seq === null && seq !== newest
  );
  await removeRows(sweep, "events", old);
  return batch;
}
