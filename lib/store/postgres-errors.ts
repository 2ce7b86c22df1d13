import { BusError, messageOf, systemCode } from "../base/errors.ts";

// SQLSTATEs of a lost connection, a server that is starting, stopping, full or a standby, and of timeouts.
const PASSING_STATES = /^(08|57|53300|55P03|25P03|25006|40)/;
const PASSING_FAULTS = /^(E[A-Z_]+|CONNECT\w+|CANCEL_UNANSWERED|\w+_TIMEOUT)$/;
const TLS_FAULT = /certificate|\bTLS\b|\bSSL\b|altnames|UnknownIssuer/i;

/** Says what to do about a failure of the server or the way to it. The driver's error may hold secrets. */
export function explainPostgresFailure(error: unknown, label: string): BusError {
  const code = systemCode(error) ?? "";
  const cause = messageOf(error) || code;
  const storage = (wayOut: string) => new BusError("storage", `the bus ${label} failed: ${cause}. ${wayOut}`);
  if (code === "55P03") {
    return new BusError(
      "unavailable",
      `the bus ${label} stayed locked. Nothing was changed. Look in pg_locks for who holds its advisory lock.`,
    );
  }
  if (code !== "ECONNRESET" && TLS_FAULT.test(cause)) {
    return storage(
      "Check sslmode, and that sslrootcert names the authority behind the server's certificate.",
    );
  }
  if (PASSING_STATES.test(code) || (PASSING_FAULTS.test(code) && !code.startsWith("ERR_"))) {
    return new BusError(
      "unavailable",
      `the bus ${label} did not answer (${cause}). Check that PostgreSQL is running there, and repeat this.`,
    );
  }
  if (code.startsWith("28")) {
    return storage("Check the user and password in the URL, PGPASSWORD or ~/.pgpass.");
  }
  if (code === "3D000") return storage("Create it with createdb; iab makes its own tables.");
  if (code === "42501") {
    return storage("The user needs the CREATE right on the database, or a schema named iab.");
  }
  if (code.startsWith("53")) return storage("Nothing was changed. Free space or memory on the server.");
  return storage("Check the URL and the server's log.");
}
