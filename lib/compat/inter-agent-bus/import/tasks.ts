// Converts the tasks and results of inter-agent-bus to iab's.
import { failureIn } from "../../../base/markers.ts";
import { isSharedQueue, nameProblem } from "../../../base/names.ts";
import { quoted } from "../../../base/words.ts";
import type { TaskStatus } from "../../../bus/tasks/rows.ts";
import type { Tx } from "../../../store/store.ts";
import { insertRows, pagesOf, type Row, type Staging } from "../../../import/staging.ts";

interface OldTask {
  seq: number;
  task_id: string;
  agent: string;
  status: string;
  priority: number | null;
  attempts: number | null;
  max_attempts: number | null;
  /** In microseconds. */
  created_at: number;
  claimed_at: number | null;
  lease_deadline: number | null;
  author: string | null;
  opening: string | null;
  published_at: number | null;
  /** The detail of its latest claim event, which is the only record of who took it from a shared queue. */
  claim: string | null;
  last_event_at: number | null;
}

const MOST_PRIORITY = 1e9;
const OLD_TASK = `x.rowid AS seq, x.task_id, ${[
  "agent",
  "status",
  "priority",
  "attempts",
  "max_attempts",
  "created_at",
  "claimed_at",
  "lease_deadline",
]}, author, opening, published_at,
  (SELECT detail FROM old_events e WHERE e.task_id = x.task_id AND event = 'claim' ORDER BY id DESC) AS claim,
  (SELECT MAX(at) FROM old_events e WHERE e.task_id = x.task_id) AS last_event_at`;

export async function convertTasks(staging: Staging, staged: Tx): Promise<void> {
  await fillGaps(staging, staged);
  // iab claims in the order of its row numbers, where inter-agent-bus goes by the time of the push.
  await staged.run(
    `CREATE TABLE ordered AS SELECT t.task_id, agent, status, priority, attempts, max_attempts, created_at, claimed_at,
       lease_deadline, author, SUBSTR(content, 1, 1000) AS opening, updated_at AS published_at
     FROM old_tasks t LEFT JOIN old_results r ON r.task_id = t.task_id ORDER BY created_at, t.rowid`,
  );
  for await (const rows of pagesOf(staged, "ordered", OLD_TASK)) {
    await insertRows(staged, "tasks", rows.map((row) => convertTask(row as unknown as OldTask, staging)));
  }
  const statements = [
    "DROP TABLE ordered",
    "INSERT INTO payloads (task_seq, payload) SELECT t.seq, payload FROM tasks t JOIN old_tasks ON task_id = t.id",
    // A task that is not settled keeps its old result as history, as it does here after a requeue.
    `INSERT INTO results (task_seq, attempt, author, status, forced, at, bytes, content)
     SELECT t.seq, t.attempts, CASE WHEN author = t.agent THEN COALESCE(holder, author) ELSE author END,
       CASE state WHEN 'done' THEN 'done' ELSE 'failed' END, t.attempts = 0, r.updated_at, OCTET_LENGTH(content), content
     FROM old_results r JOIN tasks t ON t.id = r.task_id ORDER BY r.updated_at, r.rowid`,
    "UPDATE tasks SET result_seq = (SELECT seq FROM results WHERE task_seq = tasks.seq) WHERE result_seq IS NOT NULL",
    // When inter-agent-bus renamed an agent, it did not update this table.
    `UPDATE old_declines SET agent = COALESCE((SELECT e.agent FROM old_events e WHERE event = 'rename'
       AND detail = 'was ' || old_declines.agent AND e.at >= old_declines.at ORDER BY id), agent)`,
    `INSERT OR IGNORE INTO declines (task_seq, agent, at, reason)
     SELECT t.seq, d.agent, at, reason FROM old_declines d JOIN tasks t ON t.id = d.task_id`,
  ];
  for (const statement of statements) await staged.run(statement);
}

/** Adds what iab requires: a result's task, a settled task's result, a task's payload. */
async function fillGaps(staging: Staging, staged: Tx): Promise<void> {
  const mend = async (how: string, statement: string) => {
    for (const { task_id } of await staged.all<{ task_id: string }>(`${statement} RETURNING task_id`)) {
      staging.note(`task ${task_id}`, how);
    }
  };
  await mend(
    "was only a result, and became a settled task in its author's queue",
    `INSERT INTO old_tasks (task_id, agent, payload, status, created_at)
     SELECT task_id, author, '(This result was published without a task.)', 'done', updated_at * 1000
     FROM old_results WHERE task_id NOT IN (SELECT task_id FROM old_tasks)`,
  );
  await mend(
    "was settled without a result, and got one that says so",
    `INSERT INTO old_results (task_id, author, content, updated_at)
     SELECT task_id, agent, '(This task was settled without a result.)', created_at / 1000
     FROM old_tasks WHERE status IN ('done', 'declined') AND task_id NOT IN (SELECT task_id FROM old_results)`,
  );
  await mend(
    "had an empty payload, and got one that says so",
    `UPDATE old_tasks SET payload = '(This task was pushed with an empty payload.)'
     WHERE TRIM(COALESCE(payload, ''), char(32, 9, 10, 13)) = ''`,
  );
}

function convertTask(old: OldTask, staging: Staging): Row {
  const note = (how: string) => staging.note(`task ${old.task_id}`, how);
  const state = stateOf(old, note);
  const hasResult = state === "done" || state === "failed";
  if (!hasResult && old.author !== null) note(`is ${state}, so its earlier result is kept only as history`);
  const priority = Math.min(Math.max(old.priority ?? 1, -MOST_PRIORITY), MOST_PRIORITY);
  if (priority !== (old.priority ?? 1)) note(`had the priority ${old.priority}, which became ${priority}`);
  const taker = / by (\S+)$/.exec(old.claim ?? "")?.[1];
  const holder = taker && isSharedQueue(old.agent) && !nameProblem(taker) ? taker : old.agent;
  if (hasResult && old.author === old.agent && holder !== old.agent) {
    note(`has ${holder}, who claimed it, as its author instead of the queue ${old.agent}`);
  }
  const attempts = Math.max(old.attempts ?? 0, Number(state === "claimed"));
  const [max_attempts, created_at] = [Math.max(old.max_attempts ?? 3, 1), Math.floor(old.created_at / 1000)];
  return {
    seq: old.seq,
    id: old.task_id,
    agent: old.agent,
    pushed_to: old.agent,
    state,
    priority,
    blockers: 0,
    attempts,
    max_attempts,
    last_attempt: Math.max(max_attempts, attempts + Number(state === "queued")),
    holder: state === "claimed" || (hasResult && attempts > 0) ? holder : null,
    // A lease that has run out is ended by the first transaction on the bus.
    lease_deadline: state === "claimed" ? old.lease_deadline ?? created_at : null,
    // The results are numbered afterwards.
    result_seq: hasResult ? 0 : null,
    created_at,
    updated_at: hasResult ? old.published_at : old.last_event_at ?? old.claimed_at ?? created_at,
  };
}

function stateOf({ status, opening }: OldTask, note: (how: string) => void): TaskStatus {
  if (status === "queued" || status === "claimed" || status === "dead" || status === "cancelled") {
    return status;
  }
  if (status === "done" && failureIn(opening ?? "") === undefined) return "done";
  if (status === "done") note("was done with a result that starts with ERROR:, which here is failed");
  else if (status === "declined") note("was declined, which here is failed");
  else note(`had the unknown status ${quoted(status)}, and became dead so that it can be requeued`);
  return status === "done" || status === "declined" ? "failed" : "dead";
}
