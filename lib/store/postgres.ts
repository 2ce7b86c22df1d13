// A bus in a PostgreSQL schema. An advisory lock makes writers take turns, as they do in SQLite.
import postgres, { type Sql } from "postgres";
import { BusError, messageOf } from "../base/errors.ts";
import { SerialQueue } from "../base/serial-queue.ts";
import { SECOND } from "../base/time.ts";
import { checkFormat, migrate, type MigrateOptions, refuseNewerFormat } from "./migrate.ts";
import type { Dialect } from "./migrations/migration.ts";
import { explainPostgresFailure } from "./postgres-errors.ts";
import { driverUrl, withoutPassword } from "./postgres-url.ts";
import { MIGRATIONS } from "./schema.ts";
import type { Param, Store, StoreOptions, Tx, WriteOptions } from "./store.ts";

// "iab1". With the schema's hash it names the lock that makes writers take turns.
const LOCK_CLASS = 0x69616231;
const SERVER_CLOCK = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now";
const CLOCK_AND_FORMAT = `${SERVER_CLOCK}, (SELECT format FROM iab_format) AS format`;
const PREPARED = { prepare: true, simple: false };
const asNumber = (oid: number) => ({ to: oid, from: [oid], parse: Number, serialize: String });

export interface PostgresOptions extends MigrateOptions {
  /** Holds the bus's tables, so that the database can have other uses. A plain lower-case word. */
  schema?: string;
}

export async function openPostgres(url: string, options: PostgresOptions = {}): Promise<Store> {
  const { schema = "iab", migrations = MIGRATIONS } = options;
  const label = withoutPassword(url);
  const store = new PostgresStore(openPool(url, label), label, schema, options);
  try {
    const dialect = postgresDialect(label, schema);
    const format = await store.read((tx) => checkFormat(tx, label, dialect, migrations));
    if (format < migrations.length) await migrate(store, dialect, options);
    store.format = migrations.length;
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}

export function openPool(url: string, label: string): Sql {
  const understood = driverUrl(url, label, process.env);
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

interface TxKind extends WriteOptions {
  writable: boolean;
}

/**
 * The statements that open a transaction. Settings are made each time, since a pooler refuses or drops those that
 * come with the connection, and may give each transaction another session.
 */
function opening(schema: string, { writable, durable = true }: TxKind): string {
  return [
    // A writer takes no snapshot for its whole transaction, since that would be older than its lock.
    `BEGIN ISOLATION LEVEL ${writable ? "READ COMMITTED" : "REPEATABLE READ READ ONLY"}`,
    `SET LOCAL search_path = ${schema}`,
    "SET LOCAL lock_timeout = '15s'",
    // A client that is suspended inside a write would otherwise hold the lock for ever.
    "SET LOCAL idle_in_transaction_session_timeout = '10s'",
    // Query plans are cached, and one made while a table was small would go on scanning it as it grows.
    "SET LOCAL enable_seqscan = off",
    "SET LOCAL jit = off",
    ...durable ? [] : ["SET LOCAL synchronous_commit = off"],
    ...writable ? [`SELECT pg_advisory_xact_lock(${LOCK_CLASS}, hashtext('${schema}'))`] : [],
  ].join(";");
}

/** Turns each `?` outside a string into PostgreSQL's `$1`, `$2` and so on. */
function numberPlaceholders(sql: string): string {
  let count = 0;
  return sql.replace(/'[^']*'|\?/g, (found) => found === "?" ? `$${++count}` : found);
}

class PostgresStore implements Store {
  readonly label: string;
  /** The newest format that this process knows. Set once the bus has its tables. */
  format: number | undefined;
  readonly #pool: Sql;
  readonly #schema: string;
  readonly #options: StoreOptions;
  readonly #writes = new SerialQueue();

  constructor(pool: Sql, label: string, schema: string, options: StoreOptions) {
    this.label = label;
    this.#pool = pool;
    this.#schema = schema;
    this.#options = options;
  }

  read<T>(work: (tx: Tx) => Promise<T>): Promise<T> {
    return this.#transact({ writable: false }, work);
  }

  /** Writers queue here, since on the server each would take a connection from the readers while it waits. */
  write<T>(work: (tx: Tx) => Promise<T>, options: WriteOptions = {}): Promise<T> {
    const durable = options.durable !== false && this.#options.sync !== "normal";
    return this.#writes.run(() => this.#transact({ ...options, writable: true, durable }, work));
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

  async #transact<T>(kind: TxKind, work: (tx: Tx) => Promise<T>): Promise<T> {
    const session = await this.#explained(this.#pool.reserve());
    const query = <Row>(sql: string, params: Param[] = []) =>
      this.#explained(session.unsafe<(Row & object)[]>(numberPlaceholders(sql), params, PREPARED));
    let rang = false;
    try {
      await this.#explained(session.unsafe(opening(this.#schema, kind)));
      const state = this.format === undefined ? SERVER_CLOCK : CLOCK_AND_FORMAT;
      const { now, format } = (await query<{ now: number; format: number }>(state))[0]!;
      if (this.format !== undefined) refuseNewerFormat(this.label, format, this.format);
      const result = await work({
        now: this.#options.clock?.() ?? now,
        writable: kind.writable,
        all: async <Row>(sql: string, ...params: Param[]) => [...await query<Row>(sql, params)],
        get: async <Row>(sql: string, ...params: Param[]) => (await query<Row>(sql, params))[0],
        run: async (sql, ...params) => (await query(sql, params)).count ?? 0,
        insert: async (sql, ...params) =>
          (await query<{ seq: number }>(`${sql} RETURNING seq`, params))[0]!.seq,
        ring: () => void (rang = true),
      });
      if (kind.dryRun) return await query("ROLLBACK").then(() => result);
      if (rang) await query(`NOTIFY ${this.#schema}`);
      // After a failed statement the server answers COMMIT with ROLLBACK, and reports no error.
      if ((await query("COMMIT")).command !== "COMMIT") throw new Error("a failed statement was ignored");
      return result;
    } catch (error) {
      // If the connection is gone, the server has rolled back by itself.
      await session.unsafe("ROLLBACK").catch(() => {});
      throw error;
    } finally {
      session.release();
    }
  }

  #explained<T>(step: Promise<T>): Promise<T> {
    return step.catch((error) => Promise.reject(explainPostgresFailure(error, this.label)));
  }
}

const IDENTITY = "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY";
const FORMAT_1_TABLES =
  "iab_format settings agents capabilities listeners supervisors machines invitations " +
  "requests queues tasks payloads results dependencies broadcasts messages announcements events runs budgets spending";

/** What migrations need to know about PostgreSQL: its column types, and where a bus keeps its format number. */
function postgresDialect(label: string, schema: string): Dialect {
  return {
    types: {
      ID: IDENTITY,
      ROW: IDENTITY,
      INT: "BIGINT",
      NAME: 'TEXT COLLATE "C"',
    },
    async readFormat(tx) {
      const tables = await tx.all<{ name: string }>(
        "SELECT tablename AS name FROM pg_tables WHERE schemaname = ?",
        schema,
      );
      if (tables.some(({ name }) => name === "iab_format")) {
        return (await tx.get<{ format: number }>("SELECT format FROM iab_format"))!.format;
      }
      const refusal = (cause: string) =>
        new BusError("storage", `${label} ${cause}. It was left untouched. Name another database.`);
      if (tables.length > 0) throw refusal(`has a schema ${schema} that is not an iab bus`);
      if (!await tx.get("SELECT 1 WHERE current_setting('server_encoding') = 'UTF8'")) {
        throw refusal("is not encoded in UTF8, so it could not keep every text");
      }
      // IF NOT EXISTS would need a right on the database even when the schema is there.
      if (await tx.get("SELECT 1 FROM pg_namespace WHERE nspname = ?", schema)) {
        await refuseMisplacedBus(tx, label, schema);
      } else if (tx.writable) await tx.run(`CREATE SCHEMA ${schema}`);
      return 0;
    },
    async writeFormat(tx, format) {
      await tx.run("CREATE TABLE IF NOT EXISTS iab_format (format BIGINT PRIMARY KEY)");
      await tx.run("DELETE FROM iab_format");
      await tx.run("INSERT INTO iab_format (format) VALUES (?)", format);
    },
  };
}

/**
 * Refuses to start an empty bus if the database has one in another schema. That may hold work: iab 0.1 made its
 * tables there when a pooler or the URL changed `search_path`.
 */
async function refuseMisplacedBus(tx: Tx, label: string, schema: string): Promise<void> {
  const found = await tx.get<{ other: string }>(
    "SELECT quote_ident(schemaname) AS other FROM pg_tables WHERE tablename = 'iab_format'",
  );
  if (!found) return;
  const { other } = found;
  const moves = FORMAT_1_TABLES.split(" ").map((table) =>
    `ALTER TABLE ${other}.${table} SET SCHEMA ${schema};`
  );
  throw new BusError(
    "storage",
    `${label} has a bus in the schema ${other} instead of ${schema}. It was left untouched. ` +
      `To start an empty one, run this in psql: ALTER TABLE ${other}.iab_format RENAME TO iab_format_unused; ` +
      `To keep that bus instead, stop what uses it and run: BEGIN; ${moves.join(" ")} COMMIT;`,
  );
}
