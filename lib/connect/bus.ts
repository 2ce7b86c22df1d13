import { hasCode } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import type { Caller } from "../bus/caller.ts";
import type { Dispatcher } from "../bus/dispatcher.ts";
import type { CallName, InputOf, OutputOf } from "../bus/operations.ts";

/** An open bus, local or remote. */
export interface Connection {
  /** `signal` ends a wait early; it then answers as it would at its timeout. */
  call: Dispatcher["call"];
  close(): Promise<void>;
}

/** A connection as one caller uses it. */
export interface Bus {
  call<Name extends CallName>(
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
  ): Promise<OutputOf<Name>>;
}

export function busFor(connection: Connection, caller: () => Caller): Bus {
  return { call: (name, input, signal) => connection.call(caller(), name, input, signal) };
}

/** Whether the bus itself is in trouble, as against refusing this call. */
export function isOutage(error: unknown): boolean {
  return hasCode(error, "unavailable", "storage");
}

/** Repeats a call until the bus answers it, for what must not be lost to an outage or a full disk. */
export async function persistently<T>(
  attempt: () => Promise<T>,
  options: { signal?: AbortSignal; onOutage?: (error: unknown) => void } = {},
): Promise<T> {
  for (let failures = 0;; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isOutage(error) || options.signal?.aborted) throw error;
      if (failures === 0) options.onOutage?.(error);
      await sleep(Math.min(100 * 2 ** failures, 2 * SECOND), options.signal);
    }
  }
}
