// The hub's routes. It authenticates and relays; the rules are the dispatcher's.
import type { IncomingMessage, ServerResponse } from "node:http";
import * as v from "valibot";
import { BusError, type ErrorCode, hasCode } from "../base/errors.ts";
import { callerClaims } from "../bus/caller.ts";
import { isScan, isWait } from "../connect/calls.ts";
import type { CallName } from "../bus/operations.ts";
import { validate } from "../bus/validate.ts";
import type { Connection } from "../bus/client.ts";
import {
  CREDENTIAL_HEADER,
  type Envelope,
  IMPORT_ROUTE,
  KEEP_ALIVE,
  PROTOCOL,
  PROTOCOL_HEADER,
  protocolMismatch,
} from "../connect/wire.ts";
import type { Store } from "../store/store.ts";
import { type BodyLimits, readJson } from "./body.ts";
import type { Gate } from "./gate.ts";

const HEADERS = { "content-type": "application/json", [PROTOCOL_HEADER]: PROTOCOL };
const STATUS: Record<ErrorCode, number> = {
  usage: 400,
  invalid: 400,
  roster: 400,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  stale: 409,
  storage: 500,
  newer_format: 500,
  upgrade_waits: 503,
  unavailable: 503,
};
const callBody = v.object({ caller: callerClaims, input: v.unknown() });

interface Routing {
  store: Store;
  connection: Connection;
  gate: Gate;
  certificate: string;
  limits: BodyLimits;
  checksSenders: boolean;
  /** Called with errors that the request did not cause, such as a storage failure. */
  onFault(error: unknown): void;
}

export async function answer(
  hub: Routing,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  let envelope: Envelope;
  try {
    envelope = { value: await route(hub, request, response) };
  } catch (error) {
    if (!(error instanceof BusError) || error.cause || hasCode(error, "storage", "newer_format")) {
      hub.onFault(error);
    }
    const { code, message } = errorForMember(error);
    envelope = { error: { code, message } };
  }
  if (response.destroyed) return;
  const text = JSON.stringify(envelope);
  if (!response.headersSent) {
    response.writeHead(envelope.error ? STATUS[envelope.error.code] : 200, {
      ...HEADERS,
      "content-length": Buffer.byteLength(text),
      // Keeping the connection would mean reading the rest of a refused body.
      ...(envelope.error && !request.readableEnded && { connection: "close" }),
    });
  }
  response.end(text);
}

function errorForMember(error: unknown): BusError {
  if (!(error instanceof BusError)) {
    return new BusError("storage", "the hub failed unexpectedly. Its log has the cause.");
  }
  if (error.code !== "newer_format") return error;
  // It is the hub that is out of date. To a member that is an outage, and any other code would end its runs.
  return new BusError(
    "storage",
    "a newer iab has upgraded the hub's database. Upgrade iab on the hub, and restart it.",
  );
}

async function route(hub: Routing, request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  const { method, url = "", headers } = request;
  if (method === "GET" && url === "/certificate") return hub.certificate;
  if (method === "GET" && url === "/health") return health(hub.store);
  const name = /^\/call\/(\w{1,64})$/.exec(url)?.[1] as CallName | undefined;
  if (method !== "POST" || (name === undefined && url !== "/pair" && url !== IMPORT_ROUTE)) {
    throw new BusError("not_found", "this is an iab hub, which has no such route. See GET /health.");
  }
  const protocol = String(headers[PROTOCOL_HEADER] ?? "none").slice(0, 16);
  if (protocol !== PROTOCOL) throw new BusError("usage", protocolMismatch(PROTOCOL, protocol).message);
  if (url === IMPORT_ROUTE) return importRoute(hub, request, response);
  if (name === undefined) {
    const address = request.socket.remoteAddress ?? "";
    return withoutDetails(hub.gate.pair(address, headers.authorization, String(headers[CREDENTIAL_HEADER])));
  }

  const callerGone = new AbortController();
  response.on("close", () => response.writableEnded || callerGone.abort());
  const verified = await withoutDetails(hub.gate.authenticate(headers.authorization));
  const { caller, input } = validate(callBody, await readJson(request, hub.limits));
  const call = () =>
    hub.connection.call(
      { ...caller, ...verified, checksSenders: hub.checksSenders },
      name,
      input as never,
      callerGone.signal,
    );
  if (!isWait(name) && !isScan(name)) return call();
  if (isWait(name)) sendKeepAlive(response);
  const keepAlive = setInterval(() => sendKeepAlive(response), KEEP_ALIVE);
  return call().finally(() => clearInterval(keepAlive));
}

async function importRoute(
  hub: Routing,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<unknown> {
  const verified = await withoutDetails(hub.gate.authenticate(request.headers.authorization));
  const { receiveImport } = await import("../import/upload.ts");
  let keepAlive: ReturnType<typeof setInterval> | undefined;
  return receiveImport(hub.store, { program: "iab", roster: [], ...verified }, {
    body: request,
    longestLine: hub.limits.bodyBytes,
    onReceived: () => keepAlive = setInterval(() => sendKeepAlive(response), KEEP_ALIVE),
  }).finally(() => clearInterval(keepAlive));
}

function sendKeepAlive(response: ServerResponse): void {
  (response.headersSent ? response : response.writeHead(200, HEADERS)).write(" ");
}

async function health(store: Store) {
  await withoutDetails(store.read((tx) => tx.get("SELECT 1 FROM settings")));
  return { status: "ok", protocol: Number(PROTOCOL) };
}

/** Hides the database's address and errors from a caller that has not authenticated yet. */
function withoutDetails<T>(step: Promise<T>): Promise<T> {
  return step.catch((error) => {
    if (!hasCode(error, "unavailable", "storage")) throw error;
    const message = "the hub cannot use its database. Check the database, and the hub's log.";
    throw new BusError(error.code, message, { cause: error });
  });
}
