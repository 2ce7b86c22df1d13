// Calls that block until something happens. Each reads in a short transaction, and reads again when an event that
// concerns it is journaled.
import * as v from "valibot";
import { hasCode } from "../../base/errors.ts";
import { isSharedQueue, uniqueId } from "../../base/names.ts";
import { Alarm, monotonicMs, SECOND, toMs } from "../../base/time.ts";
import { listen, LISTENER_LEASE, listenerAccess, stopListening } from "../agents/presence.ts";
import type { JournalEvent } from "../journal.ts";
import type { Guarded, Operation } from "../operation.ts";
import { noteResultWait } from "../runs/stuck-runs.ts";
import { agentName, leaseSeconds, sequence, taskId, waitSeconds } from "../schemas.ts";
import { events, progress, result } from "../tasks/inspect.ts";
import { manySignalInputs, manySignals, signalInputs } from "./signals.ts";
import type { Watcher } from "./watcher.ts";

const RETRY_AFTER_OUTAGE = SECOND / 2;

export interface WaitContext {
  /** Runs an operation as the waiting caller, under that operation's own access rule. */
  call<Schema extends v.GenericSchema, Result>(
    operation: Operation<Schema, Result>,
    input: v.InferInput<Schema>,
  ): Promise<Result>;
  /** Runs after the reply has gone out, and before the bus closes. */
  afterReply(work: () => Promise<unknown>): void;
  watcher: Watcher;
  /** An aborted wait answers as if its time had run out. */
  signal?: AbortSignal;
}

export interface Wait<Schema extends v.GenericSchema = v.GenericSchema, Result = unknown>
  extends Guarded<Schema> {
  run(context: WaitContext, input: v.InferOutput<Schema>): Promise<Result>;
}

function wait<Schema extends v.GenericSchema, Result>(definition: Wait<Schema, Result>) {
  return definition;
}

const waitTimes = {
  timeout_seconds: v.optional(waitSeconds, 300),
  interval_seconds: v.optional(leaseSeconds),
};

export const waitSignal = wait({
  input: v.object({ ...signalInputs, ...waitTimes }),
  // With no time to wait it is `signals`, which any machine may read.
  access: (input) => input.timeout_seconds === 0 ? "paired" : listenerAccess(input),
  run: async (context, { agent, ...input }) =>
    Object.values((await waitSignals.run(context, { agents: [agent], ...input })).by)[0]!,
});

/** Waits for a signal to any of several agents. Access to each is checked when the wait begins to listen for it. */
export const waitSignals = wait({
  input: v.object({ ...manySignalInputs, ...waitTimes }),
  access: "paired",
  async run(context, { timeout_seconds, interval_seconds, ...asked }) {
    if (timeout_seconds === 0) return context.call(manySignals, asked);
    const listeners: { agent: string; id: string; by?: string }[] = [];
    // A failed renewal only shows the agent as not listening; the wait itself goes on.
    const renewal = setInterval(
      () => listeners.forEach((listener) => context.call(listen, listener).catch(() => {})),
      LISTENER_LEASE * 2 / 3,
    );
    try {
      // Personal queues come first, since the first of them takes from the shared ones.
      const sharedLast = (a: string, b: string) => Number(isSharedQueue(a)) - Number(isSharedQueue(b));
      for (const address of asked.agents.toSorted(sharedLast)) {
        const listener = { id: uniqueId(), by: listeners.find(({ agent }) => !isSharedQueue(agent))?.agent };
        listeners.push({ ...listener, ...await context.call(listen, { ...listener, agent: address }) });
      }
      return await waitUntil(context, {
        concerns: (event) => listeners.some(({ agent }) => concernsAgent(event, agent)),
        read: () => context.call(manySignals, { ...asked, agents: listeners.map(({ agent }) => agent) }),
        isOver: (found) => found.signalled,
        timeoutSeconds: timeout_seconds,
        pollMs: interval_seconds && toMs(interval_seconds),
      });
    } finally {
      clearInterval(renewal);
      for (const listener of listeners) context.afterReply(() => context.call(stopListening, listener));
    }
  },
});

/** Answers as `result` does, once there is one or none can come without someone stepping in. */
export const waitResult = wait({
  input: v.object({ task_id: taskId, timeout_seconds: v.optional(waitSeconds) }),
  access: "paired",
  async run(context, { task_id, timeout_seconds }) {
    let isBlocked = true;
    const endNote = timeout_seconds === 0 ? undefined : await noteWait(context, task_id);
    await waitUntil(context, {
      // Anything upstream may be what leaves a blocked task stuck.
      concerns: ({ event, task_id: id }) =>
        id === task_id || (isBlocked && ["publish", "dead", "cancel", "step"].includes(event)),
      async read() {
        isBlocked = true;
        const found = await context.call(progress, { task_id });
        isBlocked = found.state === "blocked" || found.state === "queued";
        return found;
      },
      isOver: (found) => found.needs_human,
      timeoutSeconds: timeout_seconds ?? Infinity,
    }).finally(endNote);
    return context.call(result, { task_id });
  },
});

/**
 * Answers as `events` does, once the journal holds a matching event after `since_seq`. It also answers if the
 * journal ends before that, as after a restore; the caller then goes on from the reply's `seq`.
 */
export const waitEvents = wait({
  input: v.object({
    since_seq: sequence,
    task_id: v.optional(taskId),
    agent: v.optional(agentName),
    limit: events.input.entries.limit,
    timeout_seconds: waitSeconds,
  }),
  access: "paired",
  run: (context, { timeout_seconds, ...query }) =>
    waitUntil(context, {
      concerns: (event) =>
        (query.task_id ?? event.task_id) === event.task_id &&
        // The address may be the bare name of an instance.
        (query.agent === undefined || `${event.agent}@`.startsWith(`${query.agent}@`)),
      read: () => context.call(events, query),
      isOver: (found) => found.items.length > 0 || found.seq < query.since_seq,
      timeoutSeconds: timeout_seconds,
    }),
});

/** Records that a run waits for a result, so that deadlocks can be found. Returns the function that ends the record. */
async function noteWait(context: WaitContext, task_id: string): Promise<(() => void) | undefined> {
  const id = uniqueId();
  const note = (leaving: boolean) =>
    context.call(noteResultWait, { id, task_id, leaving }).catch(() => undefined);
  if ((await note(false))?.noted === false) return undefined;
  const renewal = setInterval(() => note(false), LISTENER_LEASE * 2 / 3);
  return () => {
    clearInterval(renewal);
    context.afterReply(() => note(true));
  };
}

function concernsAgent({ event, agent }: JournalEvent, name: string): boolean {
  // These name the author, the account or the new name, not everyone whom they reach.
  return agent === name || ["broadcast", "budget", "import", "rename"].includes(event);
}

interface Condition<Found> {
  concerns(event: JournalEvent): boolean;
  read(): Promise<Found>;
  isOver(found: Found): boolean;
  timeoutSeconds: number;
  pollMs?: number;
}

async function waitUntil<Found>(
  { watcher, signal }: WaitContext,
  condition: Condition<Found>,
): Promise<Found> {
  const alarm = new Alarm();
  const deadline = monotonicMs() + condition.timeoutSeconds * SECOND;
  const remaining = () => signal?.aborted ? 0 : deadline - monotonicMs();
  // Subscribe before the first read, so that no event is missed between the two.
  const unsubscribe = await watcher.subscribe({
    concerns: condition.concerns,
    wake: alarm.ring,
    pollMs: condition.pollMs,
  });
  signal?.addEventListener("abort", alarm.ring);
  try {
    for (;;) {
      try {
        alarm.clear();
        const found = await condition.read();
        if (condition.isOver(found) || remaining() <= 0) return found;
        await alarm.wait(remaining());
      } catch (error) {
        if (!hasCode(error, "unavailable") || remaining() <= 0) throw error;
        await alarm.wait(Math.min(remaining(), RETRY_AFTER_OUTAGE));
      }
    }
  } finally {
    signal?.removeEventListener("abort", alarm.ring);
    unsubscribe();
  }
}
