// Databases of inter-agent-bus, made from a description of its tables.
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { openDatabase } from "../../lib/store/sqlite-driver.ts";

export const OLDEST = {
  agents: "name TEXT PRIMARY KEY, description TEXT DEFAULT '', registered_at TEXT",
  tasks: `task_id TEXT PRIMARY KEY, agent TEXT, payload TEXT, priority INTEGER DEFAULT 1, status TEXT,
    attempts INTEGER DEFAULT 0, created_at TEXT, claimed_at TEXT, lease_deadline TEXT`,
  results: "task_id TEXT PRIMARY KEY, author TEXT, content TEXT, updated_at TEXT",
};

export const NEWEST = {
  agents: `${OLDEST.agents}, harness TEXT DEFAULT '', workspace TEXT DEFAULT '', cwd TEXT DEFAULT ''`,
  tasks: `${OLDEST.tasks}, max_attempts INTEGER DEFAULT 3`,
  results: OLDEST.results,
  declines: "task_id TEXT, agent TEXT, at TEXT, reason TEXT",
  notifications:
    `seq INTEGER PRIMARY KEY, target TEXT, author TEXT, at TEXT, message TEXT, broadcast_id INTEGER,
    reply_to INTEGER, wake INTEGER DEFAULT 0`,
  notification_cursor: "target TEXT PRIMARY KEY, last_seq INTEGER",
  channel: "seq INTEGER PRIMARY KEY, author TEXT, at TEXT, topic TEXT, message TEXT",
  channel_cursor: "agent TEXT PRIMARY KEY, last_seq INTEGER",
  presence:
    "agent TEXT PRIMARY KEY, last_seen TEXT, ttl_seconds INTEGER, capabilities TEXT, model TEXT DEFAULT ''",
  events:
    "id INTEGER PRIMARY KEY, task_id TEXT, agent TEXT, event TEXT, at TEXT, detail TEXT, machine TEXT DEFAULT ''",
  wake_locks: "agent TEXT PRIMARY KEY, token TEXT, until TEXT, holder TEXT",
  machines: "name TEXT PRIMARY KEY, role TEXT",
};

export const at = (microseconds) =>
  `2020-05-01T10:00:00${microseconds ? `.${String(microseconds).padStart(6, "0")}` : ""}+00:00`;
export const FAR_OFF = "2999-01-01T00:00:00+00:00";

export const task = (task_id, more = {}) => (
  { task_id, agent: "ann@shop", payload: `do ${task_id}`, status: "queued", created_at: at(500), ...more }
);
export const result = (task_id, content, author = "ann@shop") => ({
  task_id,
  author,
  content,
  updated_at: at(9000),
});
export const mail = (seq, target, message, more) => ({
  seq,
  target,
  author: "ann@shop",
  at: at(seq),
  message,
  ...more,
});
export const agents = (...names) => names.map((name) => ({ name, registered_at: at(1) }));

export const EVERY_CASE = {
  agents: [
    { ...agents("ann@shop")[0], description: "Backend", cwd: "/srv/shop" },
    ...agents("bob@shop", "box@general"),
  ],
  tasks: [
    task("third", { created_at: at(502) }),
    task("second", { created_at: at(501) }),
    task("first", { created_at: at(0) }),
    task("urgent", { priority: 5, created_at: at(9999) }),
    task("odd id #1", { priority: -1 }),
    task("odd-id-1", { priority: -2, payload: "" }),
    task("again", { priority: -3, attempts: 3 }),
    task("lapsed", {
      priority: -4,
      status: "claimed",
      attempts: 1,
      claimed_at: at(600),
      lease_deadline: at(700),
    }),
    task("spent", { status: "claimed", attempts: 3, claimed_at: at(600), lease_deadline: at(700) }),
    task("held", { agent: "box@general", status: "claimed", attempts: 1, lease_deadline: FAR_OFF }),
    task("shared", { agent: "box@general", attempts: 1, max_attempts: 4 }),
    ...["good", "bad", "bare"].map((id) => task(id, { status: "done", attempts: 1 })),
    ...["declined", "dead", "cancelled"].map((status) => task(status, { status, attempts: 1 })),
  ],
  results: [
    result("good", "line\r\nnext 🙂"),
    result("bad", "ERROR: no"),
    result("declined", "DECLINED by ann@shop: no"),
    result("again", "DECLINED by ann@shop: later"),
    result("orphan", "forced", "stranger"),
  ],
  declines: [{ task_id: "shared", agent: "bob", at: at(800), reason: "not mine" }],
  notifications: [
    mail(1, "bob@shop", "read"),
    mail(2, "bob@shop", "who?", { broadcast_id: 2, wake: 1 }),
    mail(3, "ann@shop", "me", { author: "bob@shop", reply_to: 2 }),
    mail(5, "bob@shop", ""),
  ],
  notification_cursor: [{ target: "bob@shop", last_seq: 1 }],
  channel: [
    { seq: 1, author: "ann@shop", at: at(1), topic: "schema", message: "old news" },
    { seq: 2, author: "ann@shop", at: at(2), topic: "broadcast", message: "who?" },
  ],
  channel_cursor: [{ agent: "bob@shop", last_seq: 1 }],
  presence: [{
    agent: "ghost@shop",
    last_seen: at(5),
    ttl_seconds: 120,
    capabilities: '{"gpu":true}',
    model: "m1",
  }],
  events: [
    { id: 1, task_id: "odd id #1", agent: "ann@shop", event: "push", at: at(500), detail: "priority -1" },
    {
      id: 2,
      task_id: "held",
      agent: "box@general",
      event: "claim",
      at: at(600),
      detail: `attempt 1, lease until ${FAR_OFF} by bob@shop`,
    },
    { id: 3, agent: "bob@shop", event: "rename", at: at(900), detail: "was bob" },
  ],
  wake_locks: [{ agent: "ann@shop", token: "0", until: at(0), holder: "pid 1" }],
  machines: [{ name: "laptop", role: "member" }],
};

/** Statements that both engines accept. A buffer is stored as text, whatever its bytes. */
export function statementsFor(rows, schema = NEWEST) {
  const literal = (value) =>
    Buffer.isBuffer(value)
      ? `CAST(x'${value.toString("hex")}' AS TEXT)`
      : `'${String(value).replaceAll("'", "''")}'`;
  return [
    ...Object.entries(schema).map(([table, columns]) => `CREATE TABLE IF NOT EXISTS ${table} (${columns})`),
    ...Object.entries(rows).flatMap(([table, list]) =>
      list.map((row) =>
        `INSERT INTO ${table} (${Object.keys(row)}) VALUES (${Object.values(row).map(literal)})`
      )
    ),
  ].join(";\n");
}

/** Makes the file, or adds to it. */
export function writeOtherBus(path, rows, schema = NEWEST) {
  mkdirSync(dirname(path), { recursive: true });
  const database = openDatabase(path);
  database.exec(
    `PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; BEGIN; ${statementsFor(rows, schema)}; COMMIT`,
  );
  database.close();
  return path;
}
