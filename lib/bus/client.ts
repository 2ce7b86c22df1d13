// How the rest of iab calls a bus, and repeats a call while the bus is down.
import { hasCode } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import type { Caller } from "./caller.ts";
import type { CallName, InputOf, ReplyOf } from "./operations.ts";

/** An open bus, local or remote. */
export interface Connection {
  /** `signal` ends a wait early, which then answers as it would at its timeout, and makes a scan fail. */
  call<Name extends CallName>(
    caller: Caller,
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
  ): Promise<ReplyOf<Name>>;
  close(): Promise<void>;
}

/** A connection as one caller uses it. */
export interface Bus {
  call<Name extends CallName>(
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
  ): Promise<ReplyOf<Name>>;
}

export function busFor(connection: Connection, caller: () => Caller): Bus {
  return { call: (name, input, signal) => connection.call(caller(), name, input, signal) };
}

/** The latest event's number. It is also the cheapest call that shows whether the bus answers. */
export async function journalEnd(bus: Bus, signal?: AbortSignal): Promise<number> {
  return (await bus.call("events", { limit: 1 }, signal)).seq;
}

/** Whether the bus itself is in trouble, as against refusing this call. */
export function isOutage(error: unknown): boolean {
  return hasCode(error, "unavailable", "storage");
}

type OnOutage = (error: unknown) => void;

/** Repeats a call until the bus answers it, for what must not be lost to an outage or a full disk. */
export async function persistently<T>(
  attempt: () => Promise<T>,
  options: { signal?: AbortSignal; onOutage?: OnOutage; willPass?: (error: unknown) => boolean } = {},
): Promise<T> {
  const { signal, onOutage, willPass = isOutage } = options;
  for (let failures = 0;; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!willPass(error) || signal?.aborted) throw error;
      if (failures === 0) onOutage?.(error);
      await sleep(Math.min(100 * 2 ** failures, SECOND), signal);
    }
  }
}

/**
 * For a process's first call. It waits for a bus that does not answer, as at boot, when the hub or the database
 * may come up later. A bus that needs a repair is still an error, since no work is at stake yet.
 */
export function untilAvailable<T>(
  attempt: () => Promise<T>,
  signal: AbortSignal,
  onOutage?: OnOutage,
): Promise<T> {
  return persistently(attempt, { signal, onOutage, willPass: (error) => hasCode(error, "unavailable") });
}
