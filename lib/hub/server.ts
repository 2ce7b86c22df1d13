import { createServer } from "node:https";
import { type AddressInfo, Server, type Socket } from "node:net";
import { BusError, messageOf } from "../base/errors.ts";
import { SECOND } from "../base/time.ts";
import { type AcceptsFrom, readPolicy, storePolicy } from "../bus/machines/senders.ts";
import { MAX_TEXT_BYTES } from "../bus/schemas.ts";
import { connectToStore } from "../connect/local.ts";
import type { Store } from "../store/store.ts";
import type { TlsIdentity } from "./certificate.ts";
import { Gate } from "./gate.ts";
import { answer } from "./routes.ts";

const LIMITS = {
  /** The largest request: JSON may escape a byte of text as six, and each call also describes the caller's roster. */
  bodyBytes: 6.5 * MAX_TEXT_BYTES,
  bodyMs: 120 * SECOND,
  /** Timeout for the TLS handshake, and again for headers. */
  headersMs: 10 * SECOND,
  connections: 4096,
  pairingsPerMinute: 10,
};

interface HubOptions extends TlsIdentity {
  /** Closed with the hub. */
  store: Store;
  /** Every interface if left out. */
  host?: string;
  port: number;
  limits?: Partial<typeof LIMITS>;
  accepts_from?: AcceptsFrom;
  onFault(error: unknown): void;
}

interface Hub {
  address: AddressInfo;
  /** Cuts open waits off instead of answering them, so that their callers go on waiting at the next hub. */
  close(): Promise<void>;
}

export async function startHub(
  { store, certificate, key, host, port, onFault, accepts_from = {}, ...options }: HubOptions,
): Promise<Hub> {
  const limits = { ...LIMITS, ...options.limits };
  const connection = connectToStore(store);
  const routing = {
    store,
    connection,
    gate: new Gate(store, limits.pairingsPerMinute),
    certificate,
    limits,
    checksSenders: Object.keys(accepts_from).length > 0,
    onFault,
  };
  const answers = new Set<Promise<void>>();
  const sockets = new Set<Socket>();
  const server = createServer({
    cert: certificate,
    key,
    minVersion: "TLSv1.3",
    handshakeTimeout: limits.headersMs,
    headersTimeout: limits.headersMs,
    connectionsCheckingInterval: limits.headersMs / 4,
    noDelay: true,
  }, (request, response) => {
    const done = answer(routing, request, response).catch(onFault).finally(() => answers.delete(done));
    answers.add(done);
  });
  server.maxConnections = limits.connections;
  server.on("connection", (socket: Socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  await putPolicy(store, accepts_from).then(() => listen(server, { host, port })).catch(async (error) => {
    await connection.close();
    throw error;
  });
  server.on("error", onFault);
  return {
    address: server.address() as AddressInfo,
    async close() {
      server.close();
      server.closeAllConnections();
      for (const socket of sockets) socket.destroy();
      await Promise.all(answers);
      await connection.close();
    },
  };
}

async function putPolicy(store: Store, policy: AcceptsFrom): Promise<void> {
  if (JSON.stringify(await store.read(readPolicy)) === JSON.stringify(policy)) return;
  await store.write((tx) => storePolicy(tx, policy));
}

type Address = Pick<HubOptions, "host" | "port">;

export async function requireFreeAddress(address: Address): Promise<void> {
  const probe = new Server((socket) => socket.destroy());
  await listen(probe, address);
  await new Promise((resolve) => probe.close(resolve));
}

async function listen(server: Server, address: Address): Promise<void> {
  try {
    await new Promise<void>((resolve, reject) => server.once("error", reject).listen(address, resolve));
  } catch (error) {
    throw new BusError(
      "conflict",
      `the hub cannot listen (${messageOf(error)}). ` +
        "If one is running already, use it; else choose another --listen.",
    );
  }
}
