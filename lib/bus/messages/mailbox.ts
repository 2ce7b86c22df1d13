import { BUS_NAME } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { journal } from "../journal.ts";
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
  const seq = await tx.insert(
    `INSERT INTO messages (recipient, author, at, broadcast_id, reply_to, wake, message)
     VALUES (?, ?, ?, ?, ?, ?, ?)`,
    notification.recipient,
    notification.author,
    tx.now,
    notification.broadcast_id ?? null,
    notification.reply_to ?? null,
    Number(notification.wake),
    notification.message,
  );
  await tx.run("UPDATE agents SET unread = unread + 1 WHERE name = ?", notification.recipient);
  return seq;
}

export async function sendNotification(tx: Tx, notification: Notification): Promise<number> {
  const seq = await deliver(tx, notification);
  await journal(tx, "notify", { agent: notification.recipient }, {
    message: seq,
    author: notification.author,
  });
  return seq;
}

/** Tells the sender, in fixed words and ids only, that its task is done, failed or dead. */
export async function tellSender(tx: Tx, { id, state, sender }: TaskRow): Promise<void> {
  if (sender === null) return;
  const message = `task ${id} is ${state}. See: iab ${state === "dead" ? "show" : "result"} ${id}`;
  await sendNotification(tx, { recipient: sender, author: BUS_NAME, message, wake: state !== "done" });
}
