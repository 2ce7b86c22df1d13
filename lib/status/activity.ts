// The recent past, for drawing: each list is the tail of a table, of a bounded length.
import * as v from "valibot";
import { DAY, HOUR, iso, toMs } from "../base/time.ts";
import { shortened } from "../base/words.ts";
import type { Tx } from "../store/store.ts";
import { type JournalEvent, readEvents } from "../bus/journal.ts";
import { operation } from "../bus/operation.ts";
import { allOpenRuns, presentRun, type RunRow } from "../bus/runs/rows.ts";
import {
  claimedTasks,
  headOfQueue,
  isSettled,
  type QueueRow,
  type TaskRow,
  type TaskStatus,
} from "../bus/tasks/rows.ts";
import { spanSeconds } from "./costs.ts";
import { latestTasks } from "./task-list.ts";

const TAIL = { tasks: 30, claims: 100, messages: 30 };
const MESSAGE_CHARS = 2000;
const MOST_NODES = 60;
const TIMELINE_TAIL = { events: 5000, runs: 1000 };

export interface ClaimSpan {
  task_id: string;
  agent: string;
  started_at: string;
  ended_at: string | null;
  outcome: "claimed" | "done" | "failed" | "expired" | "cancelled";
}

interface GraphNode {
  task_id: string;
  agent: string;
  status: TaskStatus;
}

/** The claims and runs of a span: by default, of the day that ends with the latest claim. */
export const timeline = operation({
  input: v.object({ since_seconds: v.optional(spanSeconds) }),
  access: "paired",
  mode: "read",
  async run(tx, _caller, { since_seconds }) {
    const events = (await readEvents(tx, `ORDER BY seq DESC LIMIT ${TIMELINE_TAIL.events}`)).reverse();
    const [claims, runs] = [await claimSpans(tx, events), await recentRuns(tx)];
    const latest = claims.reduce((most, claim) => Math.max(most, Date.parse(claim.started_at)), 0) || tx.now;
    const wanted = iso(since_seconds === undefined ? latest - DAY : tx.now - toMs(since_seconds));
    const readFrom = [
      events.length === TIMELINE_TAIL.events ? events[0]!.at : wanted,
      runs.length >= TIMELINE_TAIL.runs ? runs.at(-1)!.started_at : wanted,
    ];
    const since = [wanted, ...readFrom].sort().at(-1)!;
    const isWithin = ({ ended_at }: { ended_at: string | null }) => ended_at === null || ended_at >= since;
    return {
      since,
      /** Whether there is work from before `since`. */
      earlier: since > wanted || !claims.every(isWithin) || !runs.every(isWithin),
      claims: claims.filter(isWithin),
      runs: runs.filter(isWithin).map(({ id, agent, outcome, started_at, ended_at }) => (
        { id, agent, outcome, started_at, ended_at }
      )),
    };
  },
});

export async function recentActivity(tx: Tx, queues: QueueRow[], claimed: TaskRow[]) {
  const latest = await latestTasks(tx, {}, TAIL.tasks);
  const current = [...claimed, ...await latestTasks(tx, { state: "blocked" }, MOST_NODES)];
  for (const { agent, queued } of queues) if (queued > 0) current.push(...await headOfQueue(tx, agent, 10));
  current.push(...latest.filter((task) => !isSettled(task) || task.updated_at > tx.now - HOUR));
  return {
    graph: await dependencyGraph(tx, current.slice(0, 2 * MOST_NODES)),
    messages: await recentMessages(tx),
  };
}

async function claimSpans(tx: Tx, events: JournalEvent[]): Promise<ClaimSpan[]> {
  const spans: ClaimSpan[] = [];
  const open = new Map<string, ClaimSpan>();
  const begin = (task_id: string, agent: string, started_at: string) => {
    const span: ClaimSpan = { task_id, agent, started_at, ended_at: null, outcome: "claimed" };
    spans.push(span);
    open.set(task_id, span);
  };
  for (const event of events) {
    if (event.task_id === null || event.agent === null) continue;
    if (event.event === "claim") begin(event.task_id, event.agent, event.at);
    const [span, outcome] = [open.get(event.task_id), endingOf(event)];
    if (!span || !outcome) continue;
    Object.assign(span, { ended_at: event.at, outcome });
    open.delete(event.task_id);
  }
  // A long claim may have begun before the journal's tail.
  for (const task of (await claimedTasks(tx)).filter(({ id }) => !open.has(id)).slice(0, TAIL.claims)) {
    const claim = await tx.get<{ at: number }>(
      "SELECT at FROM events WHERE task_seq = ? AND event = 'claim' ORDER BY seq DESC LIMIT 1",
      task.seq,
    );
    begin(task.id, task.holder!, iso(claim?.at ?? task.updated_at));
  }
  return spans;
}

function endingOf({ event, data }: JournalEvent): ClaimSpan["outcome"] | undefined {
  if (event === "publish") return data?.status;
  if (event === "step" && data?.phase === "end") {
    return ["finished", "passed", "approved", "merged"].includes(data.outcome) ? "done" : "failed";
  }
  if (event === "expire" || event === "decline") return "expired";
  return event === "cancel" || event === "requeue" ? "cancelled" : undefined;
}

async function recentRuns(tx: Tx) {
  const latest = await tx.all<RunRow>(`SELECT * FROM runs ORDER BY seq DESC LIMIT ${TIMELINE_TAIL.runs}`);
  const open = await allOpenRuns(tx);
  return [...open, ...latest.filter((run) => run.ended_at !== null)].map(presentRun);
}

/** Those of the tasks that need others, with what they need. */
async function dependencyGraph(tx: Tx, tasks: TaskRow[]) {
  const nodes = new Map<string, GraphNode>();
  const edges: { from: string; to: string; review: boolean }[] = [];
  let more = false;
  const admit = ({ id, agent, state }: TaskRow) => {
    if (nodes.has(id) || nodes.size < MOST_NODES) nodes.set(id, { task_id: id, agent, status: state });
    else more = true;
    return nodes.has(id);
  };
  for (const task of new Map(tasks.map((task) => [task.seq, task])).values()) {
    const needs = await tx.all<TaskRow & { is_review: number }>(
      `SELECT t.*, d.is_review FROM dependencies d CROSS JOIN tasks t WHERE d.task_seq = ? AND t.seq = d.needs_seq
       ORDER BY d.needs_seq LIMIT ${MOST_NODES}`,
      task.seq,
    );
    if (needs.length === 0 || !admit(task)) continue;
    for (const need of needs.filter(admit)) {
      edges.push({ from: need.id, to: task.id, review: need.is_review === 1 });
    }
  }
  return { nodes: [...nodes.values()], edges, more };
}

/** Notifications and announcements together. Reading them here moves no cursor. */
async function recentMessages(tx: Tx) {
  type Row = { seq: number; author: string; at: number; message: string; recipient?: string; topic?: string };
  const tail = (columns: string, table: string) =>
    tx.all<Row>(
      `SELECT seq, author, at, SUBSTR(message, 1, ${MESSAGE_CHARS + 1}) AS message, ${columns} FROM ${table}
       ORDER BY seq DESC LIMIT ${TAIL.messages}`,
    );
  const rows = [...await tail("recipient", "messages"), ...await tail("topic", "announcements")];
  return rows.sort((a, b) => b.at - a.at).slice(0, TAIL.messages).map((row) => ({
    seq: row.seq,
    author: row.author,
    recipient: row.recipient ?? null,
    topic: row.topic ?? null,
    at: iso(row.at),
    message: shortened(row.message, MESSAGE_CHARS),
    is_cut: row.message.length > MESSAGE_CHARS,
  }));
}
