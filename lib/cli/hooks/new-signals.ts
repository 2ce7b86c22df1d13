// A signal lasts until it is taken, so whatever acts once per signal has to tell new ones from old.
import { monotonicMs, SECOND, sleep } from "../../base/time.ts";
import type { SIGNAL_KINDS, Signals } from "../../bus/waits/signals.ts";
import { type Bus, journalEnd } from "../../bus/client.ts";

const RECENT_EVENTS = 500;
const QUEUEING_EVENTS = ["push", "unblock", "expire", "requeue", "handover"];
// Time alone can bring a signal about without an event, as when a budget period starts.
const LOOK_AGAIN_SECONDS = 30;
const PAUSE_ON_A_BUSY_BUS = 100;

export interface SignalQuery {
  agent: string;
  on?: (typeof SIGNAL_KINDS)[number];
}

/** Takes the keys of all that waits now, and says whether any is one that it has not had before. */
export type Ledger = (keys: string[]) => boolean;

export function ledgerInMemory(): Ledger {
  let known = new Set<string>();
  return (keys) => {
    const isNew = keys.some((key) => !known.has(key));
    known = new Set(keys);
    return isNew;
  };
}

export async function lookForNew(bus: Bus, query: SignalQuery, ledger: Ledger) {
  for (;;) {
    const seq = await journalEnd(bus);
    const signals = await bus.call("signals", query);
    if (!signals.signalled) return { signals, seq, isNew: ledger([]) };
    const { items } = await bus.call("events", { agent: signals.agent, limit: RECENT_EVENTS });
    // Something reached the agent between the reads, so they may not describe the same moment.
    if (items.some((event) => event.seq > seq)) continue;
    return { signals, seq, isNew: ledger(keysOf(signals, items, query)) };
  }
}

/** Resolves to undefined when the time is up or `stop` aborts. */
export async function waitForNew(
  bus: Bus,
  query: SignalQuery & { timeoutSeconds?: number; intervalSeconds?: number },
  ledger: Ledger,
  stop: AbortSignal,
): Promise<Signals | undefined> {
  const { agent, on, timeoutSeconds = Infinity, intervalSeconds } = query;
  const deadline = monotonicMs() + timeoutSeconds * SECOND;
  while (!stop.aborted) {
    const { signals, seq, isNew } = await lookForNew(bus, { agent, on }, ledger);
    if (isNew) return signals;
    const timeout_seconds = Math.min((deadline - monotonicMs()) / SECOND, LOOK_AGAIN_SECONDS);
    if (timeout_seconds <= 0) break;
    if (signals.signalled) {
      // An agent that leaves a signal waiting does not count as listening, so a supervisor may step in.
      await bus.call("waitEvents", { since_seq: seq, limit: 1, timeout_seconds }, stop);
      await sleep(PAUSE_ON_A_BUSY_BUS, stop);
    } else {
      await bus.call("waitSignal", { agent, on, timeout_seconds, interval_seconds: intervalSeconds }, stop);
    }
  }
  return undefined;
}

/** A task's key is the event that queued it, so one that comes back to the queue is new again. */
function keysOf(
  { tasks, task_count, notifications, broadcasts }: Signals,
  events: { seq: number; event: string; task_id: string | null }[],
  { on }: SignalQuery,
): string[] {
  const mayWait = (id: string | null) => task_count > tasks.length || tasks.includes(id ?? "");
  const queued = events.filter(({ event, task_id }) => QUEUEING_EVENTS.includes(event) && mayWait(task_id));
  const notified = notifications > broadcasts.length ? events.filter(({ event }) => event === "notify") : [];
  const keys = [
    ...on === "notification" ? [] : queued.map(({ seq }) => `task-${seq}`),
    ...on === "task" ? [] : notified.slice(-1).map(({ seq }) => `message-${seq}`),
    ...on === "task" ? [] : broadcasts.map((id) => `broadcast-${id}`),
  ];
  // What waits may be older than the events that were read.
  return [...keys, "anything"];
}
