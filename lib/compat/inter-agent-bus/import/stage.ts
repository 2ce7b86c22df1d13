// Converts a database of inter-agent-bus to iab's tables, in a temporary database that is then imported.
import { BusError } from "../../../base/errors.ts";
import { iso } from "../../../base/time.ts";
import { quoted } from "../../../base/words.ts";
import { MAX_SECONDS } from "../../../bus/schemas.ts";
import type { Tx } from "../../../store/store.ts";
import type { Source } from "../../../import/source.ts";
import { pagesOf, type Staging } from "../../../import/staging.ts";
import { loadTables, OLD_TABLES } from "./load.ts";
import { correctIds, correctNames } from "./names.ts";
import { convertTasks } from "./tasks.ts";

const HARNESS = "CASE WHEN INSTR(name, '@') > 0 THEN SUBSTR(name, 1, INSTR(name, '@') - 1) ELSE name END";

export function stageOtherTool(source: Source, staging: Staging): Promise<void> {
  return staging.store.write(async (staged) => {
    await staging.migrate(staged, 0);
    await loadTables(source, staging, staged);
    await requireNoLaunch(staged, source.label);
    await correctNames(staging, staged);
    await correctIds(staging, staged);
    await convertTasks(staging, staged);
    await convertMessages(staged);
    await convertAgents(staging, staged);
    await convertEvents(staged);
    for (const { name } of await staged.all<{ name: string }>("SELECT name FROM old_machines")) {
      staging.note(
        `the machine ${quoted(name)}`,
        "was paired with that tool's certificates, and has to join again",
      );
    }
    for (const table of OLD_TABLES) await staged.run(`DROP TABLE ${table}`);
  });
}

async function requireNoLaunch(staged: Tx, label: string): Promise<void> {
  const lock = await staged.get<{ agent: string; until: number; holder: string }>(
    "SELECT * FROM old_wake_locks WHERE until > ?",
    staged.now,
  );
  if (!lock) return;
  throw new BusError(
    "conflict",
    `${quoted(lock.agent)} may be running on ${label}: ${quoted(lock.holder)} holds its wake lock until ` +
      `${
        iso(lock.until)
      }. Nothing was imported. Let that run end, stop that tool's supervisor, and repeat this.`,
  );
}

async function convertMessages(staged: Tx): Promise<void> {
  await staged.run(
    `INSERT INTO messages (seq, recipient, author, at, broadcast_id, reply_to, wake, message)
     SELECT seq, target, author, at, broadcast_id, reply_to, COALESCE(wake, 0) <> 0, message FROM old_notifications`,
  );
  await staged.run(
    "INSERT INTO announcements (seq, author, at, topic, message) SELECT seq, author, at, topic, message FROM old_channel",
  );
  // inter-agent-bus stores a broadcast as a channel message, and records its scope only in the journal.
  await staged.run(
    "INSERT INTO broadcasts (id, author, at, scope) SELECT seq, author, at, '*' FROM old_channel WHERE topic = 'broadcast'",
  );
  for await (const rows of pagesOf(staged, "old_events", "detail", "event = 'broadcast'")) {
    for (const { detail } of rows) {
      const [, id, scope] = /^id (\d+), scope (.+) → /.exec(String(detail)) ?? [];
      if (scope) await staged.run("UPDATE broadcasts SET scope = ? WHERE id = ?", scope, Number(id));
    }
  }
}

async function convertAgents(staging: Staging, staged: Tx): Promise<void> {
  const unregistered = await staged.all<{ name: string }>(
    `INSERT INTO old_agents (name, registered_at)
     SELECT name, MIN(at) FROM (
       SELECT agent AS name, created_at AS at FROM tasks UNION ALL SELECT holder, created_at FROM tasks
       UNION ALL SELECT recipient, at FROM messages UNION ALL SELECT agent, last_seen FROM old_presence
       UNION ALL SELECT agent, 0 FROM old_channel_cursor
     ) WHERE name NOT IN (SELECT name FROM old_agents) AND name IS NOT NULL GROUP BY name RETURNING name`,
  );
  for (const { name } of unregistered) {
    staging.note(`agent ${name}`, "had tasks, messages or presence without being registered, and now is");
  }
  await staged.run(
    `INSERT INTO agents (name, harness, description, cwd, model, registered_at, last_seen, alive_until, read_seq, channel_seq)
     SELECT name, ${HARNESS}, NULLIF(description, ''), NULLIF(cwd, ''), NULLIF(model, ''), registered_at, last_seen,
       COALESCE(last_seen + 1000 * MIN(ttl_seconds, ${MAX_SECONDS}), 0), COALESCE(mail.last_seq, 0), COALESCE(news.last_seq, 0)
     FROM old_agents LEFT JOIN old_presence p ON p.agent = name
       LEFT JOIN old_notification_cursor mail ON target = name LEFT JOIN old_channel_cursor news ON news.agent = name`,
  );
  await staged.run(
    `INSERT INTO queues (agent, waiting_since)
     SELECT name, COALESCE((SELECT MIN(created_at) FROM tasks WHERE agent = name AND state = 'queued'), 0) FROM agents`,
  );
  const cards = "FROM old_presence WHERE capabilities NOT IN ('', '{}')";
  await staged.run(
    `INSERT INTO capabilities (agent, card)
     SELECT agent, CASE WHEN json_valid(capabilities) THEN capabilities ELSE json_quote(capabilities) END ${cards}`,
  );
  for (
    const { agent } of await staged.all<{ agent: string }>(
      `SELECT agent ${cards} AND NOT json_valid(capabilities)`,
    )
  ) {
    staging.note(`agent ${agent}`, "had capabilities that are not JSON, which became one JSON text");
  }
}

/** Copies the events with their text unchanged. A publish also gets the data that the timeline needs. */
async function convertEvents(staged: Tx): Promise<void> {
  await staged.run(
    `INSERT INTO events (seq, at, event, task_id, task_seq, agent, detail, data)
     SELECT e.id, e.at, event, e.task_id, t.seq, e.agent,
       COALESCE(detail, '') || CASE WHEN machine <> '' THEN ' (from the machine ' || machine || ')' ELSE '' END,
       CASE WHEN event = 'publish' AND t.result_seq IS NOT NULL AND detail NOT LIKE '%(forced)%'
         THEN json_object('status', t.state, 'attempt', NULLIF(t.attempts, 0)) END
     FROM old_events e LEFT JOIN tasks t ON t.id = e.task_id`,
  );
}
