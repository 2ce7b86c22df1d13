// Turns PostgreSQL's errors into messages that say what to do.
import { BusError, messageOf, systemCode } from "../base/errors.ts";

// SQLSTATEs of a lost connection, a server that is starting, stopping, full or a standby, and of timeouts.
const TRANSIENT_STATES = /^(08|57|53300|55P03|25P03|25006|40)/;
const TRANSIENT_FAULTS = /^(E[A-Z_]+|CONNECT\w+|CANCEL_UNANSWERED|\w+_TIMEOUT)$/;

/** Advice for errors that waiting does not cure. The message is matched too, since PgBouncer uses 08P01 for most. */
const ADVICE: [fault: RegExp, wayOut: string][] = [
  [
    /^28000 .*(no encryption|SSL off)|SSL required|sslmode=require/,
    "If the server accepts only TLS, add sslmode=verify-full or sslmode=require to the URL. " +
    "Otherwise check its pg_hba.conf.",
  ],
  [/^28000 .*pg_hba/, "Check that the server's pg_hba.conf admits this user, database and host."],
  [
    /^(?!ECONNRESET).*(certificate|\bTLS\b|\bSSL\b|altnames|UnknownIssuer)/i,
    "Check sslmode, and that sslrootcert or PGSSLROOTCERT names the authority behind the server's certificate.",
  ],
  [
    /^28|^08P01 .*(authentication failed|no such user)/,
    "Check the user and password in the URL, PGPASSWORD or ~/.pgpass.",
  ],
  [/^3D000|^08P01 .*database .* does not exist/, "Create it with createdb; iab makes its own tables."],
  [/^08P01 no such database/, "Name a database that the pooler lists."],
  [/^42704 .*parameter|^08P01 unsupported startup parameter/, "Remove that parameter from the URL."],
  [
    /^(26000|42P05)/,
    "Behind a pooler in transaction mode, add prepare=false to the URL, or set its max_prepared_statements.",
  ],
  [/^08P01 .*statement pooling/, "Use the pooler's session or transaction mode."],
  [/^(42501|3F000)/, "The user needs the CREATE right on the database, or a schema named iab."],
];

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
  const known = ADVICE.find(([fault]) => fault.test(`${code} ${cause}`));
  if (known) return storage(known[1]);
  if (TRANSIENT_STATES.test(code) || (TRANSIENT_FAULTS.test(code) && !code.startsWith("ERR_"))) {
    return new BusError(
      "unavailable",
      `the bus ${label} did not answer (${cause}). Check that PostgreSQL is running there, and repeat this.`,
    );
  }
  if (code.startsWith("53")) return storage("Nothing was changed. Free space or memory on the server.");
  return storage("Check the URL and the server's log.");
}
