// Putting a cursor back, for what was read and may never have been seen.
import * as v from "valibot";
import type { Tx } from "../../store/store.ts";
import { resolveAgent } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { addRunData, callersRun, type Cursors, dataOf } from "../runs/rows.ts";
import { agentName, sequence } from "../schemas.ts";

/** What follows each given number becomes unread again. */
export const markUnread = operation({
  input: v.object({ agent: agentName, messages: v.optional(sequence), channel: v.optional(sequence) }),
  access: { actsAs: "agent" },
  mode: "write",
  async run(tx, caller, { agent, ...cursors }) {
    const { name } = await resolveAgent(tx, caller, agent);
    await rewindCursors(tx, name, cursors);
    return { agent: name };
  },
});

/** Notes where the cursors of a run's agent stood before the run first moved them. */
export async function noteCursors(tx: Tx, caller: Caller, agent: string, before: Cursors): Promise<void> {
  const run = await callersRun(tx, caller);
  if (run?.agent !== agent || run.ended_at !== null) return;
  await addRunData(tx, run, { read_before: { ...before, ...dataOf(run).read_before } });
}

/** Never moves a cursor forward. */
export async function rewindCursors(tx: Tx, agent: string, { messages, channel }: Cursors): Promise<void> {
  if (channel !== undefined) {
    await tx.run(
      "UPDATE agents SET channel_seq = ? WHERE name = ? AND channel_seq > ?",
      channel,
      agent,
      channel,
    );
  }
  if (messages === undefined) return;
  const moved = await tx.get<{ unread: number }>(
    `UPDATE agents SET read_seq = ?, unread = (SELECT COUNT(*) FROM messages WHERE recipient = ? AND seq > ?)
     WHERE name = ? AND read_seq > ? RETURNING unread`,
    messages,
    agent,
    messages,
    agent,
    messages,
  );
  if (moved) await journal(tx, "unread", { agent }, { messages: moved.unread });
}
