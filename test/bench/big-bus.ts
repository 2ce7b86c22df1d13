// Large buses, made by copying in SQL the rows of one task that went through the real operations.
import { createReadStream, existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { finished } from "node:stream/promises";
import { openDatabase } from "../../lib/store/sqlite-driver.ts";
import { PAYLOAD } from "./drivers/queues.ts";
import { outputOf } from "./rig.ts";

const AGENTS = 4;

/** The path of a bus with `count` tasks in `state`, done or queued. It is made once in a run. */
export async function busWith(shared, runtime, count, state) {
  const path = join(shared.root, `${count}-${state}.db`);
  if (!existsSync(path)) await makeBus(shared, runtime, path, count, state);
  // Into the file cache, or the first measure would time the disk and the second would not.
  await finished(createReadStream(path, { highWaterMark: 2 ** 22 }).resume());
  return path;
}

async function makeBus(shared, runtime, path, count, state) {
  const draft = `${path}.draft`;
  const iab = (...words) => outputOf(shared.iab(runtime, [...words, "--db", draft]));
  for (let n = 0; n < AGENTS; n++) await iab("register", `agent-${n}`);
  await iab("push", "agent-0", "first", PAYLOAD);
  if (state === "done") {
    await iab("claim", "agent-0");
    await iab("publish", "agent-0", "first", PAYLOAD);
  }
  const database = openDatabase(draft);
  database.exec("PRAGMA journal_mode = DELETE; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; BEGIN");
  multiply(database, count, state);
  // Durable now, so that writing it out does not disturb a later measure.
  database.exec("COMMIT; PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL");
  database.close();
  renameSync(draft, path);
}

function multiply(database, count, state) {
  const copy = (table, where, changes) => {
    const columns = database.prepare(`PRAGMA table_info(${table})`).all().map(({ name }) => name);
    database.exec(`CREATE TEMP TABLE model AS SELECT * FROM ${table} WHERE ${where};
      WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})
      INSERT INTO ${table} SELECT ${
      columns.map((name) => changes[name] ?? name)
    } FROM numbers CROSS JOIN model;
      DROP TABLE model`);
  };
  const [id, agent] = [`printf('task-%0${String(count - 1).length}d', n - 1)`, `'agent-' || (n % ${AGENTS})`];
  const result_seq = state === "done" ? "n" : "NULL";
  const holder = state === "done" ? agent : "NULL";
  copy("tasks", "seq = 1", { seq: "n", id, agent, pushed_to: agent, holder, result_seq });
  copy("payloads", "task_seq = 1", { task_seq: "n" });
  if (state === "done") copy("results", "seq = 1", { seq: "n", task_seq: "n", author: agent });
  copy("events", "task_id = 'first'", { seq: "NULL", task_id: id, task_seq: "n", agent });
  database.exec(`UPDATE queues SET ${state} = (SELECT COUNT(*) FROM tasks WHERE agent = queues.agent)`);
}
