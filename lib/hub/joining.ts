// `invite`, `join` and `leave`.
import * as v from "valibot";
import { BusError, describeProblem, hasCode, messageOf, type Problem } from "../base/errors.ts";
import { persistently } from "../bus/client.ts";
import { machineName } from "../bus/machines/machines.ts";
import { describeCollision } from "../bus/wording/guards.ts";
import { connectToHub } from "../connect/hub-client.ts";
import { anotherCertificate, askHub } from "../connect/hub-request.ts";
import { patienceOf } from "../connect/retry.ts";
import { Session } from "../connect/session.ts";
import { bearer, CREDENTIAL_HEADER, fingerprintOf, hashOf, newSecret } from "../connect/wire.ts";
import { notedBuses } from "../project/bus-note.ts";
import { dataFolder, kindAt, realPath } from "../project/folders.ts";
import { busFilesIn, peekAt } from "../project/local-buses.ts";
import { forgetPairing, hubUrl, readPairing, savePairing } from "../project/pairing.ts";
import type { Surroundings } from "../project/project.ts";
import { askAboutRoster } from "../runner/supervisor/roster.ts";
import { readHubSettings } from "./hub-files.ts";

const CODE_PREFIX = "iab1_";

export async function makeInvitation(
  { bus, location, project, surroundings }: Session,
  name: string,
  admin: boolean,
  ttl_seconds?: number,
) {
  const hub = location.kind === "hub"
    ? { ...readPairing(project.dataDir)!, url: location.url }
    : readHubSettings(project.dataDir);
  if (!hub) {
    throw new BusError(
      "conflict",
      `there is no hub to invite to. First: ${surroundings.program} hub init --name HOST`,
    );
  }
  const secret = newSecret();
  const invited = await bus.call("invite", { name, admin, ttl_seconds, secret_hash: hashOf(secret) });
  const parts = [hub.url, fingerprintOf(hub.certificate), invited.machine, secret];
  return { ...invited, code: CODE_PREFIX + Buffer.from(JSON.stringify(parts)).toString("base64url") };
}

export async function joinHub(surroundings: Surroundings, code: string) {
  const { env, program } = surroundings;
  const dataDir = dataFolder(env);
  const { url, fingerprint, machine, secret } = readCode(code);
  const paired = readPairing(dataDir);
  if (paired) {
    throw new BusError(
      "conflict",
      `this machine has already joined ${paired.url} as ${paired.machine}. First: ${program} leave`,
    );
  }
  const retry = { signal: AbortSignal.timeout(patienceOf(env)) };
  const certificate = String(
    await persistently(() => askHub({ url, path: "/certificate", certificate: null }), retry),
  );
  if (fingerprintOf(certificate) !== fingerprint) throw anotherCertificate(url);
  const credential = newSecret();
  const headers = { authorization: bearer(machine, secret), [CREDENTIAL_HEADER]: hashOf(credential) };
  // Saved first, so that a folder that cannot be written does not use the invitation up.
  savePairing(dataDir, { url, certificate, machine, credential });
  const pair = () => askHub({ url, path: "/pair", certificate, headers, body: "" });
  const { role } = await persistently(pair, retry).catch((error) => {
    forgetPairing(dataDir);
    throw error;
  }) as { role: string };
  return {
    url,
    machine,
    role,
    warnings: [...hiddenBusWarnings(dataDir), ...await collisionWarnings(surroundings, dataDir)],
  };
}

/** Warns of agents' names that clash, now that this machine's projects share the hub's bus with all others. */
async function collisionWarnings(surroundings: Surroundings, dataDir: string): Promise<string[]> {
  const folders = [surroundings.cwd, ...notedBuses(dataDir).map(({ folder }) => folder).filter(kindAt)];
  const namesIn = new Map<string, Set<string>>();
  const warnings = [];
  for (const cwd of folders) {
    // The machine has joined, so a project that cannot be checked is left to `doctor`.
    const session = await Session.open({ ...surroundings, cwd }, { warn() {} }).catch(() => undefined);
    const dir = session?.project.dir;
    if (!session?.roster || dir === undefined || namesIn.has(dir) || session.location.kind !== "hub") {
      continue;
    }
    const problems = await askAboutRoster(session).catch((): Problem[] => []).finally(() => session.close());
    const own = session.roster.entries.map(({ name }) => name);
    for (const [folder, others] of namesIn) {
      const names = own.filter((name) => others.has(name));
      if (names.length > 0) problems.push(describeCollision({ machine: "", folder, names }));
    }
    namesIn.set(dir, new Set(own));
    warnings.push(...problems.map((problem) => `for ${dir}, ${describeProblem(problem)}`));
  }
  return warnings;
}

/** Forgets the hub even if it cannot be told, since a hub that is gone must not hold a machine for ever. */
export async function leaveHub({ env, program }: Surroundings) {
  const dataDir = dataFolder(env);
  const pairing = readPairing(dataDir);
  if (!pairing) {
    throw new BusError("conflict", "this machine has not joined a hub, so there is none to leave.");
  }
  const connection = connectToHub(pairing, patienceOf(env));
  const warnings = [];
  try {
    await connection.call({ program, role: "member", roster: [] }, "leave", {});
  } catch (error) {
    if (!hasCode(error, "forbidden")) {
      warnings.push(
        `${messageOf(error)} It still lists this machine; an admin can run: iab revoke ${pairing.machine}`,
      );
    }
  } finally {
    await connection.close();
  }
  forgetPairing(dataDir);
  return { url: pairing.url, warnings };
}

function readCode(text: string) {
  try {
    // A terminal or a mail may have wrapped it.
    const code = v.parse(v.pipe(v.string(), v.startsWith(CODE_PREFIX)), text.replace(/\s/g, ""));
    const [address, fingerprint, machine, secret] = v.parse(
      v.tuple([v.string(), v.string(), machineName, v.pipe(v.string(), v.regex(/^[\w-]+$/))]),
      JSON.parse(Buffer.from(code.slice(CODE_PREFIX.length), "base64url").toString()),
    );
    return { url: hubUrl(address, "the code"), fingerprint, machine, secret };
  } catch {
    throw new BusError(
      "invalid",
      `that is not a whole invitation. Copy all that iab invite printed, from ${CODE_PREFIX} on.`,
    );
  }
}

/** A warning for each bus in the data folder whose unsettled tasks are out of sight once a hub is joined. */
export function hiddenBusWarnings(dataDir: string, served?: string): string[] {
  const unsettled = "SELECT TOTAL(blocked + queued + claimed + dead) AS count FROM queues";
  const hidden = busFilesIn(dataDir).filter((path) => realPath(path) !== (served && realPath(served)));
  return hidden.flatMap((path) => {
    const count = peekAt<{ count: number }>(path, unsettled)?.[0]?.count ?? "an unknown number";
    if (count === 0) return [];
    return `the hub now hides the bus ${path} (unsettled tasks: ${count}). Reach it with --db and that path.`;
  });
}
