// The page's HTTP server. It listens on loopback, checks the key in each request's path, and routes it.
import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { BusError, messageOf } from "../base/errors.ts";
import { journalEnd } from "../bus/client.ts";
import type { Session } from "../connect/session.ts";
import { Mutator } from "./mutations.ts";
import { HEADERS, readJson, send, sendAnswer, sendError } from "./http.ts";
import { ASSETS } from "./page.embed.ts";
import { READS } from "./reads/reads.ts";
import { streamUpdates } from "./updates.ts";

/** The allowed Host headers. Other names are refused, against DNS rebinding. Any port will do, for SSH tunnels. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

export interface PageServer {
  /** The page's address, including its secret key. */
  url: string;
  /** Resolves when a browser first opens the page. */
  visited: Promise<void>;
  close(): Promise<void>;
}

interface Site {
  session: Session;
  key: string;
  mutator: Mutator | undefined;
  closing: AbortSignal;
}

/** Starts the server. The page is read-only unless `actions` is set. */
export async function servePage(
  session: Session,
  { port = 0, actions }: { port?: number; actions?: boolean } = {},
): Promise<PageServer> {
  // Read the bus once, so that the command fails at once if it cannot be opened.
  await journalEnd(session.bus);
  const key = randomBytes(24).toString("base64url");
  const closing = new AbortController();
  const site = { session, key, mutator: actions ? new Mutator(session) : undefined, closing: closing.signal };
  const answering = new Set<Promise<unknown>>();
  const visit = Promise.withResolvers<void>();
  const server = createServer((request, response) => {
    if (request.url === `/${key}/updates`) visit.resolve();
    const answer = respond(site, request, response)
      .catch((error) => sendError(response, error))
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

async function respond(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { session, key, mutator } = site;
  const { host = "", origin } = request.headers;
  const refuse = (status: number, text: string) => send(response, status, "text/plain", text);
  const [, givenKey = "", route, search] = /^\/([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/.exec(request.url ?? "") ??
    [];
  if (!LOOPBACK_HOST.test(host)) return refuse(403, "This page is served to localhost only.");
  if (!timingSafeEqual(digest(givenKey), digest(key))) {
    return refuse(403, "Open the whole address that iab ui printed. Its key changes at every start.");
  }
  if (request.method !== "GET") {
    if (!mutator) return refuse(405, "This page is read-only. For buttons, run: iab ui --actions");
    if (request.method !== "POST" || route !== "act") return refuse(405, "Only act takes a POST.");
    if (origin !== `http://${host}`) return refuse(403, "Only the page itself may act.");
    return sendAnswer(response, await mutator.act(await readJson(request)));
  }
  if (route === undefined) return void response.writeHead(302, { ...HEADERS, Location: `/${key}/` }).end();
  const left = new AbortController();
  response.on("close", () => left.abort());
  const signal = AbortSignal.any([left.signal, site.closing]);
  if (route === "updates") return streamUpdates(session, !!mutator, response, signal);
  if (Object.hasOwn(READS, route)) {
    const query = Object.fromEntries([...new URLSearchParams(search)].filter(([, value]) => value !== ""));
    return sendAnswer(response, await READS[route as keyof typeof READS](session, query, signal));
  }
  const asset = ASSETS.find(({ name }) => name === route);
  if (!asset) return refuse(404, "There is no such page.");
  send(response, 200, asset.type, asset.text);
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
