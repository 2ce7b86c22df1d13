// `hub init` and `hub serve`.
import { hostname } from "node:os";
import { BusError, messageOf } from "../base/errors.ts";
import { MINUTE, monotonicMs } from "../base/time.ts";
import { quoted } from "../base/words.ts";
import { addMachine, findMachine, machineName, removeMachine } from "../bus/machines/machines.ts";
import { validate } from "../bus/validate.ts";
import { openStore } from "../connect/open.ts";
import { hashOf, newSecret } from "../connect/wire.ts";
import { databaseAt, describeBus, locateDatabase } from "../project/bus-location.ts";
import { dataFolder, firstSet, kindAt } from "../project/folders.ts";
import { hubUrl, readPairing, savePairing } from "../project/pairing.ts";
import { findProject, type Surroundings } from "../project/project.ts";
import { preferSmallHeap } from "../runtime/memory.ts";
import { makeCertificate } from "./certificate.ts";
import { hiddenBusWarnings } from "./joining.ts";
import { readHubSettings, requireHubSettings, saveHubSettings } from "./hub-files.ts";
import { requireFreeAddress, startHub } from "./server.ts";

/** Sets up a hub. Repeating it keeps the certificate and, by default, the database, so members stay paired. */
export async function initHub(
  surroundings: Surroundings,
  given: { name: string; machine?: string },
) {
  const { env, program } = surroundings;
  const project = findProject(surroundings);
  const { dataDir } = project;
  const url = hubUrl(given.name, "--name");
  const [earlier, paired] = [readHubSettings(dataDir), readPairing(dataDir)];
  if (paired && paired.certificate !== earlier?.certificate) {
    throw new BusError("conflict", `this machine has joined the hub ${paired.url}. First: ${program} leave`);
  }
  const machine = validate(
    machineName,
    given.machine ?? paired?.machine ?? firstSet(env, "IAB_MACHINE")?.value ?? hostname(),
  );
  const found = locateDatabase(surroundings, project);
  const isNamed = found.source !== "project" && found.source !== "default";
  const location = earlier && !isNamed ? databaseAt(earlier.database, "hub init", surroundings) : found;
  const database = location.kind === "sqlite" ? location.path : location.url;
  const identity = earlier ?? await makeCertificate(hostAndPort(url).host);
  const credential = paired?.machine === machine ? paired.credential : newSecret();

  const store = await openStore(location, env);
  try {
    await store.write(async (tx) => {
      const holder = await findMachine(tx, machine);
      if (holder?.role === "admin" && holder.credential_hash === hashOf(credential)) return;
      if (holder && !earlier) {
        throw new BusError(
          "conflict",
          `this bus already has a machine ${machine}. Name this one with --machine, or if that is this one, ` +
            `first: ${program} revoke ${machine}${isNamed ? " (with the same --db)" : ""}`,
        );
      }
      for (const name of new Set([machine, paired?.machine ?? machine])) {
        if (await findMachine(tx, name)) await removeMachine(tx, name);
      }
      await addMachine(tx, machine, "admin", hashOf(credential));
    });
  } finally {
    await store.close();
  }
  saveHubSettings(dataDir, { ...identity, url, database });
  savePairing(dataDir, { url, certificate: identity.certificate, machine, credential });
  const warnings = hiddenBusWarnings(dataDir, database);
  return { url, machine, database: describeBus(location), warnings };
}

export async function serveHub(
  surroundings: Surroundings,
  listen: string | undefined,
  log: (line: string) => void,
) {
  const { env, db, program } = surroundings;
  const settings = requireHubSettings(dataFolder(env), program);
  const address = listenAddress(listen, settings.url);
  const location = databaseAt(db ?? settings.database, "--db", surroundings);
  // An empty bus in its place would look as if every machine had been revoked.
  if (location.kind === "sqlite" && !kindAt(location.path)) {
    throw new BusError(
      "storage",
      `the hub's bus ${location.path} is missing. Restore it, or repeat ${program} hub init.`,
    );
  }
  preferSmallHeap();
  // An older hub may still listen here, and its bus must not be upgraded under it.
  await requireFreeAddress(address);
  const store = await openStore(location, env);
  const hub = await startHub({ ...settings, ...address, store, onFault: faultLog(log) });
  const { address: host, port } = hub.address;
  return {
    hub,
    listening: `${host.includes(":") ? `[${host}]` : host}:${port}`,
    database: describeBus(location),
  };
}

/** Where the hub listens: by default on every interface, but only on loopback if its name is a loopback address. */
export function listenAddress(listen: string | undefined, url: string): { host?: string; port: number } {
  const own = hostAndPort(url);
  const host = /^(localhost|127\.[\d.]+|::1)$/.test(own.host) ? own.host : undefined;
  if (listen === undefined) return { host, port: own.port };
  const match = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]+))?:(\d+)|(\d+)|\[([\da-f:.]+)\]|([\w.-]+))$/i.exec(listen);
  const port = Number(match?.[3] ?? match?.[4] ?? own.port);
  if (match && port <= 65535) return { host: match[1] ?? match[2] ?? match[5] ?? match[6] ?? host, port };
  throw new BusError("usage", `--listen takes HOST:PORT, HOST or PORT, not ${quoted(listen)}.`);
}

function hostAndPort(url: string): { host: string; port: number } {
  const { hostname, port } = new URL(url);
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || 443) };
}

/** Logs the hub's errors. A repeated one is logged once a minute, since every retry of every member causes it. */
function faultLog(write: (line: string) => void): (error: unknown) => void {
  let last = { message: "", at: 0 };
  return (error) => {
    const message = messageOf(
      error instanceof BusError && error.cause instanceof BusError ? error.cause : error,
    );
    if (message === last.message && monotonicMs() - last.at < MINUTE) return;
    last = { message, at: monotonicMs() };
    write(`${new Date().toISOString()} ERROR: ${message}`);
  };
}
