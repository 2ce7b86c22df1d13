// How each table of a bus is merged into another. Columns are copied without being listed. A table that has no rule
// here stops the import, and a test asks for a rule for every table and for every column that holds a row's number.

export type TableRule =
  /** Not copied: the table describes the source's processes, or is rebuilt on demand. */
  | { kind: "transient" }
  /**
   * A row is added unless its primary key is taken, and then a difference in `compared` is reported.
   */
  | { kind: "keyed"; compared?: string[] }
  /** Its rows are numbered after the target's. The target has a row already if one has the same `identity`. */
  | { kind: "numbered"; number: string; identity?: string[] };

/** How to copy each table, in order. No `identity` has an agent's name, which a rename could change. */
export const TABLE_RULES: Record<string, TableRule> = {
  settings: { kind: "keyed", compared: ["value"] },
  agents: { kind: "keyed", compared: ["description", "cwd", "model", "machine"] },
  capabilities: { kind: "keyed", compared: ["card"] },
  queues: { kind: "keyed" },
  machines: { kind: "keyed" },
  invitations: { kind: "keyed" },
  requests: { kind: "keyed" },
  alerts: { kind: "keyed" },
  rosters: { kind: "keyed", compared: ["terms"] },
  roster_terms: { kind: "keyed", compared: ["cap_micro", "period", "fallback"] },
  spending: { kind: "keyed", compared: ["cost_micro", "tokens"] },
  limits: { kind: "keyed", compared: ["kind", "held_until"] },
  plans: { kind: "keyed", compared: ["tip", "outcome"] },
  tasks: { kind: "numbered", number: "seq" },
  payloads: { kind: "keyed" },
  dependencies: { kind: "keyed" },
  declines: { kind: "keyed" },
  plan_tasks: { kind: "keyed" },
  results: { kind: "numbered", number: "seq" },
  steps: { kind: "numbered", number: "seq", identity: ["started_at", "plan", "kind"] },
  broadcasts: { kind: "numbered", number: "id", identity: ["at", "scope"] },
  messages: { kind: "numbered", number: "seq", identity: ["at", "message"] },
  announcements: { kind: "numbered", number: "seq", identity: ["at", "topic", "message"] },
  runs: { kind: "numbered", number: "seq", identity: ["started_at", "id"] },
  events: { kind: "numbered", number: "seq", identity: ["at", "event", "task_id"] },
  listeners: { kind: "transient" },
  supervisors: { kind: "transient" },
  plan_servers: { kind: "transient" },
  result_waits: { kind: "transient" },
  fallback_scans: { kind: "transient" },
};

/** The columns that hold the number of another row, with that row's table. A row with `task_seq` goes with its task. */
export const REFERENCES: Record<string, string> = {
  task_seq: "tasks",
  needs_seq: "tasks",
  result_seq: "results",
  broadcast_id: "broadcasts",
  reply_to: "broadcasts",
};

/** An agent's columns that say how far it has got in a table. */
export const CURSORS = { read_seq: "messages", launched_seq: "messages", channel_seq: "announcements" };

/** The same as `REFERENCES`, for the keys of an event's data. */
export const EVENT_REFERENCES = {
  message: "messages",
  broadcast_id: "broadcasts",
  announcement: "announcements",
};

/** The columns that hold a task's id, by table. */
export const TASK_ID_COLUMNS = [
  ["events", "task_id"],
  ["runs", "task_id"],
  ["tasks", "replaced_by"],
  ["agents", "suspect_task"],
];
