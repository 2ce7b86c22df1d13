// The read-only page's server. It offers three reads and no way to reach any other operation.
import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { BusError, hasCode, messageOf } from "../base/errors.ts";
import { beginningOf } from "../base/words.ts";
import { TASK_STATES } from "../bus/tasks/rows.ts";
import { journalEnd } from "../connect/bus.ts";
import type { Session } from "../connect/session.ts";
import { describeBus } from "../project/bus-location.ts";
import type { Overview } from "../reply/display.ts";
import type { ReplyOf } from "../reply/replies.ts";
import { followOverview } from "./follow.ts";
import { ASSETS } from "./page.embed.ts";

// Any port, so that an SSH tunnel works. A name that merely resolves to loopback is another site's.
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
const MOST_CHARS_SHOWN = 200_000;
const HEADERS = {
  "Content-Security-Policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  "Cross-Origin-Resource-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Referrer-Policy": "no-referrer",
  "Cache-Control": "no-store",
};

/** What the page is sent, at once and after every change. */
export type Update = { overview: Overview; bus: string; program: string } | { problem: string };

export interface PageServer {
  /** Holds the key. */
  url: string;
  /** Resolves when a browser first follows the bus. */
  visited: Promise<void>;
  close(): Promise<void>;
}

export async function servePage(session: Session, port = 0): Promise<PageServer> {
  // A bus that cannot be opened is this command's error, not the page's.
  await journalEnd(session.bus);
  const key = randomBytes(24).toString("base64url");
  const closing = new AbortController();
  const answering = new Set<Promise<unknown>>();
  const visit = Promise.withResolvers<void>();
  const server = createServer((request, response) => {
    if (request.url === `/${key}/updates`) visit.resolve();
    const answer = respond(session, key, request, response, closing.signal)
      .catch((error) => fail(response, error))
      .finally(() => answering.delete(answer));
    answering.add(answer);
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    throw new BusError(
      "conflict",
      `cannot listen on port ${port} (${messageOf(error)}). Choose another --port, or leave it out.`,
    );
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${key}/`,
    visited: visit.promise,
    async close() {
      closing.abort();
      server.close();
      server.closeAllConnections();
      await Promise.all(answering);
    },
  };
}

async function respond(
  session: Session,
  key: string,
  request: IncomingMessage,
  response: ServerResponse,
  closing: AbortSignal,
): Promise<void> {
  const refuse = (status: number, text: string) => send(response, status, "text/plain", text);
  const [, givenKey = "", route, search] = /^\/([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/.exec(request.url ?? "") ??
    [];
  if (!LOOPBACK_HOST.test(request.headers.host ?? "")) {
    return refuse(403, "This page is served to localhost only.");
  }
  if (!timingSafeEqual(digest(givenKey), digest(key))) {
    return refuse(403, "Open the whole address that iab ui printed. Its key changes at every start.");
  }
  if (request.method !== "GET") return refuse(405, "This page is read-only.");
  if (route === undefined) return void response.writeHead(302, { ...HEADERS, Location: `/${key}/` }).end();
  const query = new URLSearchParams(search);
  const json = (value: unknown) => send(response, 200, "application/json", JSON.stringify(value));
  if (route === "updates") return streamUpdates(session, response, closing);
  if (route === "task") {
    return json(clipped(await session.bus.call("show", { task_id: query.get("id") ?? "" })));
  }
  if (route === "tasks") {
    const state = TASK_STATES.find((state) => state === query.get("state"));
    const viewerLeft = new AbortController();
    response.on("close", () => viewerLeft.abort());
    const filter = { state, search: query.get("search") || undefined };
    return json(await session.bus.call("tasks", filter, viewerLeft.signal));
  }
  const asset = ASSETS.find(({ name }) => name === route);
  return asset ? send(response, 200, asset.type, asset.text) : refuse(404, "There is no such page.");
}

async function streamUpdates(
  session: Session,
  response: ServerResponse,
  closing: AbortSignal,
): Promise<void> {
  const left = new AbortController();
  response.on("close", () => left.abort());
  const signal = AbortSignal.any([left.signal, closing]);
  const about = { bus: describeBus(session.location), program: session.surroundings.program };
  response.writeHead(200, { ...HEADERS, "Content-Type": "text/event-stream" });
  for await (const overview of followOverview(session, { activity: true, refreshSeconds: 5, signal })) {
    const update: Update = overview instanceof Error ? { problem: overview.message } : { overview, ...about };
    // A reader that has stalled is waited for, so that snapshots do not pile up here.
    if (!response.write(`retry: 1000\ndata: ${JSON.stringify(update)}\n\n`)) {
      await once(response, "drain", { signal }).catch(() => {});
    }
  }
  response.end();
}

/** Megabytes of text would freeze the browser. */
function clipped(task: ReplyOf<"show">): ReplyOf<"show"> {
  const clip = (text: string) =>
    text.length <= MOST_CHARS_SHOWN ? text : `${beginningOf(text, MOST_CHARS_SHOWN)}\n\n… cut here. ` +
      `For all of it: iab show ${task.task_id} --json`;
  const results = task.results.map((result) => ({ ...result, content: clip(result.content) }));
  return { ...task, payload: clip(task.payload), results };
}

function fail(response: ServerResponse, error: unknown): void {
  if (response.headersSent) {
    return void response.end(`data: ${JSON.stringify({ problem: messageOf(error) } satisfies Update)}\n\n`);
  }
  const status = hasCode(error, "not_found") ? 404 : hasCode(error, "invalid", "usage") ? 400 : 503;
  send(response, status, "text/plain", messageOf(error));
}

function send(response: ServerResponse, status: number, type: string, body: string): void {
  response.writeHead(status, { ...HEADERS, "Content-Type": `${type}; charset=utf-8` }).end(body);
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
