// What a hub and its clients agree on.
import { createHash, randomBytes } from "node:crypto";
import { BusError, type ErrorCode } from "../base/errors.ts";
import { SECOND } from "../base/time.ts";

/** The protocol's number. It goes up with every release that changes an operation or the format. */
export const PROTOCOL = "2";
export const PROTOCOL_HEADER = "iab-protocol";
/** Carries the hash of the credential that a joining machine has made for itself. */
export const CREDENTIAL_HEADER = "iab-credential-hash";

/** The route to which an admin streams an import, which may be too large for an ordinary call. */
export const IMPORT_ROUTE = "/import";

/** Every hub's certificate has this name. Trust comes from pinning, so a hub may change its address. */
export const TLS_NAME = "iab-hub.invalid";

/** During a wait the hub sends a space this often, so that a dead connection shows. */
export const KEEP_ALIVE = 10 * SECOND;

export type Envelope = { value?: unknown; error?: { code: ErrorCode; message: string } };

export function newSecret(): string {
  return randomBytes(32).toString("base64url");
}

/** Secrets are random and long, so a fast hash is enough. */
export function hashOf(secret: string): string {
  return createHash("sha256").update(secret).digest("hex");
}

/** The SHA-256 of the certificate's bytes. Only a PEM text of exactly one certificate has one. */
export function fingerprintOf(pem: string): string | undefined {
  const body = /^-----BEGIN CERTIFICATE-----\n([A-Za-z0-9+/\n]+=*)\n-----END CERTIFICATE-----\s*$/.exec(pem)
    ?.[1];
  return body && createHash("sha256").update(Buffer.from(body, "base64")).digest("hex");
}

export function bearer(machine: string, secret: string): string {
  return `Bearer ${machine}:${secret}`;
}

export function readBearer(header: string | undefined): { machine: string; secret: string } | undefined {
  const [, machine, secret] = /^Bearer ([\w.-]{1,63}):([\w-]{1,128})$/.exec(header ?? "") ?? [];
  return machine && secret ? { machine, secret } : undefined;
}

export function protocolMismatch(hub: string, client: string): BusError {
  const older = Number(hub) < Number(client) ? "the hub" : "this machine";
  return new BusError(
    "storage",
    `the hub speaks protocol ${hub} and this machine speaks ${client}. Upgrade iab on ${older}.`,
  );
}
