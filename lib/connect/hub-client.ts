import { Agent } from "node:https";
import { BusError, hasCode } from "../base/errors.ts";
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
import { hubTooOld, unreleasedParts } from "./versions.ts";
import { bearer, CHECKED, CHECKS_HEADER } from "./wire.ts";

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

  async function post(caller: Caller, name: CallName, input: unknown, options?: Partial<HubRequest>) {
    const needs = unreleasedParts(name, caller, input);
    let hubChecks = false;
    try {
      return await askHub({
        url,
        certificate,
        agent,
        headers,
        ...options,
        path: `/call/${needs ? CHECKED : ""}${name}`,
        body: JSON.stringify({ caller, input, needs }),
        onAnswer(answered) {
          reached = true;
          hubChecks = CHECKS_HEADER in answered;
        },
      });
    } catch (error) {
      throw needs && !hubChecks && hasCode(error, "usage") ? hubTooOld(name, needs) : error;
    }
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
