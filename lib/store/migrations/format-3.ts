import { type Migration, runStatements } from "./migration.ts";

export const format3: Migration = (tx, dialect) =>
  runStatements(tx, dialect, [...PLANS, ...STEPS, ...ESTIMATES, ...FAILURES]);

const PLANS = [
  "ALTER TABLE plans ADD COLUMN state TEXT",
  "ALTER TABLE plans ADD COLUMN base_branch TEXT",
  "ALTER TABLE plans ADD COLUMN replay TEXT",
  "ALTER TABLE plan_tasks RENAME COLUMN standing TO task_state",
];

// A step may belong to the plan instead of a task. SQLite cannot drop NOT NULL, so the column is replaced.
const STEPS = [
  "DROP INDEX steps_by_task",
  "ALTER TABLE steps RENAME COLUMN task_seq TO required_task_seq",
  "ALTER TABLE steps ADD COLUMN task_seq {INT}",
  "UPDATE steps SET task_seq = required_task_seq",
  "ALTER TABLE steps DROP COLUMN required_task_seq",
  "CREATE INDEX steps_by_task ON steps (task_seq, seq)",
];

const ESTIMATES = ["runs", "spending", "plans", "plan_tasks"]
  .map((table) => `ALTER TABLE ${table} ADD COLUMN estimated {INT} NOT NULL DEFAULT 0`);

const FAILURES = [
  "ALTER TABLE tasks ADD COLUMN run_error TEXT",
  "CREATE INDEX tasks_by_failure ON tasks (state, updated_at, seq) WHERE state = 'failed' OR state = 'dead'",
];
