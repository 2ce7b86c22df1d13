// A signal is something that waits for an agent: a task that it could claim, or an unread message.
import * as v from "valibot";
import { isSharedQueue } from "../../base/names.ts";
import { iso } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentRow, resolveWatched } from "../agents/addresses.ts";
import { spentAccount } from "../budgets/accounts.ts";
import { operation } from "../operation.ts";
import { callersRun } from "../runs/rows.ts";
import { agentName } from "../schemas.ts";
import {
  countOffered,
  offerTo,
  oldestOffered,
  type Taker,
  takerOf,
  type TaskOffer,
} from "../tasks/offers.ts";
import { queueOf, readyCount } from "../tasks/rows.ts";

const MOST_IDS = 50;
const MOST_WATCHED = 100;
const MARK_RULE = "must be the since of an earlier reply, such as 12:3";

export const SIGNAL_KINDS = ["task", "notification", "any"] as const;
export const signalInputs = {
  agent: agentName,
  on: v.optional(v.picklist(SIGNAL_KINDS, "must be task, notification or any"), "any"),
  /** A cursor. Older tasks and messages are ignored. */
  since: v.optional(v.pipe(v.string(MARK_RULE), v.regex(/^\d{1,15}:\d{1,15}$/, MARK_RULE))),
};

/** Input for watching several agents. Shared queues are checked on behalf of the first real agent. */
export const manySignalInputs = {
  agents: v.pipe(
    v.array(agentName),
    v.minLength(1, "names nobody"),
    v.maxLength(MOST_WATCHED, `names over ${MOST_WATCHED} agents`),
  ),
  on: signalInputs.on,
  since: signalInputs.since,
};

export interface Signals {
  signalled: boolean;
  agent: string;
  tasks: string[];
  task_count: number;
  oldest_task_at: string | null;
  notifications: number;
  broadcasts: number[];
  /** Unread messages that were sent with `--wake`. */
  wake_notifications: number;
  wake_broadcasts: number[];
  /** A cursor for the next call: the latest event and message numbers. */
  since: string;
}

interface Asked {
  on: (typeof SIGNAL_KINDS)[number];
  inRun: boolean;
  since?: string;
  taker?: Taker;
}

export const signals = operation({
  input: v.object(signalInputs),
  access: "paired",
  mode: "read",
  run: async (tx, caller, { agent, ...asked }) =>
    Object.values((await manySignals.run(tx, caller, { agents: [agent], ...asked })).by)[0]!,
});

export const manySignals = operation({
  input: v.object(manySignalInputs),
  access: "paired",
  mode: "read",
  async run(tx, caller, { agents: addresses, on, since }) {
    const agents = [];
    for (const address of addresses) agents.push(await resolveWatched(tx, caller, address));
    const [inRun, own] = [!!await callersRun(tx, caller), agents.find(({ name }) => !isSharedQueue(name))];
    const found = [];
    for (const agent of agents) {
      const taker = await takerOf(tx, caller, agent.name, own?.name);
      found.push(await signalsOf(tx, agent, { on, inRun, since, taker }));
    }
    const by = Object.fromEntries(found.map((snapshot) => [snapshot.agent, snapshot]));
    return { signalled: found.some(({ signalled }) => signalled), by, since: found[0]!.since };
  },
});

export async function signalsOf(
  tx: Tx,
  agent: AgentRow,
  { on, inRun, since, taker = { name: agent.name, isNamed: false } }: Asked,
): Promise<Signals> {
  const queue = await queueOf(tx, agent.name);
  const offer = await offerTo(tx, agent.name, taker, inRun);
  const claimable = queue.queued === 0 || await spentAccount(tx, taker.name)
    ? 0
    : isSharedQueue(agent.name)
    ? await countOffered(tx, offer)
    : inRun
    ? await readyCount(tx, queue)
    : queue.queued;
  const tasks = claimable === 0 ? [] : await tx.all<{ id: string }>(
    `SELECT t.id ${offer.from} ORDER BY t.priority DESC, t.seq LIMIT ${MOST_IDS}`,
    ...offer.params,
  );
  const end = (await tx.get<Mark>(
    "SELECT COALESCE((SELECT MAX(seq) FROM events), 0) AS event, COALESCE((SELECT MAX(seq) FROM messages), 0) AS message",
  ))!;
  const mark = since === undefined ? undefined : readMark(since, end);
  const hasTask = claimable > 0 && (!mark || await wasQueuedAfter(tx, agent.name, offer, mark));
  const hasMessage = agent.unread > 0 && (!mark || await hasMessageAfter(tx, agent, mark));
  return {
    signalled: (on !== "notification" && hasTask) || (on !== "task" && hasMessage),
    agent: agent.name,
    tasks: tasks.map((task) => task.id),
    task_count: claimable,
    oldest_task_at: claimable === 0 ? null : iso(await oldestOffered(tx, offer)),
    notifications: agent.unread,
    ...await unreadKinds(tx, agent),
    since: `${end.event}:${end.message}`,
  };
}

/** A point in time, as the numbers of the latest event and message. Replies give it as `since`, such as `12:3`. */
interface Mark {
  event: number;
  message: number;
}

/** Parses `since`. A cursor beyond the journal's end, as after a restore, is ignored. */
function readMark(text: string, end: Mark): Mark | undefined {
  const [event, message] = text.split(":").map(Number) as [number, number];
  return event > end.event ? undefined : { event, message };
}

async function wasQueuedAfter(
  tx: Tx,
  queue: string,
  { from, params }: TaskOffer,
  mark: Mark,
): Promise<boolean> {
  return !!await tx.get(
    `SELECT 1 FROM events e WHERE e.agent = ? AND e.seq > ?
     AND e.event IN ('push', 'unblock', 'expire', 'requeue', 'handover', 'decline')
     AND EXISTS (SELECT 1 ${from} AND t.seq = e.task_seq) LIMIT 1`,
    queue,
    mark.event,
    ...params,
  );
}

async function hasMessageAfter(tx: Tx, { name, read_seq }: AgentRow, mark: Mark): Promise<boolean> {
  const after = Math.max(read_seq, mark.message);
  return !!await tx.get("SELECT 1 FROM messages WHERE recipient = ? AND seq > ? LIMIT 1", name, after);
}

async function unreadKinds(tx: Tx, { name, unread, read_seq }: AgentRow) {
  if (unread === 0) return { broadcasts: [], wake_notifications: 0, wake_broadcasts: [] };
  const from = "FROM messages WHERE recipient = ? AND seq > ?";
  const broadcasts = async (only: string) =>
    (await tx.all<{ id: number }>(
      `SELECT broadcast_id AS id ${from} AND broadcast_id IS NOT NULL ${only} ORDER BY seq LIMIT ${MOST_IDS}`,
      name,
      read_seq,
    )).map(({ id }) => id);
  const waking = await tx.get<{ count: number }>(
    `SELECT COUNT(*) AS count ${from} AND wake = 1 AND broadcast_id IS NULL`,
    name,
    read_seq,
  );
  return {
    broadcasts: await broadcasts(""),
    wake_notifications: waking!.count,
    wake_broadcasts: await broadcasts("AND wake = 1"),
  };
}
