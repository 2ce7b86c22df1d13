// What was unread stays unread. An agent has one cursor in each table, and imported rows come after the target's.
// A cursor is therefore moved into the imported rows only if the agent has read all of the target's own.
import { allAgents, findAgent } from "../bus/agents/addresses.ts";
import type { Merge } from "./matching.ts";
import { isNew, type Offsets } from "./numbering.ts";
import { CURSORS } from "./table-rules.ts";

const NOUNS: Record<string, string> = { read_seq: "messages", channel_seq: "announcements" };

export async function moveCursors({ staging, staged, target }: Merge, offsets: Offsets): Promise<void> {
  for (const old of await allAgents(staged)) {
    const agent = (await findAgent(target, old.name))!;
    for (const [cursor, table] of Object.entries(CURSORS) as [keyof typeof CURSORS, string][]) {
      const [own, names] = table === "messages" ? ["recipient = ? AND", [old.name]] : ["", []];
      const { last } = (await staged.get<{ last: number | null }>(
        `SELECT MAX(seq) AS last FROM ${table} x WHERE ${own} seq <= ? AND ${isNew(table, "x.seq")}`,
        ...names,
        old[cursor],
      ))!;
      if (last === null) continue;
      const from = Math.max(agent[cursor], cursor === "launched_seq" ? agent.read_seq : 0);
      const unread = `SELECT 1 FROM ${table} WHERE ${own} seq > ? AND seq <= ? LIMIT 1`;
      if (!await target.get(unread, ...names, from, offsets[table]!)) {
        await target.run(`UPDATE agents SET ${cursor} = ? WHERE name = ?`, last + offsets[table]!, old.name);
      } else if (NOUNS[cursor]) {
        staging.note(
          `agent ${old.name}`,
          `has unread ${NOUNS[cursor]} here, so those that it had read there are unread again`,
        );
      }
    }
  }
  await target.run(
    "UPDATE agents SET unread = (SELECT COUNT(*) FROM messages WHERE recipient = agents.name AND seq > agents.read_seq)",
  );
}
