import { type Migration, runStatements } from "./migration.ts";

export const format2: Migration = (tx, dialect) =>
  runStatements(tx, dialect, [...EVENTS, ...TASKS, ...RUNS, ...TERMS, ...PLANS, ...ALERTS]);

// Format 1 kept a sentence for each event. Those stay, and the two facts that were read from them become data.
const EVENTS = [
  "ALTER TABLE events ADD COLUMN data TEXT",
  `UPDATE events SET data =
     '{"status":"' || CASE WHEN detail LIKE 'failed%' THEN 'failed' ELSE 'done' END || '","attempt":' ||
     CASE WHEN detail LIKE '%forced' THEN 'null'
       ELSE REPLACE(REPLACE(detail, 'done, attempt ', ''), 'failed, attempt ', '') END || '}'
   WHERE event = 'publish'`,
  "ALTER TABLE tasks ADD COLUMN replaced_by {NAME}",
  `UPDATE tasks SET replaced_by = (
     SELECT CASE WHEN detail LIKE 'replaced by %' THEN SUBSTR(detail, 13) END FROM events
     WHERE task_seq = tasks.seq AND (event IN ('cancel', 'publish') OR detail LIKE 'replaced by %')
     ORDER BY seq DESC LIMIT 1
   ) WHERE state = 'failed' OR state = 'cancelled'`,
];

const TASKS = [
  "ALTER TABLE tasks ADD COLUMN answer TEXT",
  "ALTER TABLE tasks ADD COLUMN published_micro {INT}",
  "ALTER TABLE tasks ADD COLUMN not_before {INT}",
  "CREATE TABLE fallback_scans (agent {NAME} PRIMARY KEY, fallback {NAME} NOT NULL, event_seq {INT} NOT NULL)",
  `CREATE TABLE declines (
     task_seq {INT} NOT NULL,
     agent {NAME} NOT NULL,
     at {INT} NOT NULL,
     reason TEXT NOT NULL,
     PRIMARY KEY (task_seq, agent)
   )`,
  "ALTER TABLE listeners ADD COLUMN taker {NAME}",
  // An ordinary task is in neither index, so a claim does not pay for them.
  "CREATE INDEX tasks_delayed ON tasks (not_before, agent) WHERE not_before IS NOT NULL",
  "CREATE INDEX tasks_borrowed ON tasks (holder) WHERE state = 'claimed' AND holder <> agent",
];

const RUNS = [
  "ALTER TABLE runs ADD COLUMN task_id {NAME}",
  "ALTER TABLE runs ADD COLUMN slot {INT} NOT NULL DEFAULT 0",
  "ALTER TABLE runs ADD COLUMN data TEXT",
  "ALTER TABLE runs ADD COLUMN metered_micro {INT}",
  // Format 1 let a sum grow past what JavaScript can read back.
  "UPDATE runs SET cost_micro = 9000000000000000 WHERE cost_micro > 9000000000000000",
  "ALTER TABLE agents ADD COLUMN suspect_task {NAME}",
  `CREATE TABLE limits (
     entry {NAME} NOT NULL,
     machine {NAME} NOT NULL,
     exempt TEXT NOT NULL,
     kind TEXT NOT NULL,
     words TEXT,
     sign_in TEXT,
     streak {INT} NOT NULL,
     since {INT} NOT NULL,
     held_until {INT},
     PRIMARY KEY (entry, machine)
   )`,
  "DROP INDEX runs_open",
  "CREATE UNIQUE INDEX runs_open ON runs (agent, slot) WHERE ended_at IS NULL",
  "CREATE UNIQUE INDEX runs_open_ordinary ON runs (agent) WHERE ended_at IS NULL AND task_id IS NULL",
];

const TERMS = [
  "ALTER TABLE budgets RENAME TO roster_terms",
  "ALTER TABLE roster_terms ADD COLUMN inherits {INT} NOT NULL DEFAULT 1",
  "ALTER TABLE roster_terms ADD COLUMN from_format_1 {INT} NOT NULL DEFAULT 1",
  "CREATE TABLE rosters (owner {NAME} PRIMARY KEY, terms TEXT NOT NULL, waiting TEXT NOT NULL)",
  "ALTER TABLE agents ADD COLUMN owner TEXT",
  "ALTER TABLE agents ADD COLUMN maker {NAME}",
  "CREATE INDEX agents_by_maker ON agents (maker) WHERE maker IS NOT NULL",
  "ALTER TABLE agents ADD COLUMN launch_fault TEXT",
  "ALTER TABLE supervisors ADD COLUMN owner TEXT",
  "CREATE INDEX runs_by_end ON runs (ended_at) WHERE ended_at IS NOT NULL",
  `CREATE TABLE result_waits (
     id {NAME} PRIMARY KEY,
     run_id {NAME} NOT NULL,
     task_id {NAME} NOT NULL,
     expires_at {INT} NOT NULL
   )`,
];

const PLANS = [
  `CREATE TABLE plans (
     name {NAME} PRIMARY KEY,
     host TEXT NOT NULL,
     repository TEXT NOT NULL,
     owner TEXT NOT NULL,
     base TEXT NOT NULL,
     tip TEXT NOT NULL,
     terms TEXT NOT NULL,
     hold TEXT,
     paused {INT} NOT NULL DEFAULT 0,
     cancelled {INT} NOT NULL DEFAULT 0,
     red {INT} NOT NULL DEFAULT 0,
     cost_micro {INT},
     created_at {INT} NOT NULL,
     updated_at {INT} NOT NULL,
     outcome TEXT
   )`,
  "CREATE INDEX plans_unfinished ON plans (created_at) WHERE outcome IS NULL",
  `CREATE TABLE plan_tasks (
     task_seq {INT} PRIMARY KEY,
     ordinal {INT},
     spec TEXT NOT NULL,
     standing TEXT NOT NULL,
     cost_micro {INT},
     unpriced {INT} NOT NULL DEFAULT 0,
     started_at {INT},
     files TEXT
   )`,
  `CREATE TABLE steps (
     seq {ID},
     plan {NAME} NOT NULL,
     task_seq {INT} NOT NULL,
     kind TEXT NOT NULL,
     agent {NAME} NOT NULL,
     round {INT} NOT NULL,
     run_id {NAME},
     tree TEXT,
     slot {INT},
     holds_tree {INT} NOT NULL,
     waits_for TEXT,
     started_at {INT} NOT NULL,
     ended_at {INT},
     result TEXT
   )`,
  "CREATE INDEX steps_by_task ON steps (task_seq, seq)",
  "CREATE INDEX steps_holding ON steps (plan) WHERE holds_tree = 1",
  `CREATE TABLE plan_servers (
     plan {NAME} NOT NULL,
     pid {INT} NOT NULL,
     birth TEXT NOT NULL,
     expires_at {INT} NOT NULL,
     PRIMARY KEY (plan, pid)
   )`,
];

const ALERTS = [
  `CREATE TABLE alerts (
     id {NAME} PRIMARY KEY,
     owner TEXT NOT NULL,
     kept_until {INT} NOT NULL,
     due_at {INT},
     failures {INT} NOT NULL,
     error TEXT
   )`,
];
