// Retries calls while a hub or a database server restarts. Each has a request key, so none takes effect twice.
import { randomUUID } from "node:crypto";
import { BusError, hasCode } from "../base/errors.ts";
import { monotonicMs, parseDuration, SECOND, sleep, toMs } from "../base/time.ts";
import { quoted } from "../base/words.ts";
import type { Caller } from "../bus/caller.ts";
import { REPLY_KEPT } from "../bus/machines/requests.ts";
import { definitionOf, isWait } from "./calls.ts";
import type { CallName } from "../bus/operations.ts";
import { validate } from "../bus/validate.ts";
import { type Environment, firstSet } from "../project/folders.ts";
import type { Store } from "../store/store.ts";
import type { Connection } from "../bus/client.ts";
import { connectToStore } from "./local.ts";

const DEFAULT_PATIENCE = 10 * SECOND;
const MOST_PATIENCE = REPLY_KEPT / 3;

/** A network connection to a bus. A call can fail with `unavailable` whether or not it took effect. */
export interface Link {
  send(caller: Caller, name: CallName, input: unknown, signal?: AbortSignal): Promise<unknown>;
  /** Whether the bus has ever answered here. Until it has, the address may simply be wrong. */
  wasReached(): boolean;
  close(): Promise<void>;
}

export function retrying(link: Link, patienceMs = DEFAULT_PATIENCE): Connection {
  async function call(caller: Caller, name: CallName, input: unknown, signal?: AbortSignal) {
    const keyed = { ...caller, request: randomUUID() };
    const waitMs = waitingTime(name, input);
    const [started, startedAt] = [monotonicMs(), Date.now()];
    const elapsed = () => monotonicMs() - started;
    let firstFailure: number | undefined;
    for (let failures = 0;; failures++) {
      const shortens = failures > 0 && waitMs !== undefined && waitMs !== Infinity;
      const rest = shortens
        ? { ...input as object, timeout_seconds: Math.max(waitMs - elapsed(), 0) / SECOND }
        : input;
      try {
        return await link.send(keyed, name, rest, signal);
      } catch (error) {
        if (!hasCode(error, "unavailable") || signal?.aborted) throw error;
        firstFailure ??= elapsed();
        const waitsOn = waitMs !== undefined && link.wasReached() && elapsed() < waitMs;
        // After a long suspension the bus may have forgotten the key.
        const keyIsOld = waitMs === undefined && Date.now() - startedAt > REPLY_KEPT / 2;
        if (keyIsOld || (!waitsOn && elapsed() - firstFailure >= patienceMs)) throw error;
        await sleep(Math.min(25 * 2 ** failures, SECOND) * (0.5 + Math.random() / 2), signal);
      }
    }
  }
  return { call: call as Connection["call"], close: () => link.close() };
}

/** Opens the database at the first call, so that one that is restarting just then is waited for too. */
export function retryingDatabase(open: () => Promise<Store>, env: Environment): Connection {
  let opening: Promise<Connection> | undefined;
  let reached = false;
  const connection = () =>
    opening ??= open().then((store) => {
      reached = true;
      return connectToStore(store);
    }, (error) => {
      opening = undefined;
      throw error;
    });
  return retrying({
    send: async (caller, name, input, signal) =>
      (await connection()).call(caller, name, input as never, signal),
    wasReached: () => reached,
    close: async () => await (await opening?.catch(() => undefined))?.close(),
  }, patienceOf(env));
}

export function patienceOf(env: Environment): number {
  const given = firstSet(env, "IAB_RETRY")?.value;
  if (given === undefined) return DEFAULT_PATIENCE;
  const ms = toMs(parseDuration(given) ?? Infinity);
  if (ms <= MOST_PATIENCE) return ms;
  throw new BusError("invalid", `IAB_RETRY is ${quoted(given)}. Set it to a time from 0 to 5m, or unset it.`);
}

/** How long a blocking call may block. Undefined for any other call. */
function waitingTime(name: CallName, input: unknown): number | undefined {
  if (!isWait(name)) return undefined;
  const wait = definitionOf(name);
  const { timeout_seconds = Infinity } = validate(wait.input, input) as { timeout_seconds?: number };
  return timeout_seconds * SECOND;
}
