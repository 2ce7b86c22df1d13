// Finds the staged rows that the target has already, and lists them in the staged table `matches`.
import { BusError } from "../base/errors.ts";
import { findPlan, planOfQueue, readPlans } from "../plans/state/tables.ts";
import { findTask, type TaskRow } from "../bus/tasks/rows.ts";
import type { Tx } from "../store/store.ts";
import { firstFree, insertRows, pagesOf, type Row, type Staging } from "./staging.ts";
import { TASK_ID_COLUMNS } from "./table-rules.ts";

const PAGE = 200;

type KnownTask = Pick<TaskRow, "seq" | "id" | "state" | "agent" | "created_at">;

export interface Merge {
  staging: Staging;
  staged: Tx;
  target: Tx;
}

/** A task is the same if its id and its time of push are. Another task under a taken id gets a new id. */
export async function matchTasks(merge: Merge): Promise<void> {
  const { staged, target } = merge;
  if (!await target.get("SELECT 1 FROM tasks LIMIT 1")) return;
  for (const [table, column] of TASK_ID_COLUMNS) {
    await staged.run(
      `CREATE INDEX ${table}_by_${column} ON ${table} (${column}) WHERE ${column} IS NOT NULL`,
    );
  }
  for await (const page of pagesOf(staged, "tasks", "seq, id, state, agent, created_at")) {
    const tasks = page as unknown as KnownTask[];
    const ids = Array.from({ length: PAGE }, (_, index) => tasks[index]?.id ?? null);
    const found = await target.all<KnownTask>(
      `SELECT seq, id, state, agent, created_at FROM tasks WHERE id IN (${ids.map(() => "?")})`,
      ...ids,
    );
    for (const task of tasks) {
      const known = found.find(({ id }) => id === task.id);
      const same = known && (known.created_at === task.created_at ? known : await giveFreeId(merge, task));
      if (same) await noteMatch(merge, task, same);
    }
  }
}

/** Returns the target's task if an earlier import has copied this one under the new id. */
async function giveFreeId(
  { staging, staged, target }: Merge,
  task: KnownTask,
): Promise<KnownTask | undefined> {
  const plan = planOfQueue(task.agent);
  if (plan !== undefined) throw planNameTaken(plan);
  const id = await firstFree(task.id, async (id) => {
    const known = await findTask(target, id);
    return (known && known.created_at !== task.created_at) || !!await findTask(staged, id);
  });
  for (const [table, column] of [["tasks", "id"], ...TASK_ID_COLUMNS]) {
    await staged.run(`UPDATE ${table} SET ${column} = ? WHERE ${column} = ?`, id, task.id);
  }
  const earlier = await findTask(target, id);
  if (!earlier) staging.note(`task ${task.id}`, `became ${id}, since another task here has that id`);
  return earlier;
}

async function noteMatch({ staging, staged }: Merge, task: KnownTask, known: KnownTask): Promise<void> {
  await staged.run("INSERT INTO matches VALUES ('tasks', ?, ?)", task.seq, known.seq);
  if (task.state === known.state) return;
  staging.note(
    `task ${known.id}`,
    `was imported before, and stays ${known.state}; in the source it is ${task.state}`,
  );
  const change = Number(task.state === "done") - Number(known.state === "done");
  await staged.run(
    `UPDATE tasks SET blockers = blockers + ?, state = CASE WHEN state NOT IN ('blocked', 'queued') THEN state
       WHEN blockers + ? > 0 THEN 'blocked' ELSE 'queued' END
     WHERE ? <> 0 AND seq IN (SELECT task_seq FROM dependencies WHERE needs_seq = ?)`,
    change,
    change,
    change,
    task.seq,
  );
}

/** Refuses a plan whose name is taken. It cannot be renamed, since its branch and its tasks' ids hold the name. */
export async function requireFreePlanNames({ staged, target }: Merge): Promise<void> {
  for (const { name, created_at } of await readPlans(staged, "")) {
    const known = await findPlan(target, name);
    if (known && known.created_at !== created_at) throw planNameTaken(name);
  }
}

function planNameTaken(name: string): BusError {
  return new BusError(
    "conflict",
    `this bus has another plan ${name}, or another task under one of its ids. Nothing was imported. ` +
      "Import into another bus, or finish and prune one of the two.",
  );
}

/** Matches rows whose `identity` columns are equal, the first being a time. Identical rows are paired in order. */
export async function matchRows(
  { staged, target }: Merge,
  table: string,
  number: string,
  identity: string[],
) {
  const [time] = identity;
  const span = (await staged.get<Row>(`SELECT MIN(${time}) AS first, MAX(${time}) AS last FROM ${table}`))!;
  await staged.run(`CREATE TABLE known (${number} INTEGER PRIMARY KEY, ${identity})`);
  for (let after = 0; span.first !== null;) {
    const rows = await target.all<Row>(
      `SELECT ${number}, ${identity} FROM ${table} WHERE ${number} > ? AND ${time} BETWEEN ? AND ?
       ORDER BY ${number} LIMIT ${PAGE}`,
      after,
      span.first!,
      span.last!,
    );
    if (rows.length === 0) break;
    await insertRows(staged, "known", rows);
    after = Number(rows.at(-1)![number]);
  }
  if (await staged.get("SELECT 1 FROM known")) {
    const ranked = (from: string) =>
      `(SELECT ${number} AS number, ${identity}, ROW_NUMBER() OVER (PARTITION BY ${identity} ORDER BY ${number}) AS rank
        FROM ${from})`;
    await staged.run(
      `INSERT INTO matches SELECT '${table}', a.number, b.number FROM ${ranked(table)} a JOIN ${
        ranked("known")
      } b
       ON ${[...identity, "rank"].map((column) => `a.${column} IS b.${column}`).join(" AND ")}`,
    );
  }
  await staged.run("DROP TABLE known");
}
