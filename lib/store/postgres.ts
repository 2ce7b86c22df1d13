import type { Sql } from "postgres";
import { BusError, messageOf } from "../base/errors.ts";
import { SerialQueue } from "../base/serial-queue.ts";
import { SECOND } from "../base/time.ts";
import { checkFormat, migrate, type MigrateOptions, needsPreview, refuseNewerFormat } from "./migrate.ts";
import { postgresDialect } from "./postgres-dialect.ts";
import { explainPostgresFailure } from "./postgres-errors.ts";
import { driverUrl } from "./postgres-parameters.ts";
import { Pipeline, readerOf } from "./postgres-pipeline.ts";
import { withoutPassword } from "./postgres-url.ts";
import { MIGRATIONS } from "./schema.ts";
import { openPrivateSqlite } from "./sqlite.ts";
import type { ReadOptions, Store, StoreOptions, Tx, WriteOptions } from "./store.ts";

// "iab1". With the schema's hash it names the lock that makes writers take turns.
const LOCK_CLASS = 0x69616231;
const SERVER_CLOCK = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now";
const CLOCK_AND_FORMAT = `${SERVER_CLOCK}, (SELECT format FROM iab_format) AS format`;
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
  const { default: postgres } = await import("postgres");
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
 * Set at the start of each transaction. A pooler refuses or drops settings that come with the connection, and may
 * give each transaction another session.
 */
function localSettings(schema: string, more?: Record<string, string>): string {
  const settings = {
    search_path: schema,
    lock_timeout: 15 * SECOND,
    // A client that is suspended inside a write would otherwise hold the lock for ever.
    idle_in_transaction_session_timeout: 10 * SECOND,
    // Plans are cached, and one made while a table was small would go on scanning it as it grows.
    enable_seqscan: "off",
    jit: "off",
    ...more,
  };
  return `SELECT ${
    Object.entries(settings).map(([name, value]) => `set_config('${name}', '${value}', true)`)
  }`;
}

class PostgresStore implements Store {
  readonly label: string;
  /** The newest format that this process knows. Set once the bus has its tables. */
  format: number | undefined;
  readonly #pool: Sql;
  readonly #schema: string;
  readonly #openings: Record<"read" | "durable" | "hasty", string[]>;
  readonly #options: StoreOptions;
  readonly #writes = new SerialQueue();

  constructor(pool: Sql, label: string, schema: string, options: StoreOptions) {
    this.label = label;
    this.#pool = pool;
    this.#schema = schema;
    this.#options = options;
    // A snapshot for a writer's whole transaction would be older than its lock.
    const begin = "BEGIN ISOLATION LEVEL READ COMMITTED";
    const lock = `SELECT pg_advisory_xact_lock(${LOCK_CLASS}, hashtext('${schema}'))`;
    this.#openings = {
      read: ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", localSettings(schema)],
      durable: [begin, localSettings(schema), lock],
      hasty: [begin, localSettings(schema, { synchronous_commit: "off" }), lock],
    };
  }

  read<T>(work: (tx: Tx) => Promise<T>, options: ReadOptions = {}): Promise<T> {
    return this.#transact("read", work, options);
  }

  /** Writers queue here, since on the server each would take a connection from the readers while it waits. */
  write<T>(work: (tx: Tx) => Promise<T>, options: WriteOptions = {}): Promise<T> {
    const kind = options.durable === false || this.#options.sync === "normal" ? "hasty" : "durable";
    return this.#writes.run(() => this.#transact(kind, work, options));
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

  async #transact<T>(
    kind: "read" | "durable" | "hasty",
    work: (tx: Tx) => Promise<T>,
    { readAhead }: ReadOptions,
  ): Promise<T> {
    const session = await this.#explained(this.#pool.reserve());
    const pipeline = new Pipeline(session, this.label);
    let rang = false;
    try {
      for (const sql of this.#openings[kind]) pipeline.send(sql);
      const opened = pipeline.ask(this.format === undefined ? SERVER_CLOCK : CLOCK_AND_FORMAT);
      if (readAhead) pipeline.readAhead(readAhead);
      // Before the reads ahead are looked at, since a newer format may have made them fail.
      const { now, format } = (await opened)[0]!;
      if (this.format !== undefined) refuseNewerFormat(this.label, format, this.format);
      const result = await work({
        now: this.#options.clock?.() ?? now,
        writable: kind !== "read",
        ...readerOf((sql, params) => pipeline.ask(sql, params)),
        run: async (sql, ...params) => (await pipeline.ask(sql, params)).count ?? 0,
        insert: async (sql, ...params) => (await pipeline.ask(`${sql} RETURNING seq`, params))[0]!.seq,
        send: (sql, params, check) => pipeline.send(sql, params, check),
        ring: () => void (rang = true),
      });
      if (rang) pipeline.send(`NOTIFY ${this.#schema}`);
      await pipeline.commit();
      return result;
    } catch (error) {
      await pipeline.rollBack();
      throw error;
    } finally {
      session.release();
    }
  }

  #explained<T>(step: Promise<T>): Promise<T> {
    return step.catch((error) => Promise.reject(explainPostgresFailure(error, this.label)));
  }
}
