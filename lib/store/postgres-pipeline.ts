// One transaction's statements. Each round trip is paid for under the write lock, so statements whose answer is not
// needed yet travel with the next one whose answer is.
import type { ReservedSql, Row, RowList } from "postgres";
import { explainPostgresFailure } from "./postgres-errors.ts";
import type { Param, Reader } from "./store.ts";

type Rows = RowList<Row[]>;

interface Statement {
  sql: string;
  params: Param[];
  check?: (changed: number) => void;
}

const PREPARED = { prepare: true, simple: false };
const numbered = new Map<string, string>();

export class Pipeline {
  readonly #session: ReservedSql;
  readonly #label: string;
  readonly #unsent: Statement[] = [];
  readonly #answersAhead = new Map<string, Promise<Rows>>();
  #failure: unknown;

  constructor(session: ReservedSql, label: string) {
    this.#session = session;
    this.#label = label;
  }

  send(sql: string, params: Param[] = [], check?: Statement["check"]): void {
    this.#answersAhead.clear();
    this.#unsent.push({ sql, params, check });
  }

  async ask(sql: string, params: Param[] = []): Promise<Rows> {
    if (!sql.startsWith("SELECT")) this.#answersAhead.clear();
    const key = this.#answersAhead.size > 0 ? keyOf(sql, params) : "";
    const known = this.#answersAhead.get(key);
    if (known && this.#answersAhead.delete(key)) return known;
    return (await this.#exchange([...this.#unsent.splice(0), { sql, params }])).at(-1)!;
  }

  /** Sends the reads that `start` asks for, without waiting for them. `start` itself never gets their answers. */
  readAhead(start: (reader: Reader) => unknown): void {
    const reads: Statement[] = [];
    start(readerOf((sql, params) => new Promise(() => reads.push({ sql, params }))));
    const answers = this.#exchange(reads);
    reads.forEach(({ sql, params }, at) => {
      const answer = answers.then((all) => all[at]!);
      // If nobody asks for it, the commit reports its failure.
      answer.catch(() => {});
      this.#answersAhead.set(keyOf(sql, params), answer);
    });
  }

  async commit(): Promise<void> {
    if (this.#unsent.some(({ check }) => check)) await this.#exchange(this.#unsent.splice(0));
    await this.ask("COMMIT");
    // After a failure the server takes COMMIT for ROLLBACK, and reports no error.
    if (this.#failure) throw this.#failure;
  }

  async rollBack(): Promise<void> {
    // If the connection is gone, the server has rolled back by itself.
    await this.#session.unsafe("ROLLBACK").catch(() => {});
  }

  async #exchange(statements: Statement[]): Promise<Rows[]> {
    if (this.#failure) throw this.#failure;
    const queries = statements.map(({ sql, params }) =>
      this.#session.unsafe(numberPlaceholders(sql), params, PREPARED)
    );
    try {
      const answers = await this.#session.batch(queries).catch((error) => {
        throw explainPostgresFailure(error, this.#label);
      });
      statements.forEach(({ check }, at) => check?.(answers[at]!.count));
      return answers;
    } catch (error) {
      throw this.#failure ??= error;
    }
  }
}

export function readerOf(ask: (sql: string, params: Param[]) => Promise<Rows>): Reader {
  return {
    all: async <Found>(sql: string, ...params: Param[]) => Array.from(await ask(sql, params)) as Found[],
    get: async <Found>(sql: string, ...params: Param[]) => (await ask(sql, params))[0] as Found | undefined,
  };
}

function keyOf(sql: string, params: Param[]): string {
  return sql + JSON.stringify(params);
}

function numberPlaceholders(sql: string): string {
  let [text, count] = [numbered.get(sql), 0];
  if (text) return text;
  text = sql.replace(/'[^']*'|\?/g, (found) => found === "?" ? `$${++count}` : found);
  numbered.set(sql, text);
  return text;
}
