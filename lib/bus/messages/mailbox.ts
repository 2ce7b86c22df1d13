import { BUS_NAME } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { journal } from "../journal.ts";
import type { TaskRow } from "../tasks/rows.ts";

export interface Letter {
  recipient: string;
  author: string;
  message: string;
  wake: boolean;
  broadcast_id?: number;
  reply_to?: number;
}

/** Puts one notification in a mailbox and returns its number. The caller journals it. */
export async function deliver(tx: Tx, letter: Letter): Promise<number> {
  const seq = await tx.insert(
    `INSERT INTO messages (recipient, author, at, broadcast_id, reply_to, wake, message)
     VALUES (?, ?, ?, ?, ?, ?, ?)`,
    letter.recipient,
    letter.author,
    tx.now,
    letter.broadcast_id ?? null,
    letter.reply_to ?? null,
    Number(letter.wake),
    letter.message,
  );
  await tx.run("UPDATE agents SET unread = unread + 1 WHERE name = ?", letter.recipient);
  return seq;
}

export async function sendNotification(tx: Tx, letter: Letter): Promise<number> {
  const seq = await deliver(tx, letter);
  await journal(tx, "notify", { agent: letter.recipient }, `message ${seq} from ${letter.author}`);
  return seq;
}

/** Tells the sender, in fixed words and ids only, that its task is done, failed or dead. */
export async function tellSender(tx: Tx, { id, state, sender }: TaskRow): Promise<void> {
  if (sender === null) return;
  const message = `task ${id} is ${state}. See: iab ${state === "dead" ? "show" : "result"} ${id}`;
  await sendNotification(tx, { recipient: sender, author: BUS_NAME, message, wake: state !== "done" });
}
