// Released, so it never changes.
import { type Migration, runStatements } from "./migration.ts";

export const format1: Migration = (tx, dialect) => runStatements(tx, dialect, SCHEMA.split(";\n"));

const SCHEMA = `
CREATE TABLE settings (name {NAME} PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE agents (
  name {NAME} PRIMARY KEY,
  harness {NAME} NOT NULL,
  description TEXT,
  cwd TEXT,
  model TEXT,
  machine {NAME},
  registered_at {INT} NOT NULL,
  last_seen {INT},
  alive_until {INT} NOT NULL DEFAULT 0,
  unread {INT} NOT NULL DEFAULT 0 CHECK (unread >= 0),
  read_seq {INT} NOT NULL DEFAULT 0,
  launched_seq {INT} NOT NULL DEFAULT 0,
  channel_seq {INT} NOT NULL DEFAULT 0,
  paused {INT} NOT NULL DEFAULT 0,
  fruitless_runs {INT} NOT NULL DEFAULT 0,
  backoff_until {INT} NOT NULL DEFAULT 0,
  refusal TEXT
);
CREATE INDEX agents_by_harness ON agents (harness);
CREATE TABLE capabilities (agent {NAME} PRIMARY KEY, card TEXT NOT NULL);
CREATE TABLE listeners (id {NAME} PRIMARY KEY, agent {NAME} NOT NULL, expires_at {INT} NOT NULL);
CREATE INDEX listeners_by_agent ON listeners (agent, expires_at);
CREATE TABLE supervisors (id {NAME} PRIMARY KEY, host TEXT NOT NULL, expires_at {INT} NOT NULL);

CREATE TABLE machines (
  name {NAME} PRIMARY KEY,
  role TEXT NOT NULL CHECK (role = 'admin' OR role = 'member'),
  credential_hash TEXT NOT NULL,
  paired_at {INT} NOT NULL
);
CREATE TABLE invitations (
  name {NAME} PRIMARY KEY,
  role TEXT NOT NULL,
  secret_hash TEXT NOT NULL,
  invited_by {NAME},
  expires_at {INT} NOT NULL
);
CREATE TABLE requests (id {NAME} PRIMARY KEY, at {INT} NOT NULL, reply TEXT NOT NULL);
CREATE INDEX requests_by_age ON requests (at);

CREATE TABLE queues (
  agent {NAME} PRIMARY KEY,
  blocked {INT} NOT NULL DEFAULT 0,
  queued {INT} NOT NULL DEFAULT 0,
  claimed {INT} NOT NULL DEFAULT 0,
  done {INT} NOT NULL DEFAULT 0,
  failed {INT} NOT NULL DEFAULT 0,
  dead {INT} NOT NULL DEFAULT 0,
  cancelled {INT} NOT NULL DEFAULT 0,
  waiting_since {INT} NOT NULL DEFAULT 0,
  CHECK (blocked >= 0 AND queued >= 0 AND claimed >= 0 AND done >= 0 AND failed >= 0 AND dead >= 0
    AND cancelled >= 0)
);

CREATE TABLE tasks (
  seq {ROW},
  id {NAME} NOT NULL UNIQUE,
  agent {NAME} NOT NULL,
  pushed_to {NAME} NOT NULL,
  sender {NAME},
  sender_machine {NAME},
  state {NAME} NOT NULL,
  priority {INT} NOT NULL,
  max_attempts {INT} NOT NULL,
  attempts {INT} NOT NULL,
  last_attempt {INT} NOT NULL,
  blockers {INT} NOT NULL CHECK (blockers >= 0),
  holder {NAME},
  lease_deadline {INT},
  run_id {NAME},
  result_seq {INT},
  created_at {INT} NOT NULL,
  updated_at {INT} NOT NULL,
  CHECK (state = 'blocked' OR state = 'queued' OR state = 'claimed' OR state = 'done' OR state = 'failed'
    OR state = 'dead' OR state = 'cancelled'),
  CHECK (state <> 'claimed' OR (holder IS NOT NULL AND lease_deadline IS NOT NULL)),
  CHECK ((state = 'done' OR state = 'failed') = (result_seq IS NOT NULL))
);
CREATE INDEX tasks_by_agent ON tasks (agent, seq);
CREATE INDEX tasks_queued ON tasks (agent, priority DESC, seq, id) WHERE state = 'queued';
CREATE INDEX tasks_claimed ON tasks (run_id, lease_deadline) WHERE state = 'claimed';
CREATE INDEX tasks_parked ON tasks (state, agent, seq)
  WHERE state = 'blocked' OR state = 'failed' OR state = 'dead' OR state = 'cancelled';
CREATE TABLE payloads (task_seq {INT} PRIMARY KEY, payload TEXT NOT NULL);

CREATE TABLE results (
  seq {ROW},
  task_seq {INT} NOT NULL,
  attempt {INT} NOT NULL,
  author {NAME} NOT NULL,
  status TEXT NOT NULL,
  forced {INT} NOT NULL,
  at {INT} NOT NULL,
  bytes {INT} NOT NULL,
  content TEXT NOT NULL
);
CREATE INDEX results_by_task ON results (task_seq);

CREATE TABLE dependencies (
  task_seq {INT} NOT NULL,
  needs_seq {INT} NOT NULL,
  ordinal {INT} NOT NULL,
  is_review {INT} NOT NULL,
  PRIMARY KEY (task_seq, needs_seq)
);
CREATE INDEX dependencies_by_need ON dependencies (needs_seq);

CREATE TABLE broadcasts (id {ID}, author {NAME} NOT NULL, at {INT} NOT NULL, scope TEXT NOT NULL);
CREATE TABLE messages (
  seq {ID},
  recipient {NAME} NOT NULL,
  author {NAME} NOT NULL,
  at {INT} NOT NULL,
  broadcast_id {INT},
  reply_to {INT},
  wake {INT} NOT NULL,
  message TEXT NOT NULL
);
CREATE INDEX messages_by_recipient ON messages (recipient, seq);
CREATE INDEX messages_broadcast ON messages (recipient, seq) WHERE broadcast_id IS NOT NULL;
CREATE INDEX messages_waking ON messages (recipient, seq) WHERE wake = 1;
CREATE INDEX messages_replying ON messages (reply_to, seq) WHERE reply_to IS NOT NULL;
CREATE TABLE announcements (
  seq {ID},
  author {NAME} NOT NULL,
  at {INT} NOT NULL,
  topic {NAME} NOT NULL,
  message TEXT NOT NULL
);
CREATE INDEX announcements_by_topic ON announcements (topic, seq);

CREATE TABLE events (
  seq {ROW},
  at {INT} NOT NULL,
  event TEXT NOT NULL,
  task_id {NAME},
  task_seq {INT},
  agent {NAME},
  detail TEXT NOT NULL
);
CREATE INDEX events_by_task ON events (task_seq, seq) WHERE task_seq IS NOT NULL;
CREATE INDEX events_by_agent ON events (agent, seq);

CREATE TABLE runs (
  seq {ID},
  id {NAME} NOT NULL UNIQUE,
  agent {NAME} NOT NULL,
  host TEXT NOT NULL,
  reason TEXT NOT NULL,
  for_tasks {INT} NOT NULL,
  started_at {INT} NOT NULL,
  lock_until {INT} NOT NULL,
  timeout_at {INT} NOT NULL,
  keeper_pid {INT} NOT NULL,
  keeper_birth TEXT NOT NULL,
  agent_pid {INT},
  agent_birth TEXT,
  log TEXT NOT NULL,
  stop_reason TEXT,
  settled {INT} NOT NULL DEFAULT 0,
  estimate_micro {INT},
  cost_micro {INT},
  tokens {INT},
  ended_at {INT},
  outcome TEXT,
  detail TEXT,
  CHECK ((ended_at IS NULL) = (outcome IS NULL))
);
CREATE UNIQUE INDEX runs_open ON runs (agent) WHERE ended_at IS NULL;
CREATE INDEX runs_by_agent ON runs (agent, started_at);

CREATE TABLE budgets (
  name {NAME} PRIMARY KEY,
  cap_micro {INT},
  period TEXT NOT NULL,
  fallback {NAME},
  spent_until {INT}
);
CREATE INDEX budgets_spent ON budgets (spent_until) WHERE spent_until IS NOT NULL;
CREATE TABLE spending (
  agent {NAME} NOT NULL,
  day {INT} NOT NULL,
  cost_micro {INT},
  tokens {INT} NOT NULL,
  unpriced_runs {INT} NOT NULL,
  PRIMARY KEY (agent, day)
)`;
