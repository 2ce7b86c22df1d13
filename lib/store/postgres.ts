import type { ReservedSql, Sql } from "postgres";
import { BusError, messageOf } from "../base/errors.ts";
import { SerialQueue } from "../base/serial-queue.ts";
import { SECOND } from "../base/time.ts";
import { checkFormat, migrate, type MigrateOptions, needsPreview, refuseNewerFormat } from "./migrate.ts";
import { postgresDialect } from "./postgres-dialect.ts";
import { explainPostgresFailure } from "./postgres-errors.ts";
import { driverUrl } from "./postgres-parameters.ts";
import { withoutPassword } from "./postgres-url.ts";
import { MIGRATIONS } from "./schema.ts";
import { openPrivateSqlite } from "./sqlite.ts";
import type { Param, Store, StoreOptions, Tx, WriteOptions } from "./store.ts";

// "iab1". With the schema's hash it names the lock that makes writers take turns.
const LOCK_CLASS = 0x69616231;
const SERVER_CLOCK = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now";
const asNumber = (oid: number) => ({ to: oid, from: [oid], parse: Number, serialize: String });

export interface PostgresOptions extends MigrateOptions {
  /** Holds the bus's tables, so that the database can have other uses. A plain lower-case word. */
  schema?: string;
}

export async function openPostgres(url: string, options: PostgresOptions = {}): Promise<Store> {
  const { schema = "iab", migrations = MIGRATIONS } = options;
  const label = withoutPassword(url);
  const store = new PostgresStore(await openPool(url, label), label, schema, options);
  try {
    const dialect = postgresDialect(label, schema);
    const format = await store.read((tx) => checkFormat(tx, label, dialect, migrations));
    const staysOlder = needsPreview(format, options);
    if (!staysOlder && format < migrations.length) await migrate(store, dialect, options);
    store.format = migrations.length;
    if (!staysOlder) return store;
    return new (await import("./preview.ts")).Preview({ store, dialect }, options, openPrivateSqlite);
  } catch (error) {
    await store.close();
    throw error;
  }
}

export async function openPool(url: string, label: string): Promise<Sql> {
  const understood = driverUrl(url, label, process.env);
  const { postgres } = await import("./postgres.vendor.ts");
  try {
    return postgres(understood, {
      max: 4,
      fetch_types: false,
      query_timeout: 60,
      backoff: (retries) => Math.min(0.05 * 2 ** retries, 1),
      onnotice() {},
      types: { bigint: asNumber(20), numeric: asNumber(1700) },
      connection: { application_name: "iab" },
    }) as Sql;
  } catch (error) {
    throw new BusError(
      "storage",
      `the bus ${label} cannot be opened: ${
        messageOf(error)
      }. Check the URL's parameters and the PG variables.`,
    );
  }
}

/**
 * Sent in the message that begins each transaction. A pooler refuses or drops settings that come with the
 * connection, and may give each transaction another session.
 */
function localSettings(schema: string): string {
  return [
    `search_path = ${schema}`,
    `lock_timeout = ${15 * SECOND}`,
    // A client that is suspended inside a write would otherwise hold the lock for ever.
    `idle_in_transaction_session_timeout = ${10 * SECOND}`,
    // Plans are cached, and one made while a table was small would go on scanning it as it grows.
    "enable_seqscan = off",
    "jit = off",
  ].map((setting) => `SET LOCAL ${setting}`).join("; ");
}

class PostgresStore implements Store {
  readonly label: string;
  /** The newest format that this process knows. Set once the bus has its tables. */
  format: number | undefined;
  readonly #pool: Sql;
  readonly #schema: string;
  readonly #settings: string;
  readonly #options: StoreOptions;
  readonly #statements = new Map<string, string>();
  readonly #writes = new SerialQueue();

  constructor(pool: Sql, label: string, schema: string, options: StoreOptions) {
    this.label = label;
    this.#pool = pool;
    this.#schema = schema;
    this.#settings = localSettings(schema);
    this.#options = options;
  }

  read<T>(work: (tx: Tx) => Promise<T>): Promise<T> {
    return this.#transact(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ${this.#settings}`, false, work);
  }

  /** Writers queue here, since on the server each would take a connection from the readers while it waits. */
  write<T>(work: (tx: Tx) => Promise<T>, { durable = true }: WriteOptions = {}): Promise<T> {
    const opening = [
      // A snapshot for the whole transaction would be older than the lock.
      "BEGIN ISOLATION LEVEL READ COMMITTED",
      this.#settings,
      ...(durable && this.#options.sync !== "normal" ? [] : ["SET LOCAL synchronous_commit = off"]),
      `SELECT pg_advisory_xact_lock(${LOCK_CLASS}, hashtext('${this.#schema}'))`,
    ].join("; ");
    return this.#writes.run(() => this.#transact(opening, true, work));
  }

  async onChange(listener: () => void, pollMs: number): Promise<() => void> {
    // Behind a pooler in transaction mode no notification arrives, which leaves the poll.
    // It also rings on listening again after a restart, for what was committed in between.
    const { unlisten } = await this.#explained(this.#pool.listen(this.#schema, listener, listener));
    const poll = setInterval(listener, Math.min(pollMs, 3600 * SECOND));
    return () => {
      clearInterval(poll);
      unlisten().catch(() => {});
    };
  }

  async close(): Promise<void> {
    await this.#writes.idle();
    await this.#pool.end({ timeout: 2 });
  }

  async #transact<T>(opening: string, writable: boolean, work: (tx: Tx) => Promise<T>): Promise<T> {
    const session = await this.#explained(this.#pool.reserve());
    const all = (sql: string, ...params: Param[]) => this.#query(session, sql, params);
    let rang = false;
    try {
      const stored = this.format === undefined ? "" : ", (SELECT format FROM iab_format) AS format";
      const opened = await this.#explained(session.unsafe(`${opening}; ${SERVER_CLOCK}${stored}`));
      const { now, format } = opened.flat().at(-1)!;
      if (this.format !== undefined) refuseNewerFormat(this.label, format, this.format);
      const result = await work({
        now: this.#options.clock?.() ?? now,
        writable,
        all: async <Row>(sql: string, ...params: Param[]) => Array.from(await all(sql, ...params)) as Row[],
        get: async <Row>(sql: string, ...params: Param[]) =>
          (await all(sql, ...params))[0] as Row | undefined,
        run: async (sql, ...params) => (await all(sql, ...params)).count ?? 0,
        insert: async (sql, ...params) => (await all(`${sql} RETURNING seq`, ...params))[0]!.seq,
        ring: () => void (rang = true),
      });
      await this.#explained(session.unsafe(rang ? `NOTIFY ${this.#schema}; COMMIT` : "COMMIT"));
      return result;
    } catch (error) {
      // If the connection is gone, the server has rolled back by itself.
      await session.unsafe("ROLLBACK").catch(() => {});
      throw error;
    } finally {
      session.release();
    }
  }

  #query(session: ReservedSql, sql: string, params: Param[]) {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, statement = numberPlaceholders(sql));
    const options = { prepare: true, simple: false };
    return this.#explained(session.unsafe(statement, params, options));
  }

  #explained<T>(step: Promise<T>): Promise<T> {
    return step.catch((error) => Promise.reject(explainPostgresFailure(error, this.label)));
  }
}

function numberPlaceholders(sql: string): string {
  let count = 0;
  return sql.replace(/'[^']*'|\?/g, (found) => found === "?" ? `$${++count}` : found);
}
