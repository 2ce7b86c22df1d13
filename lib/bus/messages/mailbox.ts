// An agent's mailbox: putting a message in it, and marking messages as unread again. A cursor is the number of the
// last message or announcement that the agent has read.
import * as v from "valibot";
import { BUS_NAME } from "../../base/names.ts";
import { insertInto } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAgent } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { addRunData, callersRun, type Cursors, dataOf } from "../runs/rows.ts";
import { agentName, sequence } from "../schemas.ts";
import type { TaskRow } from "../tasks/rows.ts";

export interface Notification {
  recipient: string;
  author: string;
  message: string;
  wake: boolean;
  broadcast_id?: number;
  reply_to?: number;
}

/** Puts one notification in a mailbox and returns its number. The caller journals it. */
export async function deliver(tx: Tx, notification: Notification): Promise<number> {
  const row = { ...notification, at: tx.now, wake: Number(notification.wake) };
  const seq = await tx.insert(...insertInto("messages", { ...row, reply_to: row.reply_to ?? null }));
  await tx.run("UPDATE agents SET unread = unread + 1 WHERE name = ?", notification.recipient);
  return seq;
}

export async function sendNotification(tx: Tx, notification: Notification): Promise<number> {
  const seq = await deliver(tx, notification);
  const { recipient, author } = notification;
  await journal(tx, "notify", { agent: recipient }, { message: seq, author });
  return seq;
}

/** Tells the sender that its task is done, failed or dead. The message holds no text that an agent wrote. */
export async function tellSender(tx: Tx, { id, state, sender }: TaskRow): Promise<void> {
  if (sender === null) return;
  const message = `task ${id} is ${state}. See: iab ${state === "dead" ? "show" : "result"} ${id}`;
  await sendNotification(tx, { recipient: sender, author: BUS_NAME, message, wake: state !== "done" });
}

/** Moves an agent's cursors back to the given numbers, for messages that were read but never reached it. */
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

/** Moves cursors back. One that is already further back stays. */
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
