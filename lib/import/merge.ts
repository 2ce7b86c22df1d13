// Adds staged buses to a bus, in one transaction. No row that the target has is replaced.
import { BusError } from "../base/errors.ts";
import { sameHost } from "../base/names.ts";
import { iso, MINUTE } from "../base/time.ts";
import { listSome, quoted } from "../base/words.ts";
import { applyFallbacks } from "../bus/budgets/fallback.ts";
import { checkAllCaps } from "../bus/budgets/spending.ts";
import { journal } from "../bus/journal.ts";
import { ACCEPTS_FROM } from "../bus/machines/senders.ts";
import { allQueues, TASK_STATUSES } from "../bus/tasks/rows.ts";
import { isPostgresUrl } from "../store/postgres-url.ts";
import { upsert } from "../store/statements.ts";
import type { Store, Tx } from "../store/store.ts";
import { moveCursors } from "./cursors.ts";
import { matchRows, matchTasks, type Merge, requireFreePlanNames } from "./matching.ts";
import { advanceCounters, isNew, numberedTables, type Offsets, offsetsIn, renumbered } from "./numbering.ts";
import { type Change, columnsIn, insertRows, pagesOf, type Row, type Staging, tablesIn } from "./staging.ts";
import { CURSORS, EVENT_REFERENCES, REFERENCES, TABLE_RULES, type TableRule } from "./table-rules.ts";

export interface MergeOptions {
  dryRun: boolean;
  /** The machine that the source's unbound agents are bound to. */
  bind?: string;
}

export interface ImportReport {
  /** How many rows were added, by table. Tables that got none are left out. */
  copied: Record<string, number>;
  changes: Change[];
}

/** `check` runs first, inside the transaction. */
export async function mergeInto(
  store: Store,
  stagings: Staging[],
  options: MergeOptions,
  check?: (target: Tx) => Promise<unknown>,
): Promise<ImportReport[]> {
  const isPostgres = isPostgresUrl(store.label);
  const reports: ImportReport[] = [];
  await store.write(async (target) => {
    await check?.(target);
    // Matching a large source can keep this transaction idle for longer than an operation may be.
    if (isPostgres) await target.run(`SET LOCAL idle_in_transaction_session_timeout = ${5 * MINUTE}`);
    const before = await offsetsIn(target, isPostgres);
    for (const staging of stagings) {
      reports.push(
        await staging.store.write((staged) => mergeOne({ staging, staged, target }, isPostgres, options)),
      );
    }
    // A counter of PostgreSQL is not rolled back, so a dry run must not get this far.
    if (options.dryRun) return;
    if (isPostgres) await advanceCounters(target, before);
    const sum = (table: string) => reports.reduce((total, { copied }) => total + (copied[table] ?? 0), 0);
    if (reports.every(({ copied }) => Object.keys(copied).length === 0)) return;
    await journal(target, "import", { agent: null }, {
      agents: sum("agents"),
      tasks: sum("tasks"),
      messages: sum("messages"),
    });
    await checkAllCaps(target);
    await applyFallbacks(target);
  }, { dryRun: options.dryRun });
  return reports;
}

async function mergeOne(merge: Merge, isPostgres: boolean, { bind }: MergeOptions): Promise<ImportReport> {
  const { staging, staged, target } = merge;
  const unknown = (await tablesIn(staged)).find((table) => !Object.hasOwn(TABLE_RULES, table));
  if (unknown) throw new Error(`the import has no rule for the table ${unknown}`);
  // Matching alone would bring back whatever has been pruned or renamed here since.
  const mark = `import:${staging.digest}`;
  if (await target.get("SELECT 1 FROM settings WHERE name = ?", mark)) return { copied: {}, changes: [] };

  await staged.run("CREATE TABLE matches (name TEXT, old INTEGER, new INTEGER, PRIMARY KEY (name, old))");
  await requireFreePlanNames(merge);
  await mergePairings(merge, bind);
  await matchTasks(merge);
  for (const { table, number, identity } of numberedTables()) {
    if (identity) await matchRows(merge, table, number, identity);
  }
  const offsets = await offsetsIn(target, isPostgres);
  const copied: ImportReport["copied"] = {};
  for (const [table, rule] of Object.entries(TABLE_RULES)) {
    const count = rule.kind === "transient" ? 0 : await copyTable(merge, table, rule, offsets);
    if (count > 0) copied[table] = count;
  }
  await moveCursors(merge, offsets);
  await recountQueues(merge);
  await target.run(...upsert("settings", "name", { name: mark, value: iso(target.now) }));
  return { copied, changes: staging.changes };
}

/** Paired machines are imported only into a bus that has none, so a hub in use never gains credentials. */
async function mergePairings({ staging, staged, target }: Merge, bind: string | undefined): Promise<void> {
  // A hub writes this row from its own settings.
  await staged.run("DELETE FROM settings WHERE name = ?", ACCEPTS_FROM);
  const paired = await target.all<{ name: string }>("SELECT name FROM machines");
  for (const table of paired.length > 0 ? ["machines", "invitations"] : []) {
    for (const { name } of await staged.all<{ name: string }>(`DELETE FROM ${table} RETURNING name`)) {
      if (paired.some((machine) => machine.name === name)) continue;
      staging.note(
        `the machine ${name}`,
        "is left out, since this bus has machines of its own; invite it again",
      );
    }
  }
  if (bind === undefined) return;
  const machine = paired.find(({ name }) => sameHost(name, bind))?.name;
  if (machine === undefined) {
    const known = listSome(paired.map(({ name }) => name)) || "none";
    throw new BusError(
      "not_found",
      `no machine ${quoted(bind)}, so nothing was imported. Paired machines: ${known}.`,
    );
  }
  await staged.run("UPDATE agents SET machine = ? WHERE machine IS NULL", machine);
}

async function copyTable(merge: Merge, table: string, rule: TableRule, offsets: Offsets): Promise<number> {
  const columns = await columnsIn(merge.staged, table);
  const number = rule.kind === "numbered" ? rule.number : undefined;
  const select = columns.map(({ name }) => {
    const numbers = name === number ? table : REFERENCES[name];
    if (numbers) return `${renumbered(offsets, numbers, `x.${name}`)} AS ${name}`;
    if (table === "events" && name === "data") return `${renumberedData(offsets)} AS data`;
    return table === "agents" && name in CURSORS ? `0 AS ${name}` : name;
  });
  const isTasksOwn = columns.some(({ name }) => name === "task_seq");
  const where = [number && isNew(table, `x.${number}`), isTasksOwn && isNew("tasks", "x.task_seq"), "1"];
  const key = columns.filter(({ pk }) => pk > 0).map(({ name }) => name);
  const mayClash = rule.kind === "keyed" && !isTasksOwn &&
    !!await merge.target.get(`SELECT 1 FROM ${table} LIMIT 1`);
  let count = 0;
  for await (const page of pagesOf(merge.staged, table, select.join(), where.filter(Boolean).join(" AND "))) {
    const rows = [];
    for (const row of page) {
      if (!mayClash || !await isTaken(merge, table, key, rule.compared, row)) rows.push(row);
    }
    await insertRows(merge.target, table, rows);
    count += rows.length;
    // Yields to the event loop, so that a hub can send its keep-alive bytes.
    await new Promise((resolve) => setImmediate(resolve));
  }
  return count;
}

function renumberedData(offsets: Offsets): string {
  const cases = Object.entries(EVENT_REFERENCES).map(([key, table]) =>
    `WHEN json_type(data, '$.${key}') = 'integer' THEN json_set(data, '$.${key}', ${
      renumbered(offsets, table, `json_extract(data, '$.${key}')`)
    })`
  );
  return `CASE WHEN event NOT IN ('notify', 'broadcast', 'announce') THEN data ${
    cases.join(" ")
  } ELSE data END`;
}

/** The target's row stays. Only an agent's blanks are filled in, since a roster registers agents by name alone. */
async function isTaken(
  { staging, target }: Merge,
  table: string,
  key: string[],
  compared: string[] = [],
  row: Row,
) {
  const [where, values] = [key.map((name) => `${name} = ?`).join(" AND "), key.map((name) => row[name]!)];
  const known = await target.get<Row>(`SELECT * FROM ${table} WHERE ${where}`, ...values);
  if (!known) return false;
  for (const name of compared.filter((name) => row[name] !== null && row[name] !== known[name])) {
    if (table === "agents" && known[name] === null) {
      await target.run(`UPDATE agents SET ${name} = ? WHERE ${where}`, row[name]!, ...values);
    } else {
      const how = `stays ${quoted(known[name])}; in the source it is ${quoted(row[name])}`;
      staging.note(`${name} of ${values.join(" ")} in ${table}`, how);
    }
  }
  return true;
}

async function recountQueues({ staged, target }: Merge): Promise<void> {
  for (const { agent } of await allQueues(staged)) {
    const counts = await target.all<{ state: string; count: number }>(
      "SELECT state, COUNT(*) AS count FROM tasks WHERE agent = ? GROUP BY state",
      agent,
    );
    await target.run(
      `UPDATE queues SET ${TASK_STATUSES.join(" = ?, ")} = ? WHERE agent = ?`,
      ...TASK_STATUSES.map((state) => counts.find((row) => row.state === state)?.count ?? 0),
      agent,
    );
  }
}
