import { Agent } from "node:https";
import { BusError } from "../base/errors.ts";
import { SECOND } from "../base/time.ts";
import type { Caller } from "../bus/caller.ts";
import { CALLS, definitionOf, isScan, isWait } from "./calls.ts";
import type { CallName } from "../bus/operations.ts";
import { validate } from "../bus/validate.ts";
import type { HubLocation } from "../project/bus-location.ts";
import type { Environment } from "../project/folders.ts";
import { type Pairing, readPairing } from "../project/pairing.ts";
import type { Connection } from "../bus/client.ts";
import { askHub, type HubRequest } from "./hub-request.ts";
import { patienceOf, retrying } from "./retry.ts";
import { bearer } from "./wire.ts";

const LAST_LOOK = 5 * SECOND;

export function connectToSavedHub({ dataDir, url }: HubLocation, env: Environment): Connection {
  const pairing = readPairing(dataDir);
  if (!pairing) throw new BusError("forbidden", `this machine has left the hub ${url}. Join it again.`);
  return connectToHub({ ...pairing, url }, patienceOf(env));
}

export function connectToHub(
  { url, certificate, machine, credential }: Pairing,
  patienceMs?: number,
): Connection {
  const agent = new Agent({ keepAlive: true });
  const headers = { authorization: bearer(machine, credential), "content-type": "application/json" };
  let reached = false;

  function post(caller: Caller, name: CallName, input: unknown, options?: Partial<HubRequest>) {
    return askHub({
      url,
      certificate,
      agent,
      headers,
      ...options,
      path: `/call/${name}`,
      body: JSON.stringify({ caller, input }),
      onAnswer: () => reached = true,
    });
  }

  async function send(caller: Caller, name: CallName, input: unknown, signal?: AbortSignal) {
    if (!isWait(name)) {
      // JSON has no NaN or Infinity, and a text far over the limit is not worth sending.
      if (Object.hasOwn(CALLS, name)) validate(definitionOf(name).input, input);
      return post(caller, name, input, isScan(name) ? { signal } : undefined);
    }
    try {
      if (!signal?.aborted) return await post(caller, name, input, { signal });
    } catch (error) {
      if (!signal?.aborted) throw error;
    }
    // An interrupted wait answers as it would at its timeout.
    return post(caller, name, { ...input as object, timeout_seconds: 0 }, { silenceMs: LAST_LOOK });
  }

  return retrying(
    { send, wasReached: () => reached, close: () => Promise.resolve(agent.destroy()) },
    patienceMs,
  );
}
