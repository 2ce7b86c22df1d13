// Reads requests and writes responses for the page's server.
import type { IncomingMessage, ServerResponse } from "node:http";
import { BusError, hasCode, messageOf } from "../base/errors.ts";
import { MAX_MESSAGE_BYTES, tooLarge } from "../bus/schemas.ts";

// Room for the longest text of `answer`, with every character escaped in JSON.
const MAX_BODY_BYTES = 8 * MAX_MESSAGE_BYTES;

export const HEADERS = {
  "Content-Security-Policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  "Cross-Origin-Resource-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Referrer-Policy": "no-referrer",
  "Cache-Control": "no-store",
};

export function send(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { ...HEADERS, "Content-Type": `${type}; charset=utf-8` }).end(body);
}

/** Sends a buffer unchanged as text, and anything else as JSON. */
export function sendAnswer(response: ServerResponse, answer: unknown): void {
  if (Buffer.isBuffer(answer)) send(response, 200, "text/plain", answer);
  else send(response, 200, "application/json", JSON.stringify(answer));
}

export function sendError(response: ServerResponse, error: unknown): void {
  if (response.headersSent) return void response.end();
  send(response, statusOf(error), "text/plain", messageOf(error));
}

function statusOf(error: unknown): number {
  if (hasCode(error, "not_found")) return 404;
  if (hasCode(error, "invalid", "usage")) return 400;
  return hasCode(error, "conflict", "forbidden") ? 409 : 503;
}

export async function readJson(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  // Even an oversized body is read to its end, since a browser shows no reply to a request that was cut off.
  for await (const chunk of request) if ((size += chunk.length) <= MAX_BODY_BYTES) chunks.push(chunk);
  if (size > MAX_BODY_BYTES) throw new BusError("invalid", `the text ${tooLarge(MAX_MESSAGE_BYTES)}.`);
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw new BusError("invalid", "the request is not JSON.");
  }
}
