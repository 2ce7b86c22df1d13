// Copies the tables of inter-agent-bus into the staging database, as `old_TABLE`, with values that iab can store.
// Older files lack some tables and columns. Those come out empty and null.
import { NEVER } from "../../../base/time.ts";
import { quoted } from "../../../base/words.ts";
import type { Param, Tx } from "../../../store/store.ts";
import type { Source } from "../../../import/source.ts";
import type { Staging } from "../../../import/staging.ts";

type Kind = "text" | "number" | "time" | "microseconds";

/** Each table's first column names a row in the report. */
const TABLES: Record<string, Record<string, Kind>> = {
  agents: { name: "text", description: "text", registered_at: "time", cwd: "text" },
  tasks: {
    task_id: "text",
    agent: "text",
    payload: "text",
    priority: "number",
    status: "text",
    attempts: "number",
    max_attempts: "number",
    created_at: "microseconds",
    claimed_at: "time",
    lease_deadline: "time",
  },
  results: { task_id: "text", author: "text", content: "text", updated_at: "time" },
  declines: { task_id: "text", agent: "text", at: "time", reason: "text" },
  notifications: {
    seq: "number",
    target: "text",
    author: "text",
    at: "time",
    message: "text",
    broadcast_id: "number",
    reply_to: "number",
    wake: "number",
  },
  notification_cursor: { target: "text", last_seq: "number" },
  channel: { seq: "number", author: "text", at: "time", topic: "text", message: "text" },
  channel_cursor: { agent: "text", last_seq: "number" },
  presence: { agent: "text", last_seen: "time", ttl_seconds: "number", capabilities: "text", model: "text" },
  events: {
    id: "number",
    task_id: "text",
    agent: "text",
    event: "text",
    at: "time",
    detail: "text",
    machine: "text",
  },
  wake_locks: { agent: "text", until: "time", holder: "text" },
  machines: { name: "text" },
};

export const OLD_TABLES = Object.keys(TABLES).map((table) => `old_${table}`);

export async function loadTables(source: Source, staging: Staging, staged: Tx): Promise<void> {
  for (const [table, kinds] of Object.entries(TABLES)) {
    const names = Object.keys(kinds);
    const types = names.map((name) => `${name} ${kinds[name] === "text" ? "TEXT" : "INTEGER"}`);
    await staged.run(`CREATE TABLE old_${table} (${types})`);
    const present = await source.columnsOf(table);
    if (present.length === 0) continue;
    const add = staging.adder(staged, `old_${table}`, names);
    const select = names.map((name) =>
      `${present.includes(name) ? source.bytesOf(`"${name}"`) : "NULL"} AS "${name}"`
    );
    for await (const rows of source.rows(`SELECT ${select} FROM ${table}`)) {
      for (const row of rows) {
        const bytes = names.map((name) => row[name] as Uint8Array | null);
        await add(names.map((name, index) => {
          const note = (how: string) =>
            staging.note(`${name} of ${quoted(String(Buffer.from(bytes[0] ?? [])))} in ${table}`, how);
          return bytes[index] ? readValue(kinds[name]!, Buffer.from(bytes[index]), note) : null;
        }));
      }
    }
  }
  for (const table of ["tasks", "results", "declines", "events"]) {
    await staged.run(`CREATE INDEX old_${table}_by_task ON old_${table} (task_id)`);
  }
}

function readValue(kind: Kind, bytes: Buffer, note: (how: string) => void): Param {
  const text = bytes.toString();
  if (kind === "text") {
    if (!bytes.includes(0) && (!text.includes("\ufffd") || Buffer.from(text).equals(bytes))) return text;
    note("had NUL or bytes that are not UTF-8, which became U+FFFD");
    return text.replaceAll("\0", "\ufffd");
  }
  const value = kind === "number" ? Number(text) : Date.parse(text);
  if (!Number.isFinite(value)) {
    note(`was ${quoted(text)}, which is no ${kind === "number" ? kind : "time"}, and became 0`);
    return 0;
  }
  if (kind === "microseconds") return value * 1000 + Number(/\.\d{3}(\d{3})/.exec(text)?.[1] ?? 0);
  return Math.round(Math.min(Math.max(value, -NEVER), NEVER));
}
