// PostgreSQL URLs: recognising one, showing it without its password, and adapting it for the driver.
import { BusError } from "../base/errors.ts";

export function isPostgresUrl(text: string): boolean {
  return /^postgres(ql)?:\/\//.test(text.toLowerCase());
}

/** The URL as it may be shown. It errs towards hiding too much, since an unescaped password may hold any character. */
export function withoutPassword(url: string): string {
  return url.replace(/[?&]\w*password=.*/s, "").replace(/^(\w+:\/\/[^:/?]*):.*@/s, "$1@").replace(
    /\?.*/s,
    "",
  );
}

/** Parameters that are dropped. They only tune a connection, or would undo a setting that iab depends on. */
const IGNORED = [
  ...["keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"],
  ...["gssencmode", "gsslib", "gssdelegation", "krbsrvname", "sslcompression", "sslsni"],
  ...["fallback_application_name", "load_balance_hosts", "min_protocol_version", "max_protocol_version"],
  ...["client_encoding", "search_path"],
];

/** Parameters that the driver lacks. Dropping one would lead to another server, or give less protection. */
const REFUSED = [
  ...["service", "hostaddr", "passfile", "requirepeer", "requiressl", "sslpassword", "sslcertmode"],
  ...["sslcrl", "sslcrldir", "ssl_min_protocol_version", "ssl_max_protocol_version"],
];

const TLS_FILES = { sslrootcert: "PGSSLROOTCERT", sslcert: "PGSSLCERT", sslkey: "PGSSLKEY" };
const CONNECT_SECONDS = "10";

/**
 * Adapts a URL that works in psql. The driver knows only some of libpq's parameters, and would send the rest to
 * the server as settings, which the server refuses.
 */
export function driverUrl(url: string, label: string, env: Record<string, string | undefined>): string {
  // The driver would take the start of such a password for the host, and name it in its errors.
  if (/^\w+:\/\/[^/?]*[/?].*@/s.test(url)) {
    throw new BusError(
      "storage",
      `the URL of ${label} has an @ after a / or ?. Write them as %40, %2F and %3F.`,
    );
  }
  const address = url.split("?")[0]!;
  const given = new URLSearchParams(url.slice(address.length));
  const refused = given.get("gssencmode") === "require"
    ? "gssencmode=require"
    : REFUSED.find((name) => given.has(name));
  if (refused) {
    throw new BusError("storage", `the URL of ${label} has ${refused}, which iab cannot honour. Remove it.`);
  }
  for (const name of IGNORED) given.delete(name);
  if (!given.has("connect_timeout")) given.set("connect_timeout", env.PGCONNECT_TIMEOUT || CONNECT_SECONDS);

  // The driver insists on TLS once it has a file, so a variable's file is used only where TLS is asked for.
  const mode = given.get("sslmode") ?? env.PGSSLMODE ?? "";
  for (const [name, variable] of /^(require|verify-)/.test(mode) ? Object.entries(TLS_FILES) : []) {
    if (!given.has(name) && env[variable]) given.set(name, env[variable]);
  }
  // Given a client's certificate but no authority, the driver would verify nothing.
  if (mode === "verify-ca" && !given.has("sslrootcert")) given.set("sslrootcert", "system");
  // As psql does, use TLS if the server offers it. The driver has other ways to ask for it, which are stricter.
  const asksForTls = ["ssl", "sslnegotiation", ...Object.keys(TLS_FILES)].some((name) => given.has(name));
  if (!mode && !asksForTls && !env.PGSSL) given.set("sslmode", "prefer");
  return `${address}?${given}`;
}
